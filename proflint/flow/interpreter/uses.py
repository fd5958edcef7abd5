"""Uses of a profiler or a label that are not calls: printing, storing and returning it, and some slips."""

from collections.abc import Iterable

from proflint.flow.domain.limits import MOST_CONSTRAINTS
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    BASE,
    UNBOUND,
    Arguments,
    Choice,
    DictObject,
    External,
    Instance,
    Items,
    ListObject,
    Method,
    Value,
    alternatives,
    is_none,
)
from proflint.flow.interpreter.escapes import profilers_in
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.interpreter.reach import may_be_read
from proflint.flow.timeline.events import Absence, Dropped
from proflint.flow.timeline.tracked import Profiler, SpanLabel
from proflint.source.memory import remembered
from proflint.syntax import ir


def bare_expression(m: Machine, value: Value, site: Site) -> None:
    for option in alternatives(value):
        if isinstance(option, Method) and isinstance(option.receiver, Profiler):
            m.event("mention", option.receiver, Arguments(site), option.name)
    printed(m, [value], site)


def printed(m: Machine, values: Iterable[Value], site: Site) -> None:
    for value in values:
        for option in alternatives(value):
            if isinstance(option, Modelled):
                option.printed(m, site)


def kept(m: Machine, value: Value, how: str) -> None:
    """A profiler that is stored or returned is there to be read later, unless nothing in the project could read it."""
    for each in () if value.is_scalar else alternatives(value):
        for profiler in profilers_in(m, each) if isinstance(each, (Profiler, Items, ListObject, DictObject)) else ():
            if how != "stored" or may_be_read(m, profiler):
                m.event("inspect", profiler, profiler.arguments, how)


def maybe_absent(m: Machine, value: Value, site: Site, *, none_fails: bool) -> None:
    """Notes the use of a name that has a profiler on one side of a guard, and nothing on the other."""
    if not isinstance(value, Choice) or not m.tracks_objects or m.is_hedged:
        return
    value = m.narrow(value)
    present = [
        option for option in alternatives(value) if option is not UNBOUND and not (none_fails and is_none(option))
    ]
    is_remembered = len(m.assumed) < MOST_CONSTRAINTS
    if isinstance(value, Choice) and len(present) == 1 and isinstance(present[0], Profiler) and is_remembered:
        m.record(Absence(present[0], site, value.condition, m.constraints, is_none=none_fails))


def ruled_out(m: Machine, test: ir.If, side: bool) -> None:
    """A block that this caller's constants rule out may use a profiler for another caller."""
    values = (m.frame.scope.owner_of(name).cells.values.get(name) for name in _names_in(test, side))
    for profiler in profilers_in(m, *(value for value in values if isinstance(value, (Profiler, Instance, Choice)))):
        m.event("inspect", profiler, profiler.arguments, "ruled out")


@remembered
def _names_in(test: ir.If, side: bool) -> list[str]:
    return sorted(
        {node.id for node in ir.within(*(test.body if side else test.otherwise)) if isinstance(node, ir.Name)}
    )


def joined_by_and(m: Machine, left: Value, right: Value, expr: ir.Logical) -> None:
    """`with A and B:` enters only `B`."""
    statement = m.frame.statement
    if not isinstance(statement, ir.With) or not any(item.manager.start == expr.start for item in statement.items):
        return
    watched = Profiler | SpanLabel
    left = left.cells.values.get(BASE, left) if isinstance(left, Instance) else left
    if isinstance(left, watched) or (isinstance(left, Modelled) and isinstance(right, watched)):
        dropped = expr.left.right if isinstance(expr.left, ir.Logical) else expr.left
        m.record(Dropped("and", left, m.site(dropped.start, dropped.end), m.site(expr.left.end, expr.right.start)))


def decorator(m: Machine, decorator: Value, site: Site) -> None:
    if isinstance(decorator, External) and decorator.name == "torch.profiler.record_function":
        m.record(Dropped("decorator", SpanLabel(), site))
