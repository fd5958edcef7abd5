"""The length of a Lightning stage, from the Trainer's limits, its progress, and whatever may change those."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from proflint.flow.domain.conditions import NO_DEFAULTS, Doubt
from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Const,
    Function,
    Instance,
    Series,
    Unknown,
    Value,
    as_count,
    defaults_of,
    has_unseen_base,
    integer,
    is_none,
)
from proflint.flow.footprint.summaries import Summary
from proflint.flow.interpreter import objects
from proflint.flow.library.frameworks import driver
from proflint.flow.library.frameworks import lightning_names as names
from proflint.flow.library.frameworks.lengths import Lengths, doubt, is_unset, left_of, not_modelled
from proflint.flow.library.frameworks.lightning_loaders import Loaders
from proflint.flow.library.frameworks.lightning_state import Progress, progress_in
from proflint.flow.timeline.events import Resumption
from proflint.model.count import ANY, ONE, ZERO, Count

_DEFAULT_EPOCHS = 1000
_DEFAULT_SANITY_BATCHES = 2
_DEFAULT_LR_FIND_STEPS = 100
_ENDLESS = Count(_DEFAULT_EPOCHS, None)
_ACCUMULATION = words("GradientAccumulationScheduler accumulate_grad_batches")


class Measure(Struct):
    """Works out the lengths of one stage."""

    loaders: Loaders
    callbacks: list[Value]
    hooks: Summary
    """Of all methods of the model and the callbacks, with the helpers that they call."""
    reaches_its_limit: bool = False
    """Whether a `fit` surely leaves the Trainer with nothing more to do."""

    def lengths(self, kind: str, doubts: list[Doubt]) -> Lengths:
        """`doubts` are what the Trainer itself has against any number."""
        loaders, state = self.loaders, self.loaders.state
        if unknown := [*doubts, *self._not_modelled()]:
            if loaders.stage == "fit":
                state.advance(loaders.m, Unknown())
            return Lengths(ANY if kind == "train" else ONE).doubted(unknown)
        if loaders.stage == "lr_find":
            steps = loaders.arguments.get_or("num_training", None, Const(_DEFAULT_LR_FIND_STEPS))
            return Lengths(total=as_count(steps) * self._accumulation, defaults=defaults_of(steps))
        batches = loaders.batches(kind)
        lengths = (
            self._fit(batches) if kind == "train" else Lengths(ONE, batches.count, batches.count, batches.defaults)
        )
        if kind != "train" and (shared := loaders.unknown_processes()):
            lengths = lengths.may_end_early(shared)
        if not isinstance(state.setting("fast_dev_run"), Const) and "fast_dev_run" in state.arguments.keywords:
            site = state.arguments.site_of("fast_dev_run")
            lengths = lengths.may_end_early(doubt(site, "it is not known whether `fast_dev_run` is on"))
        return lengths.doubted(loaders.doubts)

    @property
    def _site(self) -> Site:
        return self.loaders.arguments.site

    def _not_modelled(self) -> Iterator[Doubt]:
        arguments = self.loaders.arguments
        for name in arguments.keywords.keys() - names.STAGE_KEYWORDS.all:
            yield not_modelled(arguments.site_of(name), name)
        for name, site in self._library_callbacks():
            if name in names.UNKNOWN_CALLBACKS:
                yield not_modelled(site, name)
        used = frozenset[str]().union(*(definition.mentions.attributes for definition in self.hooks.definitions))
        for name in sorted((names.LIMITS & self.hooks.assigned_attributes) | (names.LOOPS & used)):
            yield doubt(self._site, f"the module or a callback of this stage may change the Trainer's `{name}`")

    def _library_callbacks(self) -> Iterator[tuple[str, Site]]:
        return driver.library_callbacks(self.callbacks, self._site)

    def _has_callback(self, name: str) -> bool:
        return any(name == callback for callback, _ in self._library_callbacks())

    @property
    def _accumulation(self) -> Count:
        varies = _ACCUMULATION & (self.hooks.calls | self.hooks.assigned_attributes)
        if varies or self._has_callback("GradientAccumulationScheduler"):
            return Count(1, None)
        return as_count(self.loaders.state.setting("accumulate_grad_batches", 1)).maximum(ONE)

    def _limits(self) -> tuple[Count, Count | None]:
        """In epochs and in optimizer steps."""
        setting = self.loaders.state.setting
        if self.loaders.quick_run is not None:
            return ONE, None
        max_epochs, max_steps = setting("max_epochs"), setting("max_steps", -1)
        steps = None if is_none(max_steps) or integer(max_steps) == -1 else as_count(max_steps)
        if is_none(max_epochs):
            return _ENDLESS if steps else Count.exactly(_DEFAULT_EPOCHS), steps
        return _ENDLESS if integer(max_epochs) == -1 else as_count(max_epochs), steps

    def _fit(self, batches: Series) -> Lengths:
        m, state = self.loaders.m, self.loaders.state
        done, resumed = self._start()
        known = done if isinstance(done, Progress) else Progress(ANY, ANY)
        lengths = self._left(batches, known if known is done else Progress())
        if known is not done and resumed:
            lengths = lengths.may_end_early(doubt(resumed.site, resumed.note), after=0)
        elif resumed and lengths.total.exact is None:
            lengths = lengths.doubted([doubt(resumed.site, resumed.note)])
        endings = list(self._early_endings(lengths))
        for why, after in endings:
            lengths = lengths.may_end_early(why, after)
        epochs, steps = self._limits()
        self.reaches_its_limit = not endings and (epochs != _ENDLESS or steps is not None)
        state.advance(m, self._after(known, lengths) if self.reaches_its_limit else Unknown())
        if any(
            "LBFGS" in definition.mentions.names | definition.mentions.attributes
            for definition in self.hooks.definitions
        ):
            # It runs `training_step`, and so the profiler's step, many times for each batch.
            again = Count(1, None)
            lengths = replace(lengths, batches=lengths.batches * again, total=lengths.total * again)
        return replace(lengths, resumed=resumed)

    def _start(self) -> tuple[Value, Resumption | None]:
        """How far training has come when this `fit` begins, and why."""
        m, state, arguments = self.loaders.m, self.loaders.state, self.loaders.arguments
        checkpoints = [
            (arguments.get_or("ckpt_path", 4, NONE), arguments.site_of("ckpt_path", 4)),
            (state.cells.values.get("ckpt_path", NONE), self._site),
            (state.arguments.get("resume_from_checkpoint") or NONE, state.arguments.site_of("resume_from_checkpoint")),
            *((Unknown(), site) for name, site in self._library_callbacks() if name == "OnExceptionCheckpoint"),
        ]
        for path, site in checkpoints:
            if not is_unset(path := m.narrow(path)):
                self.loaders.sources.append(path)
                done = progress_in(m, path)
                return done, Resumption(site, done.steps if isinstance(done, Progress) else ANY, is_checkpoint=True)
        done = state.progress(m)
        if isinstance(done, Progress):
            return done, Resumption(done.site, done.steps, is_checkpoint=False) if done.site else None
        return done, Resumption(self._site, ANY, is_checkpoint=False)

    def _left(self, batches: Series, done: Progress) -> Lengths:
        state, accumulation = self.loaders.state, self._accumulation
        limits = () if self.loaders.quick_run else (state.setting("max_steps"), state.setting("max_epochs"))
        defaults = batches.defaults | done.defaults | defaults_of(*limits)
        if done.reached == state.limits:
            return Lengths(ZERO, batches.count, ZERO, NO_DEFAULTS)
        max_epochs, max_steps = self._limits()
        per_epoch = batches.count if batches.count == ZERO else batches.count.maximum(ONE)
        epochs = left_of(max_epochs, done.epochs)
        total = epochs * per_epoch
        passed = done.epochs * per_epoch
        if self._counts_batches and per_epoch.exact and passed.hull(done.steps) == passed:
            # The steps tell how much of the last epoch is done, since the earlier run had a loader of this length.
            total = left_of(max_epochs * per_epoch, done.steps)
        if max_steps is not None:
            steps = left_of(max_steps, done.steps)
            # An epoch's last update may hold fewer batches. By hand, a batch may make any number of updates.
            limit = Count(min(steps.low, 1), None) if self._is_manual else Count(steps.low, (steps * accumulation).high)
            total = total.minimum(limit)
        return Lengths(epochs.minimum(Count(epochs.low, total.high)), batches.count, total, defaults)

    def _after(self, done: Progress, lengths: Lengths) -> Progress:
        max_epochs, max_steps = self._limits()
        steps = done.steps + lengths.total if self._counts_batches else Count(done.steps.low, None)
        if max_steps is None:
            epochs = max_epochs.maximum(done.epochs)
        else:
            steps = max_steps.maximum(done.steps) if max_epochs == _ENDLESS else steps
            epochs = Count(done.epochs.low, (done.epochs + lengths.epochs).high)
        return Progress(steps, epochs, self.loaders.state.limits, self._site, lengths.defaults)

    @property
    def _counts_batches(self) -> bool:
        """Whether each batch makes one optimizer step."""
        return self._accumulation == ONE and not self._is_manual

    @property
    def _is_manual(self) -> bool:
        model = self.loaders.model
        classes = model.cls.visible_lineage() if isinstance(model, Instance) and model.cls else []
        attributes = (cls.code.mentions.assigned_attributes | cls.code.body.bound for cls in classes)
        return any("automatic_optimization" in attribute for attribute in attributes)

    def _early_endings(self, lengths: Lengths) -> Iterator[tuple[Doubt, int]]:
        """What may end training before its limits, each with the batches that run first."""
        state, model = self.loaders.state, self.loaders.model
        first_epoch = max(lengths.batches.low, 1) if is_none(state.setting("val_check_interval")) else 1
        for name, site in self._library_callbacks():
            if name in names.STOPPING_CALLBACKS:
                yield doubt(site, f"`{name}` may end training early"), first_epoch if name == "EarlyStopping" else 1
        if "max_time" in state.arguments.keywords and not is_unset(state.setting("max_time")):
            yield doubt(state.arguments.site_of("max_time"), "`max_time` may end training early"), 1
        skipping = (
            objects.class_attribute(model.cls, "on_train_batch_start")
            if isinstance(model, Instance) and model.cls
            else NONE
        )
        if isinstance(skipping, Function) and "return" in skipping.code.mentions.constructs:
            yield doubt(self._site, "the module's `on_train_batch_start` may end an epoch early, by returning -1"), 0
        if "should_stop" in self.hooks.assigned_attributes:
            yield doubt(self._site, "the module or a callback sets `should_stop`, which may end training early"), 1
        if not all(map(driver.is_in_sight, self.callbacks)):
            site = state.arguments.site_of("callbacks")
            yield doubt(site, "a callback that proflint cannot see may end training early"), 1

    def validation_batches(self, lengths: Lengths) -> Count:
        """Lightning counts these apart from training batches, and either counter can carry the schedule through."""
        loaders, setting = self.loaders, self.loaders.state.setting
        model, arguments = loaders.model, loaders.arguments
        if isinstance(model, Instance) and model.cls and not has_unseen_base(model.cls):
            has_plain_loader = isinstance(arguments.get("train_dataloaders", 1), Series)
            lacks_loader = has_plain_loader and not arguments.get("val_dataloaders", 2) and not arguments.more_keywords
            if not objects.defines(model, "validation_step") or (
                lacks_loader and not objects.defines(model, "val_dataloader")
            ):
                return ZERO
        batches = loaders.batches("val").count
        if loaders.quick_run is not None:
            return ZERO if lengths.total == ZERO else batches
        sanity = setting("num_sanity_val_steps", _DEFAULT_SANITY_BATCHES)
        checked = batches if integer(sanity) == -1 else loaders.batches("val", at_most=as_count(sanity)).count
        is_once_an_epoch = is_none(setting("val_check_interval")) or lengths.total == ZERO
        return checked + Count(0, lengths.epochs.high if is_once_an_epoch else None) * batches
