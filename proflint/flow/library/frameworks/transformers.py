"""The `Trainer` of Transformers."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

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
    defaults_of,
    integer,
    is_none,
)
from proflint.flow.interpreter import calls, containers, control, objects
from proflint.flow.interpreter.escapes import escape, profilers_in
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.frameworks import driver, transformers_lengths
from proflint.flow.library.frameworks import transformers_names as names
from proflint.flow.library.frameworks.lengths import Lengths, handed_over
from proflint.flow.library.python import options
from proflint.flow.library.registry import Framework, models
from proflint.model.hooks import WORK, Each, Hooks, Script, sometimes

models(*(f"transformers.{name}" for name in names.CALLBACKS.all))(driver.library_callback)


@models("transformers.TrainingArguments")
def _training_arguments(m: Machine, arguments: Arguments) -> Value:
    """The order of its parameters changes between releases, so only the first, the folder, is taken by position."""
    escape(m, *arguments.values())
    if len(arguments.positional) > 1 or arguments.more_positional:
        arguments = replace(arguments, more_keywords=True)
    defaults = {**names.DEFAULTS, "resume_from_checkpoint": None}
    numbers = {name: arguments.get_or(name, None, Const(value)) for name, value in defaults.items()}
    return options.namespace(m, {name: _kept(value) for name, value in arguments.keywords.items()} | numbers)


def _kept(setting: Value) -> Value:
    return setting if setting.is_scalar else Unknown()


@models("transformers.Trainer")
def _trainer(m: Machine, arguments: Arguments) -> Value:
    callbacks, settings = arguments.get("callbacks") or NONE, arguments.get("args", 1)
    dataset = arguments.get("train_dataset", 3)
    escape(m, *(value for value in arguments.values() if value not in (callbacks, settings, dataset)))
    trainer = _Trainer(arguments, m.store.allocate())
    m.store.write(trainer.cells, "callbacks", Items(()))
    control.for_each_alternative(m, containers.contents(m, callbacks), lambda each: trainer.add_all(m, each))
    trainer.run_stage(m, "init", arguments)
    return trainer


class _Trainer(Modelled):
    arguments: Arguments
    cells: Cells
    is_exposed: bool = False

    def parts(self) -> Iterator[Value]:
        return iter(self.cells.ever_held)

    def expose(self) -> None:
        self.is_exposed = True

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        if name == "callback_handler":
            escape(m, self)
        return self.arguments.get("args", 1) if name == "args" else None

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name not in names.TRAINER_METHODS:
            return None
        if name == "add_callback":
            for profiler in profilers_in(m, *arguments.values()) if "has_trained" in self.cells.values else ():
                m.event("mention", profiler, arguments, name)
            self.add_all(m, Items(tuple(arguments.values())))
        elif name in HOOKS.stages:
            self.run_stage(m, name, arguments)
            if name == "train":
                m.store.write(self.cells, "has_trained", Const(True))
        return m.fresh()

    def add_all(self, m: Machine, callbacks: Value) -> None:
        if not isinstance(callbacks, Items):
            escape(m, callbacks)
            callbacks = Items(() if is_none(callbacks) else (Unknown(),))
        site = self.arguments.site
        added = [calls.call(m, item, Arguments(site)) if isinstance(item, Class) else item for item in callbacks.items]

        def extended(present: Value) -> Value:
            if isinstance(present, Items):
                return Items((*present.items, *added))
            escape(m, *added)
            return present

        m.store.write(
            self.cells, "callbacks", control.for_each_alternative(m, m.narrow(self.cells.values["callbacks"]), extended)
        )

    def run_stage(self, m: Machine, stage: str, call: Arguments) -> None:
        def drive(callbacks: Value) -> None:
            candidates = callbacks.items if isinstance(callbacks, Items) else [callbacks]
            listeners = [candidate for candidate in candidates if isinstance(candidate, Instance) and candidate.cls]
            escape(m, *(candidate for candidate in candidates if candidate not in listeners))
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
            held = settings.cells.values if isinstance(settings, Instance) else {}
            numbers = [held[name] for name in names.DEFAULTS if name in held] or [settings or NONE]
            numbers += [self.arguments.get("train_dataset", 3) or NONE, *(call.values() if stage == "train" else ())]
            lengths = self._lengths(m, call, candidates, listeners) if stage == "train" else Lengths()
            driver.Drive(m, HOOKS, stage, call.site, listeners, lengths, skipped_hooks=skipped, settings=numbers).run()

        control.for_each_alternative(m, m.narrow(self.cells.values["callbacks"]), drive)

    def _lengths(self, m: Machine, call: Arguments, callbacks: Sequence[Value], listeners: list[Instance]) -> Lengths:
        if self.is_exposed:
            return Lengths().doubted([handed_over(self.arguments.site)])
        return transformers_lengths.of_training(m, self.arguments, call, callbacks, driver.summary_of(m, listeners))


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
        r"^transformers\.(?:\w+\.)*(?:Seq2Seq)?(Trainer|TrainerCallback|TrainingArguments)$": r"transformers.\1",
        rf"^transformers\.(?:\w+\.)+({'|'.join(sorted(names.CALLBACKS.all))})$": r"transformers.\1",
    },
    listeners=["transformers.TrainerCallback"],
    trainer="Trainer",
    hooks=HOOKS,
    batch_methods={"transformers.Trainer": words("training_step compute_loss prediction_step")},
)
