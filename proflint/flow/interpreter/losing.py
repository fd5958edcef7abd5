"""Functions that do nothing with their profilers but hand them to unseen code.

Once that has happened, another call can tell nothing new of them, so the function itself counts as unseen code.
A callback that each of several backends calls a few times is then run once.
"""

from functools import reduce
from operator import or_

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.values import Arguments, Function, Value, alternatives, is_scalar
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter import calls, slicing
from proflint.flow.interpreter.machine import Loss, Machine
from proflint.flow.interpreter.reach import ANY_MEMBER, possible_through
from proflint.flow.timeline.events import EXITED, NOTHING_POSSIBLE, Node, events_in


def note(m: Machine, function: Function, nodes: list[Node], result: Value) -> None:
    """To be told what came of each run."""
    events = [each for each in events_in(nodes) if each.kind != "inspect"]
    if {each.kind for each in events} != {"escape"} or m.known.slice.holds(function.code):
        return
    if all(map(is_scalar, alternatives(result))) and not any(EXITED in each.jumps for each in nodes):
        loss = Loss({}, reduce(or_, (each.work for each in nodes), WorkKind.NONE))
        for each in events:
            loss.possible[each.profiler] = loss.possible.get(each.profiler, NOTHING_POSSIBLE) | each.possible
        m.losses = {**m.losses, function: loss}


def answer(m: Machine, function: Function, arguments: Arguments) -> Value | None:
    """None unless an earlier run has lost all that this call could do to any profiler."""
    if (loss := m.losses.get(function)) is None:
        return None
    within_reach = possible_through(m, [function, *arguments.values()], ANY_MEMBER)
    if not all(each in loss.possible and possible <= loss.possible[each] for each, possible in within_reach.items()):
        return None
    m.work(loss.work)
    summary = m.known.footprints.summary((function.code.outlined,), ())
    call = slicing.Call(summary, arguments, function, None, list(function.free_variables().values()))
    slicing.forget_assigned(m, call, frozenset({Origin.UNSEEN}))
    return calls.unseen(m, function, arguments)
