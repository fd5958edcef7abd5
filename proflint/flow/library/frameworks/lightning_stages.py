"""Runs one stage of a Lightning Trainer: its hooks, and the torch profiler that `PyTorchProfiler` opens for it."""

import dataclasses

from msgspec import Struct
from msgspec.structs import replace

from proflint.flow.domain.conditions import Doubt, LoopId
from proflint.flow.domain.hints import words
from proflint.flow.domain.values import NONE, Arguments, Const, Instance, Items, Unknown, Value, is_none, taint, text
from proflint.flow.footprint.summaries import Summary, gap_of
from proflint.flow.interpreter import calls, containers, objects
from proflint.flow.interpreter.arithmetic import truth
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.frameworks import driver
from proflint.flow.library.frameworks.lengths import Lengths
from proflint.flow.library.frameworks.lightning_hooks import HOOKS
from proflint.flow.library.frameworks.lightning_labels import scripted_in
from proflint.flow.library.frameworks.lightning_lengths import Measure
from proflint.flow.library.frameworks.lightning_loaders import Loaders
from proflint.flow.library.frameworks.lightning_state import TrainerState
from proflint.flow.library.torch import profilers
from proflint.flow.timeline.events import Stage
from proflint.flow.timeline.tracked import LightningProfiler, Plan, Profiler
from proflint.model.count import ZERO
from proflint.model.schedule import Schedule

_DEFAULT_SCHEDULE = Schedule(wait=1, warmup=1, active=3, repeat=1)
_COPYING = words("deepcopy AveragedModel")
_LOADER_KINDS = {"fit": "train", "lr_find": "train", "validate": "val", "test": "test", "predict": "predict"}
_AROUND_TRAINING = words("on_train_start on_train_epoch_start on_train_epoch_end on_train_end")


class Spawning(Modelled):
    """A strategy that pickles the Trainer."""


class StageRun(Struct):
    m: Machine
    trainer: Value
    state: TrainerState
    name: str
    arguments: Arguments
    model: Value
    doubts: list[Doubt]
    """Why the Trainer's settings cannot be relied on."""

    def run(self, profiler: Value, callbacks: Value) -> None:
        m, built = self.m, self.state.arguments
        listed = containers.contents(m, callbacks)
        given = [*(listed.items if isinstance(listed, Items) else [listed]), *self._callbacks_of_the_model()]
        listeners = self._listeners(given, profiler)
        loaders = Loaders(m, self.state, self.name, self.arguments, self.model)
        measure = Measure(loaders, [each for each in given if not is_none(each)], driver.summary_of(m, listeners))
        lengths = measure.lengths(_LOADER_KINDS[self.name], self.doubts)
        script = "fit" if self.name == "lr_find" else self.name
        drive = driver.Drive(m, HOOKS, script, self.arguments.site, listeners, lengths, self.trainer, self.model)
        if isinstance(profiler, LightningProfiler):
            m.record(self._stage(profiler, measure, lengths))
            drive.own_profiler = self._own_profiler(profiler)
            drive.labelled_by = profiler if self._may_copy(profiler, measure.hooks) else None
        limits = [each for name, each in built.keywords.items() if name != "logger"]
        drive.settings = [Unknown(built.gaps), *limits, *self.arguments.values(), *loaders.sources]
        drive.skipped_hooks = _AROUND_TRAINING if lengths.total == ZERO else frozenset()
        drive.run()

    def _listeners(self, callbacks: list[Value], profiler: Value) -> list[Instance]:
        """Those whose hooks can be followed. The others escape."""
        m = self.m
        if any(isinstance(callback, Unknown) and not callback.is_new for callback in callbacks):
            escape(m, self.model)  # Every callback is handed the module.
        candidates = [*callbacks, self.model, profiler]
        listeners = [candidate for candidate in candidates if isinstance(candidate, Instance) and candidate.cls]
        escape(m, *(candidate for candidate in candidates if candidate not in listeners and candidate is not profiler))
        for listener in listeners:
            assert listener.cls is not None
            objects.load_bases(m, listener.cls)
            if self.model not in listeners:
                driver.expose_if_driven_from_outside(m, listener, HOOKS)
        return listeners

    def _may_copy(self, profiler: LightningProfiler, hooks: Summary) -> bool:
        """Whether the hooks must be run to see if they copy a labelled module."""
        has_labels = truth(self.m, profiler.arguments.get_or("record_module_names", 7, Const(True))) is True
        if not has_labels or not _COPYING & hooks.calls:
            return False
        self.m.need(Unknown(frozenset(map(gap_of, hooks.definitions))))
        return True

    def _callbacks_of_the_model(self) -> tuple[Value, ...]:
        if not isinstance(self.model, Instance) or not objects.defines(self.model, "configure_callbacks"):
            return ()
        result = calls.call_method(self.m, self.model, "configure_callbacks", Arguments(self.arguments.site))
        items = containers.items_of(self.m, result)
        if items is None and not isinstance(result, Instance):
            escape(self.m, self.model)
        return (result,) if items is None else items

    def _own_profiler(self, profiler: LightningProfiler) -> Profiler:
        """The torch profiler that Lightning opens for this stage."""
        schedule = profiler.arguments.get_or("schedule", None, _default_plan(profiler))
        if truth(self.m, profiler.arguments.get_or("emit_nvtx", 3, NONE)) is not False:
            schedule = Unknown()
        if isinstance(schedule, Plan):
            least = dataclasses.replace(schedule.least, repeat=1)
            schedule = replace(schedule, least=least, unknown=schedule.unknown - {"repeat"})
        return profilers.create(self.m, "lightning", Arguments(self.arguments.site, keywords={"schedule": schedule}))

    def _stage(self, profiler: LightningProfiler, measure: Measure, lengths: Lengths) -> Stage:
        m, model, state = self.m, self.model, self.state
        validation = measure.validation_batches(lengths) if self.name == "fit" else ZERO
        built_in = (
            model.loops if isinstance(model, Instance) else taint(model) if getattr(model, "is_new", False) else ()
        )
        is_new_each_time = any(loop in built_in and loop not in profiler.loops for loop in m.loops)
        stage = Stage(
            self.name,
            profiler,
            self.arguments.site,
            model,
            lengths.total.maximum(validation),
            lengths.defaults,
            m.constraints,
            is_new_each_time,
            scripted_in(m, model),
            has_validation=validation != ZERO,
            sure_batches=lengths.sure,
            resumed=lengths.resumed,
            is_used_up=lengths.total == ZERO and lengths.resumed is not None and lengths.batches != ZERO,
            repeated_by=self._repeating_loop() if measure.reaches_its_limit else None,
            is_taken_for_one_loader=measure.loaders.is_taken_for_one,
        )
        # Lightning drops its default schedule in a loop that is shorter than it, and then records all there is.
        is_dropped = validation != ZERO or lengths.batches.is_below(_DEFAULT_SCHEDULE.steps_needed)
        if profiler.has_default_schedule and (not is_dropped or stage.batches == ZERO):
            stage.default_plan = _default_plan(profiler)
        strategy = state.setting("strategy")
        if isinstance(strategy, Spawning) or (text(strategy) or "").startswith("ddp_spawn"):
            stage.spawned_by = state.arguments.site_of("strategy")
        return stage

    def _repeating_loop(self) -> LoopId | None:
        """The innermost loop that calls `fit` on one Trainer again, with the same limits and no checkpoint."""
        loops, state = [loop for loop in self.m.loops if loop not in self.state.loops], self.state
        limits = taint(*map(state.setting, ("max_epochs", "max_steps")))
        is_resumed = not is_none(self.arguments.get_or("ckpt_path", 4, state.cells.values.get("ckpt_path", NONE)))
        return loops[-1] if loops and limits.isdisjoint(loops) and not is_resumed else None


def _default_plan(profiler: LightningProfiler) -> Plan:
    return Plan(Arguments(profiler.arguments.site), _DEFAULT_SCHEDULE)
