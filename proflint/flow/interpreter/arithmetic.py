"""Operators, comparisons and truth on abstract values. Folding is bounded, so no constant costs time or memory."""

import operator
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from proflint.flow.domain.conditions import Atom, Guard, IndexTest, LoopId, Origin, both, either, implied, negate
from proflint.flow.domain.limits import LARGEST_NUMBER, LONGEST_TEXT
from proflint.flow.domain.settings import decides, is_certain
from proflint.flow.domain.values import (
    NONE,
    UNBOUND,
    Bounded,
    Choice,
    Class,
    Const,
    DictObject,
    External,
    Function,
    Instance,
    Items,
    Linear,
    ListObject,
    Method,
    Partial,
    Truth,
    Unknown,
    Unloaded,
    Value,
    alternatives,
    defaults_of,
    from_count,
    gaps,
    integer,
    is_none,
    is_scalar,
    length_of,
    prefix_of,
    taint,
    text,
    with_gaps,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter.control import choose
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.timeline.tracked import LightningProfiler, Plan

_DECIDED = {True: Const(True), False: Const(False)}
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "%": operator.mod, "**": operator.pow, "<<": operator.lshift, ">>": operator.rshift,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
}  # fmt: skip
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {"==": operator.eq, ">=": operator.ge, "is": operator.is_}


def as_linear(value: Value) -> Linear | None:
    if type(value) is Const and type(value.value) is int:
        return Linear(value.value, (), value.defaults)
    return value if type(value) is Linear and value.modulus is None else None


def from_linear(value: Linear) -> Value:
    return value if value.terms else Const(value.constant, value.defaults)


def linear_sum(left: Linear, right: Linear, factor: int = 1) -> Linear:
    """`left + factor * right`."""
    terms = dict(left.terms)
    for loop, coefficient in right.terms:
        terms[loop] = terms.get(loop, 0) + factor * coefficient
    kept = tuple(term for term in terms.items() if term[1])
    return Linear(left.constant + factor * right.constant, kept, left.defaults | right.defaults)


def binary(m: Machine, symbol: str, left: Value, right: Value) -> Value:
    if isinstance(left, Choice) and isinstance(right, (Const, Modelled)):
        return choose(m, left.condition, binary(m, symbol, left.then, right), binary(m, symbol, left.otherwise, right))
    if isinstance(right, Choice) and isinstance(left, (Const, Modelled)):
        return choose(m, right.condition, binary(m, symbol, left, right.then), binary(m, symbol, left, right.otherwise))
    for operand in (left, right):
        if isinstance(operand, Modelled) and (modelled := operand.operate(m, symbol, left, right)):
            return modelled
    if symbol == "+" and (text(left) is not None or text(right) is not None):
        return join_texts(m, [left, right])
    result = _fold(symbol, left, right) or _linear(symbol, left, right) or _bounded(symbol, left, right)
    if result is not None:
        return with_gaps(result, gaps(left, right)) if isinstance(result, Bounded) else result
    escape(m, *(value for value in (left, right) if not is_scalar(value)))
    unknown = m.derived(symbol, left, right)
    unknown.is_number = _is_number(left) and _is_number(right)
    if symbol == "%" and (template := text(left)) is not None:
        unknown.prefix = template.partition("%")[0]
        return unknown
    work = WorkKind.LIGHT if unknown.is_number else WorkKind.LIGHT | WorkKind.ARITHMETIC
    m.work(WorkKind.CALL if symbol == "@" else work)
    return unknown


def _is_number(value: Value) -> bool:
    return isinstance(value, (Const, Linear, Bounded)) or (isinstance(value, Unknown) and value.is_number)


def _fold(symbol: str, left: Value, right: Value) -> Value | None:
    if not isinstance(left, Const) or not isinstance(right, Const) or symbol not in _OPERATIONS:
        return None
    if not isinstance(left.value, (int, float)) or not isinstance(right.value, (int, float)):
        return None
    if symbol in ("**", "<<") and abs(right.value) > 100:
        return None
    try:
        result = _OPERATIONS[symbol](left.value, right.value)
    except (ArithmeticError, TypeError, ValueError):
        return None
    is_small = isinstance(result, (int, float)) and abs(result) <= LARGEST_NUMBER
    return Const(result, left.defaults | right.defaults) if is_small else None


def _linear(symbol: str, left: Value, right: Value) -> Value | None:
    first, second = as_linear(left), as_linear(right)
    if first is None or second is None or not (first.terms or second.terms):
        return None
    if symbol in ("+", "-"):
        return from_linear(linear_sum(first, second, 1 if symbol == "+" else -1))
    if symbol == "*" and not (first.terms and second.terms):
        varying, fixed = (first, second) if first.terms else (second, first)
        if all(abs(factor) <= LARGEST_NUMBER for _, factor in varying.terms):
            return from_linear(linear_sum(Linear(0, (), fixed.defaults), varying, fixed.constant))
    if symbol == "%" and not second.terms and second.constant > 0:
        return Linear(first.constant, first.terms, first.defaults | second.defaults, second.constant)
    return None


def _bounded(symbol: str, left: Value, right: Value) -> Value | None:
    number = integer(right)
    if not isinstance(left, Bounded) or number is None or not 0 < number <= LARGEST_NUMBER:
        return None
    if symbol == "//":
        return from_count(left.count.divided(number, round_up=False), defaults_of(left, right))
    if symbol in ("+", "-"):
        return from_count(left.count.shifted(number if symbol == "+" else -number), defaults_of(left, right))
    return None


def join_texts(m: Machine, parts: list[Value]) -> Value:
    parts = [part.as_text() for part in parts]
    if all(isinstance(part, Const) and is_certain(part.defaults) for part in parts):
        joined = "".join(str(part.value) for part in parts if isinstance(part, Const))
        if len(joined) <= LONGEST_TEXT:
            return Const(joined, defaults_of(*parts))
    # How an object prints can change from one moment to the next.
    result = m.derived("text", *parts) if all(map(_prints_alike, parts)) else m.fresh(*parts)
    known = list(takewhile(lambda part: text(part) is not None, parts))
    result.prefix = "".join(map(prefix_of, parts[: len(known) + 1]))[:LONGEST_TEXT]
    return result


def _prints_alike(value: Value) -> bool:
    return all(is_scalar(option) for option in alternatives(value))


def truth(m: Machine, value: Value) -> Guard:
    if type(value) is Unknown:
        return Atom(value, value.taint)
    if isinstance(value, Truth):
        return value.condition
    if isinstance(value, Choice):
        return _select(value.condition, truth(m, value.then), truth(m, value.otherwise))
    if isinstance(value, Const):
        if not decides(value.defaults):
            return Atom(m.derived("truth", value), usual=bool(value.value), defaults=value.defaults)
        holds = bool(value.value)
        return _flipped(m, truth(m, m.as_switch(value)), holds) if _may_be_a_switch(m, value) else holds
    if isinstance(value, Linear):
        return negate(IndexTest(value.constant, value.terms, True, value.modulus, value.defaults))
    if isinstance(value, Items):
        return bool(value.items)
    if isinstance(value, ListObject):
        return truth(m, length_of(value))
    if isinstance(value, (LightningProfiler, Plan, Function, Class, Partial, Modelled)):
        return m.fresh_condition() if isinstance(value, Modelled) and value.series() else True
    if isinstance(value, Instance) and value.cls is not None:
        sized = any({"__len__", "__bool__"} & ancestor.code.body.bound for ancestor in value.cls.visible_lineage())
        return m.fresh_condition() if sized else True
    if isinstance(value, (Unknown, External, Unloaded)):
        return Atom(value.name if isinstance(value, External) else value, taint(value))
    return Atom(object(), gaps(value).union(m.loops))


def _select(condition: Guard, then: Guard, otherwise: Guard) -> Guard:
    if isinstance(then, bool) and isinstance(otherwise, bool):
        return then if then == otherwise else condition if then else negate(condition)
    if isinstance(then, bool):
        return either(condition, otherwise) if then else both(negate(condition), otherwise)
    if isinstance(otherwise, bool):
        return either(negate(condition), then) if otherwise else both(condition, then)
    return either(both(condition, then), both(negate(condition), otherwise))


def from_truth(guard: Guard) -> Value:
    return _DECIDED[guard] if isinstance(guard, bool) else Truth(guard)


def compare(m: Machine, symbol: str, left: Value, right: Value) -> Guard:
    match symbol:
        case "!=" | "is not" | "not in":
            return negate(compare(m, {"!=": "==", "is not": "is", "not in": "in"}[symbol], left, right))
        case "<":
            return negate(compare(m, ">=", left, right))
        case ">":
            return negate(compare(m, ">=", right, left))
        case "<=":
            return compare(m, ">=", right, left)
    if isinstance(left, Choice) and not isinstance(right, Choice):
        return _select(left.condition, compare(m, symbol, left.then, right), compare(m, symbol, left.otherwise, right))
    if isinstance(right, Choice) and not isinstance(left, Choice):
        return _select(right.condition, compare(m, symbol, left, right.then), compare(m, symbol, left, right.otherwise))
    if (is_first_rank := _tests_for_first_rank(m, symbol, left, right)) is not None:
        return is_first_rank
    if symbol == "in" and isinstance(right, Modelled) and (holds := right.operate(m, symbol, left, right)):
        return truth(m, holds)
    if symbol != "in":
        answer = _compare_constants(m, symbol, left, right) if isinstance(left, Const) else None
        if answer is None:
            answer = _compare_indexes(symbol, left, right)
        if answer is None and is_none(right) and symbol != ">=" and _is_surely_something(left):
            answer = False
        if answer is not None:
            return answer
    elif isinstance(right, DictObject) and not right.cells.exposed and text(left) is not None:
        if UNBOUND not in alternatives(right.cells.values.get(text(left), UNBOUND)):
            return True
    elif isinstance(right, Items) and (len(right.items) <= 4 or (m.launch and isinstance(left, Const))):
        found: Guard = False
        for item in right.items:
            found = either(found, compare(m, "==", left, item))
        return found
    elif isinstance(right, ListObject) and is_scalar(left) and not (right.cells.exposed or right.cells.is_unreliable):
        return truth(m, m.derived("in", left, right, *right.cells.values.values(), origin=Origin.MEMBERSHIP))
    if not all(is_scalar(option) for value in (left, right) for option in alternatives(value)):
        return Atom(object(), taint(m.fresh(left, right)))
    if symbol in ("==", "is") and isinstance(left, Const):
        left, right = right, left
    origin = Origin.MEMBERSHIP if symbol == "in" else Origin.COMPARISON
    result = m.derived("==" if symbol == "is" else symbol, left, right, origin=origin)
    return Atom(result, result.taint, settles_on=_settles_on(left, right) if symbol == ">=" else None)


def _settles_on(left: Value, right: Value) -> bool | None:
    """The answer that `left >= right` keeps once it has given it, if one side only rises and the other stays."""
    for answer, rising, fixed in ((True, left, right), (False, right, left)):
        line, stays = as_linear(rising), not any(isinstance(source, LoopId) for source in taint(fixed))
        if line and line.terms and all(factor > 0 for _, factor in line.terms) and stays:
            return answer
    return None


def _tests_for_first_rank(m: Machine, symbol: str, left: Value, right: Value) -> Guard | None:
    """`rank == 0`, `rank <= 0`, `rank < 1` and `not rank` are one guard."""
    rank, number = (left, integer(right)) if isinstance(left, Unknown) else (right, integer(left))
    if not isinstance(rank, Unknown) or Origin.RANK not in rank.taint or defaults_of(left, right):
        return None
    if number == 0 and (symbol == "==" or (symbol == ">=" and rank is right)):
        return negate(truth(m, rank))
    return truth(m, rank) if number == 1 and symbol == ">=" and rank is left else None


def _is_surely_something(value: Value) -> bool:
    if isinstance(value, Unknown) and value.is_new:
        return True
    return value is not UNBOUND and not isinstance(value, (Unknown, External, Unloaded, Method, Const, Choice))


def _compare_constants(m: Machine, symbol: str, left: Const, right: Value) -> Guard | None:
    if not isinstance(right, Const):
        return None
    try:
        answer = _COMPARISONS["==" if symbol == "is" and left.value is not None else symbol](left.value, right.value)
    except TypeError:
        return None
    if symbol == "is" and type(left.value) is not type(right.value):
        answer = False
    if not decides(defaults := left.defaults | right.defaults):
        return Atom(m.derived(symbol, left, right), usual=answer, defaults=defaults)
    return _flipped(m, compare(m, symbol, m.as_switch(left), right), answer) if _may_be_a_switch(m, left) else answer


def _flipped(m: Machine, test: Guard, as_written: bool) -> Guard:
    """Notes which side of a test is taken only if the user edits the constant."""
    if not isinstance(test, bool):
        m.seen.flips.update(implied(test, not as_written))
    return test


def _may_be_a_switch(m: Machine, value: Const) -> bool:
    """Only what the user wrote can be edited to turn profiling on; a result of the analysis cannot."""
    return m.ignores_switches and value is not NONE and value not in _DECIDED.values()


def _compare_indexes(symbol: str, left: Value, right: Value) -> Guard | None:
    first, second = as_linear(left), as_linear(right)
    if isinstance(left, Linear) and left.modulus and symbol == "==" and second and not second.terms:
        if not 0 <= second.constant < left.modulus:
            return False
        return IndexTest(left.constant - second.constant, left.terms, True, left.modulus, defaults_of(left, right))
    if first is None or second is None or symbol == "is":
        return None
    difference = linear_sum(first, second, -1)
    if not difference.terms:
        return _COMPARISONS[symbol](difference.constant, 0)
    bound = (second if first.terms else first).constant
    return IndexTest(difference.constant, difference.terms, symbol == "==", None, difference.defaults, bound)
