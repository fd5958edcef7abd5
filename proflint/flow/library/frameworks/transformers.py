"""The `Trainer` of Transformers."""

from collections.abc import Iterator

from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Cells,
    Class,
    Const,
    Instance,
    Items,
    Unknown,
    Value,
    as_count,
    defaults_of,
    integer,
)
from proflint.flow.interpreter import calls, containers, control, objects
from proflint.flow.interpreter.escapes import escape, profilers_in
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.frameworks import driver
from proflint.flow.library.python import options
from proflint.flow.library.registry import Framework, models
from proflint.model.count import ANY, Count
from proflint.model.hooks import WORK, Each, Hooks, Script, sometimes

_DEFAULTS = {"max_steps": -1, "num_train_epochs": 3, "per_device_train_batch_size": 8, "gradient_accumulation_steps": 1}


@models("transformers.TrainingArguments")
def _training_arguments(m: Machine, arguments: Arguments) -> Value:
    return options.namespace(m, {name: arguments.get_or(name, None, Const(value)) for name, value in _DEFAULTS.items()})


@models("transformers.Trainer")
def _trainer(m: Machine, arguments: Arguments) -> Value:
    callbacks, settings = arguments.get("callbacks") or NONE, arguments.get("args", 1)
    dataset = arguments.get("train_dataset", 3)
    escape(m, *(value for value in arguments.values() if value not in (callbacks, settings, dataset)))
    trainer = _Trainer(arguments, m.store.allocate())
    m.store.write(trainer.cells, "callbacks", Items(()))
    control.for_each_alternative(m, containers.contents(m, callbacks), lambda each: trainer.add_all(m, each))
    trainer.run_stage(m, "init", arguments.site)
    return trainer


class _Trainer(Modelled):
    arguments: Arguments
    cells: Cells

    def parts(self) -> Iterator[Value]:
        return iter(self.cells.ever_held)

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        if name == "callback_handler":
            escape(m, self)
        return self.arguments.get("args", 1) if name == "args" else None

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "add_callback":
            for profiler in profilers_in(m, *arguments.values()) if "has_trained" in self.cells.values else ():
                m.event("mention", profiler, arguments, name)
            self.add_all(m, Items(tuple(arguments.values())))
        elif name in ("train", "evaluate", "predict"):
            self.run_stage(m, name, arguments.site)
            if name == "train":
                m.store.write(self.cells, "has_trained", Const(True))
        elif not name.startswith(("save_", "log", "is_", "push_")):
            return None
        return m.fresh()

    def add_all(self, m: Machine, callbacks: Value) -> None:
        if not isinstance(callbacks, Items):
            escape(m, callbacks)
            return
        site = self.arguments.site
        added = [calls.call(m, each, Arguments(site)) if isinstance(each, Class) else each for each in callbacks.items]

        def extended(present: Value) -> Value:
            if isinstance(present, Items):
                return Items((*present.items, *added))
            escape(m, *added)
            return present

        m.store.write(
            self.cells, "callbacks", control.for_each_alternative(m, m.narrow(self.cells.values["callbacks"]), extended)
        )

    def run_stage(self, m: Machine, stage: str, site: Site) -> None:
        def drive(callbacks: Value) -> None:
            candidates = callbacks.items if isinstance(callbacks, Items) else [callbacks]
            listeners = [each for each in candidates if isinstance(each, Instance) and each.cls]
            escape(m, *(each for each in candidates if each not in listeners))
            for listener in listeners:
                assert listener.cls is not None
                objects.load_bases(m, listener.cls)
            settings = self.arguments.get("args", 1)
            accumulation = (
                settings.cells.values.get("gradient_accumulation_steps") if isinstance(settings, Instance) else None
            )
            skipped = frozenset(
                {"on_substep_end"} if integer(accumulation) == 1 and not defaults_of(accumulation) else ()
            )
            numbers = list(settings.cells.values.values()) if isinstance(settings, Instance) else [settings or NONE]
            lengths, numbers = self._lengths(m, site), [*numbers, self.arguments.get("train_dataset", 3) or NONE]
            driver.Drive(m, HOOKS, stage, site, listeners, lengths, skipped_hooks=skipped, settings=numbers).run()

        control.for_each_alternative(m, m.narrow(self.cells.values["callbacks"]), drive)

    def _lengths(self, m: Machine, site: Site) -> driver.Lengths:
        """In optimizer steps. More devices only make an epoch shorter."""
        settings = self.arguments.get("args", 1)
        if not isinstance(settings, Instance) or settings.cls is not None:
            return driver.Lengths()
        max_steps, epochs, batch_size, accumulation = (
            objects.as_data(m, objects.get_attribute(m, settings, name, site)) for name in _DEFAULTS
        )
        rows = containers.measure(m, self.arguments.get("train_dataset", 3) or Unknown(), site)
        per_update = (integer(batch_size) or 0) * (integer(accumulation) or 0)
        updates = rows.count.divided(per_update, round_up=True) if per_update > 0 else ANY
        defaults = defaults_of(max_steps, epochs, batch_size, accumulation, rows)
        limit = integer(max_steps)
        if limit is None:
            return driver.Lengths(batches=updates)
        if limit > 0:
            total = Count.exactly(limit)
            passes = total.divided(updates.exact, round_up=True) if updates.exact else Count(1, limit)
            return driver.Lengths(passes, updates, total, defaults_of(max_steps))
        return driver.Lengths(as_count(epochs), updates, as_count(epochs) * updates, defaults)


_PREDICTION = Each("other-batch", (WORK, "on_prediction_step"))
_AS_CONFIGURED = (sometimes("on_log"), sometimes(_PREDICTION, "on_log", "on_evaluate"), sometimes("on_save"))
_UPDATE: Script = (
    "on_step_begin",
    WORK,
    sometimes(Each("other-batch", ("on_substep_end", WORK))),
    "on_pre_optimizer_step",
    "on_optimizer_step",
    "on_step_end",
    *_AS_CONFIGURED,
)


_STAGES: dict[str, Script] = {
    "init": ("on_init_end",),
    "train": (
        "on_train_begin",
        Each("epoch", ("on_epoch_begin", Each("batch", _UPDATE), "on_epoch_end")),
        sometimes("on_log"),
        "on_train_end",
    ),
    "evaluate": (_PREDICTION, "on_log", "on_evaluate"),
    "predict": (_PREDICTION, "on_predict"),
}


HOOKS = Hooks("Transformers", _STAGES, words("on_push_begin"), "on_train_begin", "on_step_end", "on_train_end")
FRAMEWORK = Framework(
    spellings={
        r"^transformers\.(?:\w+\.)*(?:Seq2Seq)?(Trainer|TrainerCallback|TrainingArguments)$": r"transformers.\1"
    },
    listeners=["transformers.TrainerCallback"],
    trainer="Trainer",
    hooks=HOOKS,
    batch_methods={"transformers.Trainer": words("training_step compute_loss prediction_step")},
)
