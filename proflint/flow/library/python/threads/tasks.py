"""A `Thread`, a `Timer` or a `Process`: one call that runs beside the program."""

from collections.abc import Iterator

from msgspec.structs import replace

from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Instance,
    Value,
    inherits,
    is_none,
    taint,
)
from proflint.flow.interpreter import calls, objects
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.python.threads.handoffs import (
    hand_off,
    may_hand_off,
    packed,
    wait,
)
from proflint.flow.library.registry import Known, models
from proflint.flow.timeline.events import Thread
from proflint.syntax import ir

_PROCESSES = ["multiprocessing.Process", "multiprocessing.context.Process", "torch.multiprocessing.Process"]
BASES = ("threading.Thread", *_PROCESSES)
TASK_KEYWORDS = Known(words("target function args kwargs"), words("group name daemon interval"))
TASK_METHODS = Known(
    words("start run join is_alive cancel"), words("getName setName isDaemon setDaemon terminate kill close")
)


def _is_joined_next(start: Site) -> bool:
    statement = start.statement
    if not isinstance(statement, ir.Evaluate) or not isinstance(statement.value, ir.Call):
        return False
    thread = ir.dotted(statement.value.callee).removesuffix(".start")
    match next((sibling for sibling in statement.siblings if sibling.start > statement.start), None):
        case ir.Evaluate(value=ir.Call() as following):
            return not following.arguments and ir.dotted(following.callee) == f"{thread}.join"
    return False


def call_inherited(m: Machine, instance: Instance, name: str, arguments: Arguments) -> Value | None:
    """A method that a subclass of `Thread` or `Process` gets from it."""
    base = next((base for base in BASES if inherits(instance.cls, base)), None)
    if base is None or name not in TASK_METHODS or name == "run":
        return None
    if name == "start" and not objects.defines(instance, "run"):
        may_hand_off(m, arguments.site, name)  # Its target went to the base's `__init__`.
        return None
    run = objects.get_attribute(m, instance, "run", arguments.site)
    return _Task(_runner(base, arguments.site), run, Arguments(arguments.site)).call_method(m, name, arguments)


def _runner(kind: str, site: Site) -> Thread:
    if kind in _PROCESSES:
        return Thread.process(site)
    return Thread(site, "a timer's thread" if kind == "threading.Timer" else "another thread")


class _Task(Modelled):
    thread: Thread
    target: Value
    given: Arguments
    unknown_keyword: str = ""
    stands_for_many = True

    def parts(self) -> Iterator[Value]:
        return iter((self.target, *self.given.values()))

    def assign(self, m: Machine, name: str, value: Value) -> bool:
        return name in ("daemon", "name")

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name not in TASK_METHODS or (name == "start" and self.unknown_keyword):
            may_hand_off(m, arguments.site, self.unknown_keyword or name)
            return None
        # In a list of threads, each has arguments of its own.
        own = [m.fresh(value) if value.is_scalar and taint(value) else value for value in self.given.positional]
        given = replace(self.given, site=arguments.site, positional=own)
        if name == "start":
            hand_off(m, self.thread, self.target, given, is_awaited=_is_joined_next(arguments.site))
        elif name == "run":
            calls.call(m, self.target, given)
        else:
            return wait(m) if name in TASK_METHODS.modelled else m.fresh()
        return NONE


@models("threading.Timer", *BASES)
def _task(m: Machine, arguments: Arguments) -> Value | None:
    is_timer = arguments.callee == "threading.Timer"
    target = arguments.get_or("function" if is_timer else "target", 1, NONE)
    if is_none(target):
        return None
    given = packed(
        m, arguments.site, arguments.get_or("args", 3 - is_timer, NONE), arguments.get_or("kwargs", 4 - is_timer, NONE)
    )
    unknown = min(arguments.keywords.keys() - TASK_KEYWORDS.all, default="")
    return _Task(_runner(arguments.callee, arguments.site), target, given, unknown)
