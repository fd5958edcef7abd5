"""Finds the fields of result rows in what a loop over those rows has computed.

A field is an unknown value whose recipe names it. Arithmetic keeps recipes, and a branch leaves a `Choice`. So the
value of a variable after one iteration shows what was added to it, and under which tests of the row.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import NamedTuple

from proflint.flow.domain.conditions import Both, Condition, Jumped, LoopId, Not, Taint
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Choice, Const, External, Unknown, Value, taint, text
from proflint.model.fields import INCLUSIVE, OVERLAPPING, SELF_DEVICE_TIME

Overlap = frozenset[str]
"""The fields whose sum still counts something twice among the rows that a filter keeps."""
NO_OVERLAP: Overlap = frozenset()

_SAME_AMOUNT = {"elapsed_us", *(f"builtins.{name}" for name in ("float", "int", "round", "abs", "max"))}
_NAMES = frozenset({"key", "name"})
_OPERATOR_PREFIX = "aten::"
_AMONG_THE_LARGE: dict[str, Overlap] = {
    "cpu_time_total": INCLUSIVE,
    "self_cpu_time_total": INCLUSIVE,
    "device_time_total": frozenset({"cpu_time_total", "device_time_total", SELF_DEVICE_TIME}),
    SELF_DEVICE_TIME: frozenset({"device_time_total", SELF_DEVICE_TIME}),
    "cpu_memory_usage": frozenset({"cpu_time_total", "cpu_memory_usage"}),
    "device_memory_usage": frozenset({"cpu_time_total", "device_memory_usage"}),
    "count": OVERLAPPING,
}
"""What still overlaps among the rows in which a field is not zero, or is above some bound."""


class Term(NamedTuple):
    """A field that was read, as a part of some value."""

    field: str
    """By its current name."""
    site: Site
    overlaps: bool
    """Whether the rows that it is taken from hold parts of one another in this field."""


class Reading(NamedTuple):
    """The operation in the recipe of a value that is made of the fields of one loop's row."""

    terms: frozenset[Term]
    loop: LoopId | None


def is_field(value: Value) -> bool:
    return type(_recipe(value)[0]) is Reading


def filtered(terms: Iterable[Term], overlap: Overlap) -> frozenset[Term]:
    return frozenset(term if term.field in overlap else term._replace(overlaps=False) for term in terms)


def _recipe(value: object) -> tuple[Hashable, tuple[Value, ...]]:
    return (value.recipe if isinstance(value, Unknown) else None) or (None, ())


def _total_of(first: frozenset[Term], second: frozenset[Term]) -> frozenset[Term]:
    """A row's mean time, times its count, is its total time."""
    means = [mean for mean, count in ((first, second), (second, first)) if {term.field for term in count} == {"count"}]
    if not means or not all(term.field in ("cpu_time", "device_time") for term in means[0]):
        return frozenset()
    return frozenset(term._replace(field=f"{term.field}_total") for term in means[0])


class Iteration:
    """One pass of a loop over rows, which stands for all of them."""

    def __init__(self, loop: LoopId) -> None:
        self.loop = loop
        self.has_an_unseen_test = False
        """Whether one of the tests that were asked about is decided by code that was not run."""
        # Values share their parts, so that a plain walk could take exponential time.
        self.terms: Callable[[Value], frozenset[Term]] = cache(self._terms)
        self.added: Callable[[str, Value, Value], dict[Value, Overlap] | None] = cache(self._added)

    def varies(self, sources: Taint) -> bool:
        """Whether a value may differ from row to row."""
        return any(isinstance(source, LoopId) and source.began >= self.loop.began for source in sources)

    def _terms(self, value: Value) -> frozenset[Term]:
        """The fields of which `value` is the sum, in whatever unit."""
        if isinstance(value, Choice):
            then = filtered(self.terms(value.then), self.overlap_where(value.condition, True))
            return then | filtered(self.terms(value.otherwise), self.overlap_where(value.condition, False))
        operation, operands = _recipe(value)
        if isinstance(operation, Reading):
            return operation.terms if operation.loop is self.loop else frozenset()
        varying = [operand for operand in operands if self.varies(taint(operand))]
        if operation == "*" and len(varying) == 2:
            return _total_of(*map(self.terms, varying))
        is_scaled = len(varying) == 1 and (
            operation == "*" or (varying[0] is operands[0] and operation in ("/", "//")) or operation in _SAME_AMOUNT
        )
        parts = list(map(self.terms, varying)) if is_scaled or operation == "+" else []
        return frozenset[Term]().union(*parts) if all(parts) else frozenset()

    def _added(self, operation: str, start: Value, end: Value) -> dict[Value, Overlap] | None:
        """What `+` or `append` has added to `start`, and for which rows. None if `end` came about in another way."""
        if end is start:
            return {}
        if isinstance(end, Choice):
            then, otherwise = self.added(operation, start, end.then), self.added(operation, start, end.otherwise)
            if then is None or otherwise is None:
                return None
            # What was added before the branch is on both sides alike.
            found = {item: overlap for item, overlap in then.items() if otherwise.get(item) == overlap}
            for side, holds in ((then, True), (otherwise, False)):
                kept = self.overlap_where(end.condition, holds)
                found |= {item: found.get(item, NO_OVERLAP) | (overlap & kept) for item, overlap in side.items()}
            return found
        name, operands = _recipe(end)
        for carried, item in (operands, operands[::-1]) if name == operation else ():
            if (earlier := self.added(operation, start, carried)) is not None:
                return earlier | {item: OVERLAPPING}
        return None

    def overlap_where(self, condition: Condition, holds: bool) -> Overlap:
        """What still overlaps among the rows for which a test gives this answer. An unknown test may pick any rows."""
        if not self.varies(condition.taint):
            return OVERLAPPING
        if isinstance(condition, Not):
            return self.overlap_where(condition.inner, not holds)
        if isinstance(condition, Both):
            left, right = self.overlap_where(condition.left, holds), self.overlap_where(condition.right, holds)
            # With an unknown switch on one side, it may be the other side alone that decides.
            is_either = not holds and self.varies(condition.left.taint) and self.varies(condition.right.taint)
            return left | right if is_either else left & right
        if isinstance(condition.key, Jumped):
            return self.overlap_where(condition.key.guard, holds)
        return self._overlap_of_test(condition.key, holds) if isinstance(condition.key, Value) else NO_OVERLAP

    def _overlap_of_test(self, test: Value, holds: bool) -> Overlap:
        operation, operands = _recipe(test)
        self.has_an_unseen_test |= operation is None
        if operation == "hasattr":
            return OVERLAPPING
        if isinstance(operation, Reading):
            field = self._field(test)
            is_marked = field in ("is_user_annotation", "is_async", "is_remote")
            return _AMONG_THE_LARGE.get(field, NO_OVERLAP) if holds else OVERLAPPING if is_marked else NO_OVERLAP
        if len(operands) != 2 or self.varies(taint(operands[0])) == self.varies(taint(operands[1])):
            return NO_OVERLAP
        is_first = self.varies(taint(operands[0]))
        field, other = self._field(operands[not is_first]), operands[is_first]
        if field in _NAMES:
            return _overlap_by_name(operation, text(other), holds)
        if field == "device_type" and operation == "==" and isinstance(other, External):
            return INCLUSIVE if other.name.endswith(".CPU") == holds else NO_OVERLAP
        is_not_zero = operation == "==" and not holds and isinstance(other, Const) and not other.value
        is_large = operation == ">=" and is_first == holds
        return _AMONG_THE_LARGE.get(field, NO_OVERLAP) if is_not_zero or is_large else NO_OVERLAP

    def _field(self, value: Value) -> str:
        fields = {term.field for term in self.terms(value)}
        return fields.pop() if len(fields) == 1 else ""


def _overlap_by_name(operation: Hashable, name: str | None, holds: bool) -> Overlap:
    """Operators nest among themselves, so they overlap if all are kept. Kernels have other names."""
    if name is None or operation not in ("==", "in", "startswith"):
        return NO_OVERLAP
    is_of_all_operators = _OPERATOR_PREFIX.startswith(name)
    if holds:
        return INCLUSIVE if is_of_all_operators and operation != "==" else NO_OVERLAP
    if name in _OPERATOR_PREFIX or _OPERATOR_PREFIX in name:
        return NO_OVERLAP
    return OVERLAPPING if operation == "==" else INCLUSIVE
