"""Runs a loop's body for all its iterations at once.

A trial pass finds what the body changes. Each such cell is then widened to cover every iteration: a counter to a
function of the loop's index, anything else to a choice of its objects. The real pass confirms the guess.
"""

from collections.abc import Callable
from typing import cast

from proflint.flow.domain.conditions import NO_TAINT, Condition, IndexTest, LoopId, Not, Origin, taint_of
from proflint.flow.domain.finder import reachable
from proflint.flow.domain.limits import MOST_WIDENINGS
from proflint.flow.domain.site import Site
from proflint.flow.domain.store import Address, Changes, read
from proflint.flow.domain.values import (
    UNBOUND,
    Instance,
    Linear,
    Series,
    Unknown,
    Value,
    alternatives,
    gaps,
    identity,
    is_none,
    is_scalar,
    taint,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter import control
from proflint.flow.interpreter.arithmetic import as_linear, from_linear, linear_sum
from proflint.flow.interpreter.escapes import escape, profilers_in
from proflint.flow.interpreter.machine import Machine, PathEnds
from proflint.flow.timeline.events import Jump, Loop, LoopRole, Maybe, Node
from proflint.syntax import ir

Body = Callable[[Value], Value | None]


def over(m: Machine, series: Series, site: Site, body: Body) -> None:
    """Runs `body(element)` for each element."""
    role: LoopRole = "loader" if series.is_loader else "plain"

    def iteration(index: Value) -> Value | None:
        if series.is_loader or series.count.high is None:
            m.work(WorkKind.LIGHT)  # Fetching the element may be the very thing that is profiled.
        return body(series.element(index) if series.element else m.fresh())

    repeat(m, series, role, site, iteration)


def repeat(m: Machine, series: Series | None, role: LoopRole, site: Site, body: Body) -> None:
    """Runs `body(index)` for each element of `series` or, without one, until it jumps out."""
    count = series.count if series else None
    if count is not None and count.high == 0:
        return
    index = LoopId()
    first_departure = len(m.departures)
    runs_once = count is not None and count.is_below(2)
    with m.using(loops=m.loops if runs_once else [*m.loops, index]):
        position = from_linear(Linear(0, () if runs_once else ((index, 1),)))

        def iteration() -> Value:
            return control.landing(m, "continue", lambda: body(position))

        outcome = control.explore(m, iteration) if runs_once else _Widening(m, index, iteration).settle(site.statement)
    loop = Loop(count, role, site, outcome.nodes, index, series.defaults if series else frozenset())
    loop.gaps = series.taint if series else NO_TAINT
    loop.budget = m.budgets.get(site.statement) if role in ("plain", "loader") else None
    if loop.profilers or loop.jumps or loop.has_loop:
        m.emit(loop)
    else:
        m.work(loop.work)
    departures = m.departures[first_departure:]
    for departure in departures:
        # What held in the last iteration guards nothing that comes after the loop.
        departure.changes = _without_facts(m, departure.changes, about=index)
    if any(isinstance(node, Maybe) and node.jumps and Origin.FILES in taint_of(node.guard) for node in loop.body):
        # A search for a free name may end elsewhere each time.
        for departure in departures:
            departure.changes |= {
                key: m.fresh(each)
                for key, each in departure.changes.items()
                if index in taint(each) and isinstance(each, Linear | Unknown)
            }
    last = _index_at_exit(loop)
    loop.sure_count = last if loop.jumps else count.exact if count else None
    if len(departures) == 1 and last is not None:
        departures[0].changes = _at_index(departures[0].changes, index, last)
        raise PathEnds
    if count is None or outcome.value is None:
        raise PathEnds
    changes = _without_facts(m, outcome.changes, about=index)
    m.store.apply(changes if count.exact is None else _at_index(changes, index, count.exact - 1))


def _without_facts(m: Machine, changes: Changes, about: LoopId) -> Changes:
    def is_stale(address: Address) -> bool:
        return address[0] is m.fact_cells and about in taint_of(cast(Condition, address[1]))

    return {address: value for address, value in changes.items() if not is_stale(address)}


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


class _Widening:
    def __init__(self, m: Machine, index: LoopId, iteration: control.Action) -> None:
        self._m = m
        self._index = index
        self._iteration = iteration
        self._start: Changes = {}
        """For each cell that the loop changes, its value at the start of any iteration."""
        self._strides: dict[Address, int] = {}
        self._horizon = m.store.allocate().born

    def settle(self, statement: ir.Stmt | None) -> control.Outcome:
        m = self._m
        departures, records = len(m.departures), len(m.seen.records)
        key = m.frame.context, statement
        if m.is_trial or key not in m.steady_loops:
            with m.using(is_trial=True):
                outcome = control.explore(m, self._iteration)
            if outcome.value is None or not self._widen(outcome.changes):
                m.steady_loops.add(key)
            if m.is_trial:
                # Inside another loop's trial, one pass is enough; two at each level would cost 2**depth.
                outcome.changes.update({address: self._after(address) for address in self._start})
                return outcome
        for _ in range(MOST_WIDENINGS):
            del m.departures[departures:], m.seen.records[records:]
            outcome = control.explore(m, self._from_any_iteration)
            if outcome.value is None or not self._widen(outcome.changes):
                break
        return outcome

    def _from_any_iteration(self) -> Value | None:
        self._m.store.apply(self._start)
        return self._iteration()

    def _after(self, address: Address) -> Value:
        start = as_linear(self._start[address])
        if address not in self._strides or start is None:
            return self._start[address]
        return Linear(start.constant + self._strides[address], start.terms, start.defaults)

    def _widen(self, changes: Changes) -> bool:
        """Makes room for what one pass changed. Returns whether that pass assumed too little."""
        grew = False
        for address, value in changes.items():
            before = read(address)
            if address[0] is self._m.fact_cells:
                continue
            if address in self._strides:
                if identity(value) == identity(self._after(address)):
                    continue
                del self._strides[address]
            elif address in self._start:
                if set(profilers_in(self._m, value)) <= set(profilers_in(self._m, self._start[address])):
                    continue
            elif identity(value) == identity(before) or self._guess_counter(address, before, value):
                grew |= address in self._strides
                continue
            self._start[address] = self._any_of(self._start.get(address, before), value)
            grew |= before is not UNBOUND or bool(profilers_in(self._m, value))
        return grew

    def _guess_counter(self, address: Address, before: Value, after: Value) -> bool:
        first, second = as_linear(before), as_linear(after)
        if first is None or second is None:
            return False
        stride = linear_sum(second, first, -1)
        if stride.terms or not stride.constant:
            return False
        self._strides[address] = stride.constant
        self._start[address] = Linear(first.constant, (*first.terms, (self._index, stride.constant)), second.defaults)
        return True

    def _any_of(self, before: Value, after: Value) -> Value:
        m = self._m
        options = list(dict.fromkeys([*alternatives(before), *alternatives(after)]))
        kept = [option for option in options if not is_scalar(option) and profilers_in(m, option)]
        unknown = Unknown(gaps(*options).union(m.loops))
        for value in reachable(kept):
            if isinstance(value, Instance) and value.cells.born > self._horizon:
                # It stands for the objects of all earlier iterations, whose counters and flags differ.
                value.cells.is_unreliable = True
        if not kept:
            escape(m, *(option for option in alternatives(before) if isinstance(option, Instance)))
            return unknown
        others = [option for option in options if option not in kept and option is not UNBOUND]
        absent = [option for option in others if is_none(option)][:1]
        absent += [UNBOUND] if UNBOUND in alternatives(after) and UNBOUND not in alternatives(before) else []
        return control.one_of([*kept, *absent, *([unknown] if not all(map(is_none, others)) else [])], unknown)
