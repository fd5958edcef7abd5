"""Finds the step budgets of nested loops: a counter that moves with each batch, and ends training at a limit.

Widening loses such a counter, since its value in one epoch depends on where the epoch before was cut short.
"""

from collections.abc import Iterator, Set
from typing import NamedTuple

from msgspec.structs import replace

from proflint.flow.domain.conditions import Atom, Defaults, decide, leaves
from proflint.flow.domain.values import defaults_of, integer
from proflint.flow.interpreter import expressions
from proflint.flow.interpreter.machine import Machine
from proflint.flow.timeline.events import Budget
from proflint.source.memory import remembered
from proflint.syntax import ir

_EXCESS = {">=": 0, "==": 0, ">": 1}
"""How far past the limit a rising counter is when a test first holds."""
_OPPOSITE = {"<": ">=", "<=": ">", "!=": "==", ">": "<=", ">=": "<"}
_MIRRORED = {"<": ">", "<=": ">=", "==": "==", ">": "<", ">=": "<="}
_EXITS = ("exit", "quit", "sys.exit", "os._exit")


class _Counter(NamedTuple):
    increment: ir.Stmt
    variable: ir.Expr
    stride: int


class _Limit(NamedTuple):
    statement: ir.Stmt
    excess: int
    value: ir.Expr
    switches: tuple[ir.Expr, ...]
    """What else must hold, as in `limit > 0 and step >= limit`."""


class _Shape(NamedTuple):
    loop: ir.Stmt
    counter: _Counter
    limit: _Limit
    ends_all: bool


def note(m: Machine, outermost: ir.For | ir.While) -> None:
    """To be called as a loop begins."""
    for loop, counter, limit, ends_all in _shapes(outermost) if m.tracks_objects else ():
        if loop is outermost and not _outlives_the_call(m, counter):
            continue
        start, end = (expressions.evaluate(m, each) for each in (counter.variable, limit.value))
        first, last = integer(start), integer(end)
        m.need(start, end)
        distance = 0 if first is None or last is None else (last - first) * counter.stride
        known = m.budgets.get(loop)
        if loop is outermost and known and first is None and last is not None and known.context == m.frame.context:
            # The trial pass over a caller's loop saw where the counter begins, and nothing else has changed it.
            m.budgets[loop] = replace(known, outermost=None)
        elif distance > 0 and (defaults := _switched_on(m, limit)) is not None:
            rounds = distance + limit.excess - (counter.increment.start < limit.statement.start)
            names = frozenset(map(ir.last_name, (counter.variable, limit.value)))
            defaults |= defaults_of(start, end)
            m.budgets[loop] = Budget(
                rounds, limit.statement, counter.increment, outermost, defaults, ends_all, names, m.frame.context
            )
        elif known and known.outermost in (None, outermost):
            del m.budgets[loop]


def _outlives_the_call(m: Machine, counter: _Counter) -> bool:
    variable, scope = counter.variable, m.frame.scope
    is_shared = not isinstance(variable, ir.Name) or scope.owner_of(variable.id) is not scope
    return is_shared and bool(m.loops) and m.frame.statement is not None and not _loop_of(m.frame.statement)


def assigned(m: Machine, names: Set[str]) -> None:
    """A budget no longer holds if code that its loops call changes the counter or the limit."""
    for loop, budget in list(m.budgets.items()):
        if budget.names & names and m.frame.statement is not budget.increment:
            del m.budgets[loop]


def _switched_on(m: Machine, limit: _Limit) -> Defaults | None:
    """The defaults by which the limit's switches are on, or None if they may be off."""
    guards = [expressions.test(m, switch) for switch in limit.switches]
    if not all(decide(guard, lambda leaf: leaf.usual if isinstance(leaf, Atom) else None) is True for guard in guards):
        return None
    return frozenset().union(*(leaf.defaults for guard in guards for leaf in leaves(guard)))


@remembered
def _shapes(outermost: ir.For | ir.While) -> list[_Shape]:
    statements = [node for node in ir.within(outermost) if isinstance(node, ir.Stmt)]
    changed = [ir.dotted(node) for statement in statements for target in _targets(statement) for node in _parts(target)]
    found = []
    for counter in filter(None, map(_counter, statements)):
        increment, loop = counter.increment, _loop_of(counter.increment)
        if loop is None or changed.count(ir.dotted(counter.variable)) != 1:
            continue
        limits = [
            limit for statement in statements for limit in _limits(statement, counter) if _is_fixed(limit, changed)
        ]
        for limit in limits:
            is_passed = limit.statement.parent is loop or limit.statement in increment.siblings
            if is_passed and isinstance(limit.statement, ir.If) and not _may_skip(loop, limit.statement, increment):
                is_alone = loop is outermost
                ends_all = _way_out(limit.statement) == "exit" or (
                    not is_alone and _ends_all(limit, limits, outermost, changed)
                )
                if ends_all or limit.statement.start < increment.start:
                    found.append(_Shape(loop, counter, limit, ends_all))
    return found


def _targets(statement: ir.Stmt) -> list[ir.Expr]:
    if isinstance(statement, ir.Assign):
        return statement.targets
    return [statement.target] if isinstance(statement, (ir.AugmentedAssign, ir.For)) else []


def _parts(target: ir.Expr) -> list[ir.Expr]:
    parts = [part for item in target.items for part in _parts(item)] if isinstance(target, ir.Display) else [target]
    return [part for part in parts if ir.dotted(part)]


def _counter(statement: ir.Stmt) -> _Counter | None:
    match statement:
        case ir.AugmentedAssign(target=variable, operator="+" | "-" as symbol, value=ir.Constant(value=1)):
            pass
        case ir.Assign(
            targets=[variable], value=ir.Binary(operator="+" | "-" as symbol, left=old, right=ir.Constant(value=1))
        ) if ir.dotted(old) == ir.dotted(variable):
            pass
        case _:
            return None
    return _Counter(statement, variable, 1 if symbol == "+" else -1) if ir.dotted(variable) else None


def _loop_of(statement: ir.Stmt) -> ir.Stmt | None:
    return next((outer for outer in ir.enclosing(statement.parent) if isinstance(outer, (ir.For, ir.While))), None)


def _is_leave(statement: ir.Part, kind: str) -> bool:
    return isinstance(statement, ir.Leave) and statement.kind == kind


def _may_skip(loop: ir.Stmt, *statements: ir.Stmt) -> bool:
    """Whether a `continue` comes before one of them."""
    last = max(statement.start for statement in statements)
    return any(
        _is_leave(node, "continue") and node.start < last for node in ir.within(loop) if isinstance(node, ir.Stmt)
    )


def _operands(test: ir.Expr, operator: str) -> list[ir.Expr]:
    if isinstance(test, ir.Logical) and test.operator == operator:
        return [*_operands(test.left, operator), *_operands(test.right, operator)]
    return [test]


def _limits(statement: ir.Stmt, counter: _Counter) -> Iterator[_Limit]:
    """The tests of the counter by which a `while` ends, or by which an `if` leaves a loop."""
    if isinstance(statement, ir.While):
        ways = [[operand] for operand in _operands(statement.test, "and")]
    elif isinstance(statement, ir.If) and _way_out(statement):
        ways = [_operands(operand, "and") for operand in _operands(statement.test, "or")]
    else:
        return
    for tests in ways:
        for test in (each for each in tests if isinstance(each, ir.Compare) and len(each.comparisons) == 1):
            left, (symbol, right) = test.left, test.comparisons[0]
            symbol = _OPPOSITE.get(symbol, "") if isinstance(statement, ir.While) else symbol
            if ir.dotted(right) == ir.dotted(counter.variable):
                left, symbol, right = right, _MIRRORED.get(symbol, ""), left
            symbol = symbol if counter.stride > 0 else _MIRRORED.get(symbol, "")
            if ir.dotted(left) == ir.dotted(counter.variable) and symbol in _EXCESS:
                yield _Limit(statement, _EXCESS[symbol], right, tuple(each for each in tests if each is not test))


def _is_fixed(limit: _Limit, changed: list[str]) -> bool:
    plain = ir.Constant | ir.Name | ir.Attribute | ir.Compare | ir.Binary | ir.Unary
    return all(
        isinstance(node, plain) and ir.dotted(node) not in changed for node in ir.within(limit.value, *limit.switches)
    )


def _way_out(statement: ir.Stmt) -> str:
    last = statement.body[-1] if isinstance(statement, ir.If) and statement.body else None
    if isinstance(last, ir.Evaluate) and isinstance(last.value, ir.Call) and ir.dotted(last.value.callee) in _EXITS:
        return "exit"
    return last.kind if isinstance(last, ir.Leave) and last.kind != "continue" else ""


def _ends_all(limit: _Limit, others: list[_Limit], outermost: ir.Stmt, changed: list[str]) -> bool:
    """A `break` leaves one loop, so the loop around it needs the same test, a flag, or the inner loop's `else`."""
    if _way_out(limit.statement) != "break":
        around = (outer for outer in ir.enclosing(limit.statement) if outer.start > outermost.start)
        return _way_out(limit.statement) == "return" or not any(isinstance(each, ir.Try) for each in around)
    inner = _loop_of(limit.statement)
    if not isinstance(inner, (ir.For, ir.While)) or _loop_of(inner) is not outermost:
        return False
    if inner.parent is outermost and inner.otherwise and _is_leave(inner.otherwise[-1], "continue"):
        return _is_leave(inner.siblings[-1], "break")
    return _sets_a_flag(limit, outermost, changed) or any(
        outermost in (other.statement, other.statement.parent)
        and other.excess <= limit.excess
        and _spelling(other) in (_spelling(limit), _spelling(limit._replace(switches=())))
        for other in others
    )


def _sets_a_flag(limit: _Limit, outermost: ir.Stmt, changed: list[str]) -> bool:
    """One by which the outer loop ends."""
    assert isinstance(limit.statement, ir.If) and isinstance(outermost, (ir.For, ir.While))
    flags = {
        (ir.dotted(node.targets[0]), node.value.value)
        for node in limit.statement.body
        if isinstance(node, ir.Assign) and isinstance(node.value, ir.Constant)
    }
    endings = [(node.test, True) for node in outermost.body if isinstance(node, ir.If) and _way_out(node)]
    endings += [(outermost.test, False)] if isinstance(outermost, ir.While) else []
    for test, holds in endings:
        flag = test.operand if isinstance(test, ir.Unary) and test.operator == "not" else test
        if (ir.dotted(flag), holds == (flag is test)) in flags and changed.count(ir.dotted(flag)) == 1:
            return True
    return False


def _spelling(limit: _Limit) -> list[object]:
    nodes = ir.within(limit.value, *limit.switches)
    return [
        node.value if isinstance(node, ir.Constant) else ir.dotted(node) or getattr(node, "operator", "")
        for node in nodes
    ]
