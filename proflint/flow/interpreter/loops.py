"""Runs a loop's body for all its iterations at once."""

from collections.abc import Callable

from msgspec.structs import replace

from proflint.flow.domain.conditions import NO_TAINT, Assumed, IndexTest, LoopId, Not, Origin, taint_of
from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.store import Changes
from proflint.flow.domain.values import (
    DRAWN,
    Linear,
    Series,
    Unknown,
    Value,
    taint,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter import containers, control
from proflint.flow.interpreter.arithmetic import from_linear
from proflint.flow.interpreter.escapes import draw_from
from proflint.flow.interpreter.machine import Machine, PathEnds
from proflint.flow.interpreter.models import Modelled
from proflint.flow.interpreter.widening import Widening
from proflint.flow.timeline.events import RAISED, Jump, Loop, LoopRole, Maybe, Node
from proflint.model.count import ENDLESS, Count

_ENDS_OF_DATA = words("StopIteration StopAsyncIteration IndexError EOFError Empty TimeoutError")

Body = Callable[[Value], Value | None]


def over(m: Machine, series: Series, site: Site, body: Body) -> None:
    """Runs `body(element)` for each element."""
    role: LoopRole = "loader" if series.is_loader else "plain"
    if series.iterators:
        series = _what_is_left(m, series)

    def iteration(index: Value) -> Value | None:
        if series.is_loader or series.count.high is None:
            m.work(WorkKind.LIGHT)  # Fetching the element may be the very thing that is profiled.
        return body(containers.element_at(m, series, index))

    repeat(m, series, role, site, iteration)


def _what_is_left(m: Machine, series: Series) -> Series:
    """An iterator may be used up by code before this loop, or by an earlier iteration of a loop around it."""
    is_older = any(cells.born < loop.began for cells in series.iterators for loop in m.loops)
    is_drawn = any(DRAWN in cells.values for cells in series.iterators)
    draw_from(m, series)
    if not (is_older or is_drawn):
        return series
    count, element = series.count, series.element
    return replace(
        series,
        count=count if count.high is None else Count(0, count.high),  # An endless one never runs out.
        element=element and (lambda index: element(m.fresh())),  # It goes on from where it was left.
    )


def repeat(m: Machine, series: Series | None, role: LoopRole, site: Site, body: Body) -> None:
    """Runs `body(index)` for each element of `series` or, without one, until it jumps out."""
    count = series.count if series else None
    if count is not None and count.high == 0:
        return
    index = LoopId(m.store.allocate().born)
    first_departure, first_summary = len(m.departures), len(m.seen.summaries)
    runs_once = count is not None and count.is_below(2)
    with m.using(loops=m.loops if runs_once else [*m.loops, index]):
        position = from_linear(Linear(0, () if runs_once else ((index, 1),)))

        def iteration() -> Value:
            return control.landing(m, "continue", lambda: body(position))

        widening = Widening(m, index, iteration)
        outcome = control.explore(m, iteration) if runs_once else widening.settle(site)
    may_raise = any(summary.may_raise for summary in m.seen.summaries[first_summary:]) if m.caught else False
    may_raise |= not m.caught.isdisjoint(_ENDS_OF_DATA)
    if count is not None and not runs_once and may_raise:
        # The program expects an exception to end it, and nothing else ends an endless one.
        count = None if count == ENDLESS else Count(min(count.low, 1), count.high)
    loop = Loop(count, role, site, outcome.nodes, index, series.defaults if series else frozenset())
    loop.gaps = series.taint if series else NO_TAINT
    loop.may_end_by_raising = may_raise or (bool(m.caught) and RAISED in loop.jumps)
    loop.divides_a_batch = series is not None and series.is_a_batch
    loop.constraints = m.constraints if loop.work & WorkKind.BACKWARD else ()
    loop.budget = m.budgets.get(site.statement) if role in ("plain", "loader") else None
    if series and isinstance(series.owner, Modelled) and not loop.jumps:
        series.owner.iterated(m, index, site, widening.start, outcome.changes)
    if loop.profilers or loop.jumps or loop.has_loop:
        m.emit(loop)
    else:
        m.work(loop.work)
    departures = m.departures[first_departure:]
    for departure in departures:
        # What held in the last iteration guards nothing that comes after the loop.
        departure.assumed = _without_constraints(departure.assumed, about=index)
    if any(isinstance(node, Maybe) and node.jumps and Origin.FILES in taint_of(node.guard) for node in loop.body):
        # A search for a free name may end elsewhere each time.
        for departure in departures:
            departure.changes |= {
                key: m.fresh(each)
                for key, each in departure.changes.items()
                if index in taint(each) and isinstance(each, (Linear, Unknown))
            }
    last = _index_at_exit(loop)
    loop.sure_count = last if loop.jumps else count.exact if count else None
    if len(departures) == 1 and last is not None:
        departures[0].changes = _at_index(departures[0].changes, index, last)
        raise PathEnds
    if count is None or outcome.value is None:
        raise PathEnds
    m.assumed = _without_constraints(outcome.assumed, about=index)
    m.store.apply(outcome.changes if count.exact is None else _at_index(outcome.changes, index, count.exact - 1))


def _without_constraints(assumed: Assumed, about: LoopId) -> Assumed:
    return {key: constraint for key, constraint in assumed.items() if about not in constraint[0].taint}


def _index_at_exit(loop: Loop) -> int | None:
    """The index at which a test such as `i >= 5` surely ends the loop."""
    exits: list[Node] = [node for node in loop.body if node.jumps]
    if (
        len(exits) != 1
        or not isinstance(exits[0], Maybe)
        or not exits[0].body
        or not isinstance(exits[0].body[-1], Jump)
    ):
        return None
    guard = exits[0].guard
    test = guard.inner if isinstance(guard, Not) else guard
    if not isinstance(test, IndexTest) or test.modulus or [loop_id for loop_id, _ in test.terms] != [loop.index]:
        return None
    constant, factor = test.constant, test.terms[0][1]
    if isinstance(guard, Not):
        constant, factor = -constant - 1, -factor
    if test.equality:
        if isinstance(guard, Not) or constant % factor or constant * factor > 0:
            return None
    elif factor <= 0:
        return None
    last = max(0, -(constant // factor))
    return last if loop.count is None or last < loop.count.low else None


def _at_index(changes: Changes, index: LoopId, number: int) -> Changes:
    def fixed(value: Value) -> Value:
        if not isinstance(value, Linear) or value.modulus:
            return value
        others = tuple(term for term in value.terms if term[0] is not index)
        return from_linear(Linear(value.constant + dict(value.terms).get(index, 0) * number, others, value.defaults))

    return {address: fixed(value) for address, value in changes.items()}
