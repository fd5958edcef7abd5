"""The constructors of torch's profilers, and of schedules, trace handlers and labels."""

from functools import partial

from msgspec.structs import replace

from proflint.flow.domain.conditions import leaves
from proflint.flow.domain.settings import by_the_files
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    BASE,
    NONE,
    Arguments,
    Choice,
    Const,
    Instance,
    Items,
    Unknown,
    Unloaded,
    Value,
    alternatives,
    defaults_of,
    is_none,
)
from proflint.flow.interpreter import containers, control, modules
from proflint.flow.interpreter.arithmetic import truth
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine, PathEnds
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.python.contexts import NullContext
from proflint.flow.library.registry import MODELS, models
from proflint.flow.library.torch import names
from proflint.flow.library.torch.behaviour import TorchProfiler
from proflint.flow.library.torch.handler_inputs import inputs_of
from proflint.flow.timeline.events import Dropped
from proflint.flow.timeline.tracked import (
    Api,
    ExperimentalConfig,
    Plan,
    Profiler,
    SpanLabel,
    TensorBoardHandler,
    make_plan,
)
from proflint.syntax import ir

PATCHED = "torch's profiler"
"""The cell that is set once the program has replaced a part of it, after which it may do anything."""

_CALLED_BY_TORCH = frozenset({"prepare_trace", "start_trace", "stop_trace", "_trace_ready", "_transit_action"})
_READ_BY_TORCH = frozenset({"on_trace_ready", "schedule", "step_num", "current_action", "action_map"})


@models("torch.profiler.schedule")
def _schedule(m: Machine, arguments: Arguments) -> Value:
    if m.ignores_switches:  # Whoever turns the schedule on gives it its numbers.
        arguments.keywords |= {name: Unknown() for name, value in arguments.keywords.items() if is_none(value)}
    plan = make_plan(arguments)
    if (
        plan is None and m.constraints
    ):  # A default of 0 under a guard means off, and whoever turns it on gives a number.
        off = {name: Unknown() for name, value in arguments.keywords.items() if _is_guarded_default(m, value)}
        arguments.keywords |= off
        plan = make_plan(arguments)
    m.use("schedule", arguments, plan)
    return plan or Unknown()


def _is_guarded_default(m: Machine, value: Value) -> bool:
    tested = (leaf.defaults for guard, _ in m.constraints for leaf in leaves(guard))
    return not defaults_of(value).isdisjoint(frozenset().union(*tested))


def create(m: Machine, api: Api, arguments: Arguments, variant: int = 0) -> TorchProfiler:
    """The same call gives the same object in every pass over a loop, and a `create` event starts its life anew."""
    key = (m.frame.context, arguments.site.start, api, variant)
    profiler = m.seen.profilers.setdefault(key, TorchProfiler(api, arguments))
    assert isinstance(profiler, TorchProfiler)
    for name in ("schedule", "on_trace_ready"):
        if isinstance(imported := arguments.get(name), Unloaded):
            arguments.keywords[name] = modules.resolve(m, imported)
    if "activities" in arguments.keywords:
        arguments.keywords["activities"] = containers.contents(m, arguments.keywords["activities"])
    if m.ignores_switches:
        # An option that a switch sets is on wherever that switch is taken to be on.
        spelled_out = {name for name, each in arguments.written.items() if isinstance(each.value, ir.Constant)}
        for name, value in arguments.keywords.items():
            if isinstance(value, Const) and value.value is False and name not in spelled_out:
                arguments.keywords[name] = Unknown()
    profiler.arguments = arguments
    if (
        arguments.is_statement
        and not m.frame.caught
        and api != "lightning"
        and profiler.wrapper is None
        and arguments.callee
    ):
        m.record(Dropped("statement", profiler, arguments.site))
    if api in ("profile", "lightning"):
        schedule = m.narrow(arguments.get_or("schedule", None, NONE))
        profiler.schedule = NONE if all(map(is_none, alternatives(schedule))) else schedule
        profiler.handler = m.narrow(arguments.get_or("on_trace_ready", None, NONE))
    profiler.handler_inputs = inputs_of(profiler.handler)
    profiler.counter = None if m.loops else m.store.allocate()
    if profiler.counter:
        m.store.write(profiler.counter, "step_num", Const(0))
    profiler.constraints = m.constraints
    profiler.is_in_test = _is_in_a_test(m, arguments.site)
    m.tracks_objects = True
    m.event("create", profiler, arguments)
    if m.is_scouting:
        raise PathEnds
    if PATCHED in m.setting_cells.values:
        escape(m, profiler)
    return profiler


def _is_in_a_test(m: Machine, site: Site) -> bool:
    classes = (code.parent.statement for code, _ in m.active if code.parent)
    bases = (base for cls in classes if isinstance(cls, ir.DefineClass) for base in cls.bases)
    outermost = list(site.call_stack())[-1]
    return m.known.index.is_test(str(outermost.document.file)) or any(
        ir.last_name(base).endswith("TestCase") for base in bases
    )


@models("torch.profiler.profile")
def _profile(m: Machine, arguments: Arguments) -> Value:
    """With a choice of schedules, each is followed as a profiler of its own."""
    given = m.narrow(arguments.get("schedule") or NONE)
    options = alternatives(given)
    written = [option for option in options if isinstance(option, Plan)]
    if written and all(isinstance(option, (Plan, Unknown)) for option in options) and Unknown in map(type, options):
        assumed = replace(written[0], assumption="the settings give no other schedule")
        return _build(m, replace(arguments, keywords=arguments.keywords | {"schedule": assumed}))
    if len(options) != 2 or not all(isinstance(option, Plan) or is_none(option) for option in options):
        return _build(m, arguments)

    def build(schedule: Value) -> Value:
        chosen = replace(arguments, keywords=arguments.keywords | {"schedule": schedule})
        profiler = _build(m, chosen, variant=int(schedule is options[1]))
        holds = by_the_files(given.condition) if isinstance(given, Choice) else None
        profiler.is_one_of_several = holds is not (schedule is options[0])
        return profiler

    return control.for_each_alternative(m, given, build)


def _build(m: Machine, arguments: Arguments, variant: int = 0) -> TorchProfiler:
    profiler = create(m, "profile", arguments, variant)
    profiler.built_in = None if PATCHED in m.setting_cells.values else m.frame.scope.code
    m.use("profile", arguments, profiler)
    return profiler


@models("torch.profiler.profile.__init__")
def _initialise_subclass(m: Machine, arguments: Arguments) -> Value | None:
    instance, arguments = arguments.split_receiver() if arguments.positional else (NONE, arguments)
    if not isinstance(instance, Instance) or instance.cls is None:
        return None
    profiler = _build(m, replace(arguments, is_statement=False))
    profiler.wrapper, profiler.built_in = instance, None
    m.store.write(instance.cells, BASE, profiler)
    m.seen.outlives_the_entry = True  # Whoever calls the class gets the profiler.
    for cls in instance.cls.visible_lineage():
        if cls.code.body.bound & _CALLED_BY_TORCH or cls.code.mentions.assigned_attributes & _READ_BY_TORCH:
            escape(m, profiler)
    return NONE


def _autograd(api: Api, m: Machine, arguments: Arguments) -> Value:
    m.use(api, arguments)
    enabled = arguments.get("enabled", 0) or Const(True)
    if arguments.is_statement and isinstance(enabled, Const) and not enabled.value and not m.frame.caught:
        m.record(Dropped("disabled", NullContext(), arguments.site))
    return control.branch(m, truth(m, enabled), lambda: create(m, api, arguments), NullContext)


MODELS.update(
    {
        "torch.autograd.profiler.profile": partial(_autograd, "autograd"),
        "torch.autograd.profiler.emit_nvtx": partial(_autograd, "emit_nvtx"),
        "torch.autograd.profiler.emit_itt": partial(_autograd, "emit_itt"),
        "torch.autograd.profiler_legacy.profile": partial(_autograd, "legacy"),
    }
)


@models("torch.profiler.supported_activities")
def _supported_activities(m: Machine, arguments: Arguments) -> Value:
    names.note_call(m, m.library.named(arguments.callee), arguments)
    cpu = m.library.named("torch.profiler.ProfilerActivity.CPU")
    return control.choose(m, m.fresh_condition(), Items((cpu,)), Items((cpu, Unknown())))


@models("torch.profiler._ExperimentalConfig")
def _experimental_config(m: Machine, arguments: Arguments) -> Value:
    m.use("call", arguments, name=arguments.callee)
    return ExperimentalConfig(arguments)


@models("torch.cuda._memory_viz.profile_plot")
def _profile_plot(m: Machine, arguments: Arguments) -> Value | None:
    profiler = m.narrow(arguments.get("profile", 0) or NONE)
    if not isinstance(profiler, Profiler):
        return None
    m.event("read", profiler, arguments, "profile_plot")
    return m.fresh()


class _Handler(TensorBoardHandler, Modelled):
    def call(self, m: Machine, arguments: Arguments) -> Value:
        self.is_applied = True
        for profiler in alternatives(arguments.get("prof", 0) or NONE):
            if isinstance(profiler, Profiler):
                saving = replace(self.arguments, site=arguments.site if arguments.written else self.arguments.site)
                m.event("export", profiler, saving, "tensorboard_trace_handler")
        return NONE

    def expose(self) -> None:
        self.is_applied = True


@models("torch.profiler.tensorboard_trace_handler")
def _tensorboard_trace_handler(m: Machine, arguments: Arguments) -> Value:
    handler = _Handler(arguments, m.handling)
    m.use("tensorboard_trace_handler", arguments, handler)
    return handler


class _Label(SpanLabel, Modelled):
    def call(self, m: Machine, arguments: Arguments) -> Value | None:
        return arguments.get("", 0)

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "__exit__" and len(arguments.values()) != 3:
            m.use("call", arguments, name="record_function.__exit__")
        return self if name == "__enter__" else NONE


@models("torch.profiler.record_function")
def _record_function(m: Machine, arguments: Arguments) -> Value:
    label = _Label()
    m.use("record_function", arguments)
    if arguments.is_statement:
        m.record(Dropped("statement", label, arguments.site))
    return label
