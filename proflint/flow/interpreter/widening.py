"""Finds the values that hold at the start of any iteration of a loop.

A trial pass finds what the body changes. Each such cell is then widened to cover every iteration: a counter to a
function of the loop's index, anything else to a choice of its objects. The real pass confirms the guess.
"""

from collections.abc import Iterator

from proflint.flow.domain.conditions import Defaults, LoopId, Origin
from proflint.flow.domain.finder import reachable
from proflint.flow.domain.limits import MOST_WIDENINGS
from proflint.flow.domain.site import Site
from proflint.flow.domain.store import Address, Changes, read
from proflint.flow.domain.values import (
    UNBOUND,
    Cells,
    Container,
    DictObject,
    Instance,
    Linear,
    ListObject,
    Scope,
    Unknown,
    Value,
    alternatives,
    defaults_of,
    gaps,
    identity,
    is_none,
    is_scalar,
    taint,
)
from proflint.flow.interpreter import control
from proflint.flow.interpreter.arithmetic import as_linear, linear_sum
from proflint.flow.interpreter.escapes import escape, holds_a_profiler, profilers_in
from proflint.flow.interpreter.machine import Carried, Holder, Machine


class Widening:
    def __init__(self, m: Machine, index: LoopId, iteration: control.Action) -> None:
        self._m = m
        self._index = index
        self._iteration = iteration
        self._start: Changes = {}
        """For each cell that the loop changes, its value at the start of any iteration."""
        self._strides: dict[Address, int] = {}

    @property
    def start(self) -> Changes:
        return self._start

    def settle(self, site: Site) -> control.Outcome:
        m = self._m
        departures, records = len(m.departures), len(m.seen.records)
        key = m.frame.context, site.start
        if m.is_trial or not self._recall(m.seen.carried.get(key)):
            with m.using(is_trial=True):
                outcome = control.explore(m, self._iteration)
            is_steady = outcome.value is None or not self._widen(outcome.changes)
            m.seen.carried[key] = [] if is_steady else self._carried()
            if m.is_trial:
                # Inside another loop's trial, one pass is enough; two at each level would cost 2**depth.
                outcome.changes.update({address: self._after(address) for address in self._start})
                return outcome
        for _ in range(MOST_WIDENINGS):
            del m.departures[departures:], m.seen.records[records:]
            outcome = control.explore(m, self._from_any_iteration)
            if outcome.value is None or not self._widen(outcome.changes):
                break
            m.seen.carried[key] = self._carried()
        return outcome

    def _carried(self) -> list[Carried] | None:
        """What the next pass over an outer loop can start from, in place of a trial. Its objects will be new ones."""
        m = self._m
        if len(m.loops) < 2 or holds_a_profiler(m, *self._start.values()):
            return None
        holders = dict(_holders(m.frame.scope))
        if any(cells not in holders and cells.born > m.loops[0].began for cells, _ in self._start):
            return None
        return [
            Carried(holders.get(cells, cells), key, self._strides.get((cells, key)), start)
            for (cells, key), start in self._start.items()
        ]

    def _recall(self, carried: list[Carried] | None) -> bool:
        """Widens what an earlier pass found, if it can all be found again."""
        if not carried:
            return carried is not None
        m = self._m
        by_holder = {holder: cells for cells, holder in _holders(m.frame.scope)}
        found = {
            (cells, each.key): each
            for each in carried
            if (cells := each.holder if isinstance(each.holder, Cells) else by_holder.get(each.holder))
        }
        if len(m.loops) < 2 or len(found) < len(carried) or holds_a_profiler(m, *map(read, found)):
            return False
        for address, each in found.items():
            before = read(address)
            if each.stride and (first := as_linear(before)):
                self._count(address, first, each.stride, first.defaults | defaults_of(each.start))
            else:
                self._start[address] = self._any_of(before, each.start)
        return True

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
            if address in self._strides:
                if identity(value) == identity(self._after(address)):
                    continue
                del self._strides[address]
            elif address in self._start:
                if self._covers(self._start[address], value):
                    continue
            elif identity(value) == identity(before) or self._guess_counter(address, before, value):
                grew |= address in self._strides
                continue
            self._start[address] = self._any_of(self._start.get(address, before), value)
            # A trial runs no handler, so what one hands to unseen code was still relied on in this pass.
            grew |= before is not UNBOUND or holds_a_profiler(self._m, value) or Origin.HANDLER in taint(value)
        return grew

    def _covers(self, start: Value, value: Value) -> bool:
        is_newly_signalled = Origin.HANDLER in taint(value) and Origin.HANDLER not in taint(start)
        return not is_newly_signalled and set(profilers_in(self._m, value)) <= set(profilers_in(self._m, start))

    def _guess_counter(self, address: Address, before: Value, after: Value) -> bool:
        first, second = as_linear(before), as_linear(after)
        if first is None or second is None:
            return False
        stride = linear_sum(second, first, -1)
        if stride.terms or not stride.constant:
            return False
        self._count(address, first, stride.constant, second.defaults)
        return True

    def _count(self, address: Address, first: Linear, stride: int, defaults: Defaults) -> None:
        self._strides[address] = stride
        self._start[address] = Linear(first.constant, (*first.terms, (self._index, stride)), defaults)

    def _any_of(self, before: Value, after: Value) -> Value:
        m = self._m
        options = list(dict.fromkeys([*alternatives(before), *alternatives(after)]))
        kept = [option for option in options if not is_scalar(option) and holds_a_profiler(m, option)]
        unknown = Unknown(gaps(*options).union(m.loops, taint(before, after) & {Origin.HANDLER}))
        for value in reachable(kept):
            if isinstance(value, Instance) and value.cells.born > self._index.began:
                # It stands for the objects of all earlier iterations, whose counters and flags differ.
                value.cells.is_unreliable = True
        if not kept:
            escape(m, *(option for option in alternatives(before) if isinstance(option, Instance)))
            return unknown
        others = [option for option in options if option not in kept and option is not UNBOUND]
        absent = [option for option in others if is_none(option)][:1]
        absent += [UNBOUND] if UNBOUND in alternatives(after) and UNBOUND not in alternatives(before) else []
        return control.one_of([*kept, *absent, *([unknown] if not all(map(is_none, others)) else [])], unknown)


def _holders(scope: Scope) -> Iterator[tuple[Cells, Holder]]:
    """The variables of the functions around a loop, and the objects that those hold."""
    depth = 0
    while scope.parent is not None:
        yield scope.cells, (depth, None)
        yield from (
            (each.cells, (depth, name)) for name, each in scope.cells.values.items() if isinstance(each, Container)
        )
        scope, depth = scope.parent, depth + 1
    yield from (
        (each.cells, (depth, name))
        for name, each in scope.cells.values.items()
        if isinstance(each, (ListObject, DictObject))
    )
