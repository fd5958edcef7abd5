"""Finds the step budgets of nested loops: a counter that goes up with each batch, and ends training at a limit.

Widening loses such a counter, since its value in one epoch depends on where the epoch before was cut short.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from proflint.flow.domain.values import defaults_of, integer
from proflint.flow.interpreter import expressions
from proflint.flow.interpreter.machine import Machine
from proflint.flow.timeline.events import Budget
from proflint.syntax import ir

_EXCESS = {">=": 0, "==": 0, ">": 1}
"""How far past the limit the counter is when a test first holds."""
_OPPOSITE = {"<": ">=", "<=": ">", "!=": "=="}


class _Limit(NamedTuple):
    statement: ir.Stmt
    counter: str
    operator: str
    value: ir.Expr


class _Shape(NamedTuple):
    loop: ir.Stmt
    increment: ir.AugmentedAssign
    limit: _Limit


def note(m: Machine, outermost: ir.For | ir.While) -> None:
    """To be called as a loop begins."""
    for loop, increment, limit in _shapes(outermost) if m.tracks_objects else ():
        start, end = (expressions.evaluate(m, each) for each in (increment.target, limit.value))
        first, last = integer(start), integer(end)
        m.need(start, end)
        if first is not None and last is not None and first < last:
            rounds = last + _EXCESS[limit.operator] - first - (increment.start < limit.statement.start)
            m.budgets[loop] = Budget(rounds, limit.statement, increment, outermost, defaults_of(start, end))
        elif loop in m.budgets and m.budgets[loop].outermost is outermost:
            del m.budgets[loop]


@lru_cache(maxsize=1024)
def _shapes(outermost: ir.For | ir.While) -> list[_Shape]:
    statements = [each for each in ir.within(outermost) if isinstance(each, ir.Stmt)]
    assigned = [ir.dotted(node) for each in statements for target in _targets(each) for node in _parts(target)]
    limits = [limit for each in statements for limit in _limits(each) if ir.dotted(limit.value) not in assigned]
    found = []
    for increment in statements:
        if not isinstance(increment, ir.AugmentedAssign) or not _adds_one(increment):
            continue
        counter, loop = ir.dotted(increment.target), _loop_of(increment)
        if loop is None or loop is outermost or assigned.count(counter) != 1 or _may_continue(loop):
            continue
        own = [each for each in limits if each.counter == counter]
        for limit in own:
            is_passed = limit.statement.parent is loop or limit.statement in increment.siblings
            if is_passed and _ends_all(limit, own, outermost):
                found.append(_Shape(loop, increment, limit))
    return found


def _targets(statement: ir.Stmt) -> list[ir.Expr]:
    if isinstance(statement, ir.Assign):
        return statement.targets
    return [statement.target] if isinstance(statement, ir.AugmentedAssign | ir.For) else []


def _parts(target: ir.Expr) -> list[ir.Expr]:
    parts = [part for each in target.items for part in _parts(each)] if isinstance(target, ir.Display) else [target]
    return [each for each in parts if ir.dotted(each)]


def _adds_one(statement: ir.AugmentedAssign) -> bool:
    return statement.operator == "+" and isinstance(statement.value, ir.Constant) and statement.value.value == 1


def _loop_of(statement: ir.Stmt) -> ir.Stmt | None:
    return next((each for each in ir.enclosing(statement.parent) if isinstance(each, ir.For | ir.While)), None)


def _may_continue(loop: ir.Stmt) -> bool:
    return any(isinstance(each, ir.Leave) and each.kind == "continue" for each in ir.within(loop))


def _limits(statement: ir.Stmt) -> Iterator[_Limit]:
    """The test by which a `while` ends, or by which an `if` leaves a loop."""
    if not (isinstance(statement, ir.While) or (isinstance(statement, ir.If) and _way_out(statement))):
        return
    if isinstance(test := statement.test, ir.Compare) and len(test.comparisons) == 1:
        symbol, value = test.comparisons[0]
        symbol = _OPPOSITE.get(symbol, "") if isinstance(statement, ir.While) else symbol
        if symbol in _EXCESS and (isinstance(value, ir.Constant) or ir.dotted(value)):
            yield _Limit(statement, ir.dotted(test.left), symbol, value)


def _way_out(statement: ir.Stmt) -> str:
    last = statement.body[-1] if isinstance(statement, ir.If) and statement.body else None
    if isinstance(last, ir.Evaluate) and isinstance(last.value, ir.Call) and last.value.name in ("exit", "quit"):
        return "exit"
    return last.kind if isinstance(last, ir.Leave) and last.kind in ("break", "return") else ""


def _ends_all(limit: _Limit, others: list[_Limit], outermost: ir.Stmt) -> bool:
    """A `break` leaves one loop, so the loop around it needs the same test."""
    if _way_out(limit.statement) != "break":
        return bool(_way_out(limit.statement))
    inner = _loop_of(limit.statement)
    return (
        inner is not None
        and _loop_of(inner) is outermost
        and any(
            outermost in (each.statement, each.statement.parent)
            and _EXCESS[each.operator] <= _EXCESS[limit.operator]
            and _spelling(each.value) == _spelling(limit.value)
            for each in others
        )
    )


def _spelling(value: ir.Expr) -> object:
    return value.value if isinstance(value, ir.Constant) else ir.dotted(value)
