"""How many batches one pass of a Lightning stage runs."""

from functools import reduce

from msgspec import Struct, field

from proflint.flow.domain.conditions import Doubt
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Const,
    DictObject,
    Function,
    Instance,
    Items,
    ListObject,
    Series,
    Value,
    alternatives,
    as_count,
    defaults_of,
    integer,
    is_none,
    text,
)
from proflint.flow.interpreter import calls, containers, control, objects
from proflint.flow.interpreter.arithmetic import truth
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.frameworks.lengths import doubt, is_unset
from proflint.flow.library.frameworks.lightning_state import TrainerState
from proflint.flow.library.frameworks.sharing import sharers
from proflint.flow.library.registry import models
from proflint.model.count import ANY, ONE, ZERO, Count

_STEP_METHODS = {"val": "validation_step", "test": "test_step", "predict": "predict_step"}
_SEVERAL = Count(1, None)
_DATA_PARALLEL = ("ddp", "ddp_find_unused_parameters_true", "ddp_find_unused_parameters_false", "fsdp")


@models("lightning.CombinedLoader")
def _combined_loader(m: Machine, arguments: Arguments) -> Value:
    return containers.new_list(m, None)


class Loaders(Struct):
    """Those of one call of `fit`, `validate`, `test` or `predict`. A kind is `train`, `val`, `test` or `predict`."""

    m: Machine
    state: TrainerState
    stage: str
    arguments: Arguments
    model: Value
    sources: list[Value] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    is_taken_for_one: bool = False
    """Whether a limit was applied to something unseen, which may be several loaders."""

    @property
    def quick_run(self) -> int | None:
        return integer(self.state.setting("fast_dev_run")) or None

    def batches(self, kind: str, at_most: Count | None = None) -> Series:
        """Training takes a batch of all its loaders at once. The other kinds take theirs in turn, each to the limit."""
        source, limit = self._source(kind), self._limit(kind)
        self.sources.append(source)
        loaders = [self._measure(kind, each) for each in self._listed(source) or [source]]
        counts = [_limited(loader.count, limit) for loader in loaders]
        if kind == "train":
            count = reduce(Count.maximum, counts)
        else:
            capped = (each.minimum(at_most) if at_most else each for each in counts)
            count = sum(capped, ZERO) * (ONE if self._listed(source) else self._how_many(kind, source))
        return Series(count, defaults_of(limit, *loaders))

    def _source(self, kind: str) -> Value:
        m, arguments, is_fit = self.m, self.arguments, self.stage == "fit"
        keyword = f"{kind}_dataloaders" if is_fit else "dataloaders"
        given = arguments.get(keyword, 2 if is_fit and kind == "val" else 1)
        if given is None and is_fit and isinstance(first := arguments.get("train_dataloaders", 1), Instance):
            given = first
        holder = next((each for each in (given, arguments.get("datamodule")) if each and not is_none(each)), self.model)
        if not isinstance(holder, Instance) or not objects.defines(holder, f"{kind}_dataloader"):
            return holder
        outcome = control.explore(
            m, lambda: calls.call_method(m, holder, f"{kind}_dataloader", Arguments(arguments.site))
        )
        return outcome.value or NONE

    def _listed(self, source: Value) -> tuple[Value, ...] | None:
        """The loaders of a list, a tuple or a dictionary, if all are known."""
        if not isinstance(source, DictObject):
            return containers.items_of(self.m, source)
        is_whole = containers.measure(self.m, source, self.arguments.site).count.exact is not None
        return tuple(source.cells.values.values()) if is_whole else None

    def _how_many(self, kind: str, source: Value) -> Count:
        """Lightning gives `dataloader_idx` to a step that serves several loaders, and fails if it is not taken."""
        if all(map(_is_loader, alternatives(source))):
            return ONE
        cls = self.model.cls if isinstance(self.model, Instance) else None
        step = objects.class_attribute(cls, _STEP_METHODS[kind]) if cls else NONE
        takes_an_index = isinstance(step, Function) and (
            len(step.code.parameters) > 3
            or any(
                parameter.name == "dataloader_idx" or parameter.kind in ("*", "**")
                for parameter in step.code.parameters
            )
        )
        if takes_an_index or any(
            isinstance(option, (Items, ListObject, DictObject)) for option in alternatives(source)
        ):
            reason = "Lightning's limits apply to each loader, and it is not known how many loaders this has"
            self.doubts.append(doubt(self.arguments.site, reason))
            return _SEVERAL
        self.is_taken_for_one |= not isinstance(step, Function) and self.stage != "fit"
        return ONE

    def _limit(self, kind: str) -> Value:
        state = self.state
        if self.quick_run is not None:
            return Const(self.quick_run)
        overfit = state.setting("overfit_batches", 0)
        is_overfitting = (
            bool(overfit.value) if isinstance(overfit, Const) else "overfit_batches" in state.arguments.keywords
        )
        return overfit if kind in ("train", "val") and is_overfitting else state.setting(f"limit_{kind}_batches")

    def _measure(self, kind: str, loader: Value) -> Series:
        state, reloading = self.state, "reload_dataloaders_every_n_epochs"
        if not all(map(_is_loader, alternatives(loader))):
            return Series(ANY)
        is_given = loader in self.arguments.values()
        if self.stage == "fit" and not is_given and not is_unset(state.setting(reloading)):
            reason = f"with `{reloading}`, each epoch may have a loader of another length"
            self.doubts.append(doubt(state.arguments.site_of(reloading), reason))
            return Series(ANY)
        series, processes = containers.measure(self.m, loader, self.arguments.site), self._processes()
        count = series.count
        if processes is not None:
            shares = (count.divided(processes, round_up=up) for up in (False, True))
            count = reduce(Count.hull, shares)
        elif kind == "train":
            count = Count(min(count.low, 1), count.high)
            self.doubts += filter(None, [self.unknown_processes()])
        return Series(count, series.defaults)

    def _processes(self) -> int | None:
        """How many processes share the batches of a loader. Without a launcher, `devices="auto"` is taken for one."""
        state = self.state
        samplers = [
            truth(self.m, state.setting(name, True)) for name in ("use_distributed_sampler", "replace_sampler_ddp")
        ]
        if False in samplers or text(state.setting("strategy")) == "dp":
            return 1
        devices = state.setting("gpus") if "gpus" in state.arguments.keywords else state.setting("devices")
        listed = containers.items_of(self.m, devices)
        is_automatic = is_unset(devices) or text(devices) == "auto"
        number = 1 if is_automatic else len(listed) if listed else integer(devices)
        nodes = integer(state.setting("num_nodes", 1))
        if not number or number < 0 or not nodes:
            return None
        is_certain = samplers == [True, True] and not defaults_of(devices)
        ranks, strategy = self.m.launch.launch.ranks if self.m.launch else None, text(state.setting("strategy", "auto"))
        is_alone = not is_automatic and number * nodes == 1 and strategy == "auto"
        if ranks and ranks != ONE and ranks.exact != number * nodes and not is_alone:
            # The launcher gives the size of the group. With no strategy named, the machine decides if there is one.
            is_a_group = is_automatic and strategy in _DATA_PARALLEL
            return sharers(self.m, self.arguments.site).number if is_a_group and is_certain else None
        return number * nodes if is_certain or number * nodes == 1 else None

    def unknown_processes(self) -> Doubt | None:
        if self._processes() is not None:
            return None
        reason = "the processes of this Trainer share the batches, and it is not known how many there are"
        return doubt(self.state.arguments.site_of("devices"), reason)


def _is_loader(value: Value) -> bool:
    return isinstance(value, Series) and value.is_loader


def _limited(count: Count, limit: Value) -> Count:
    if is_none(limit):
        return count
    if not isinstance(limit, Const) or not isinstance(limit.value, float):
        return count.minimum(as_count(limit))
    if not 0 <= limit.value <= 1:
        return ANY
    high = None if count.high is None else int(count.high * limit.value)
    return Count(int(count.low * limit.value), high if limit.value else 0)
