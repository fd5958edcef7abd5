"""What `events()` and `key_averages()` return: rows, the lists that a program makes of them, and their sums."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from proflint.flow.domain.conditions import NO_TAINT, LoopId, Origin, Taint
from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.store import Changes, read
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Choice,
    DictObject,
    Items,
    Linear,
    Series,
    Unknown,
    Value,
    is_none,
    taint,
    text,
)
from proflint.flow.interpreter import calls, loops
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.torch.terms import NO_OVERLAP, Iteration, Overlap, Reading, Term, filtered
from proflint.flow.timeline.events import Sum
from proflint.flow.timeline.tracked import Grouping, Profiler, Results
from proflint.model import fields, signatures
from proflint.model.count import ANY

_MEMBERS = {"EventList": signatures.EVENT_LIST_MEMBERS, "list": signatures.LIST_MEMBERS}
_GIVING_RESULTS = words("events function_events key_averages total_average")


def results_of(profiler: Profiler, name: str, arguments: Arguments) -> Value | None:
    """What a profiler's method or attribute of this name gives, if that is rows."""
    if name == "total_average":
        return _Total(profiler, "averages", is_row=True)
    if name == "key_averages":
        return Rows(profiler, "averages", grouping=Grouping(arguments))
    return Rows(profiler, "events") if name in _GIVING_RESULTS else None


class Recorder(Modelled):
    """The autograd profiler that a `torch.profiler.profile` keeps as its attribute `profiler`."""

    profiler: Profiler

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        if name == "function_events":
            return results_of(self.profiler, name, Arguments(site))
        return None if name in _GIVING_RESULTS else m.fresh()

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        return results_of(self.profiler, name, arguments)


class _Result(Results, Modelled):
    def printed(self, m: Machine, site: Site) -> None:
        self.show()

    def expose(self) -> None:
        self.show()

    def show(self) -> None:
        if self.grouping:
            self.grouping.is_shown = True


class _Row(_Result):
    loop: LoopId | None = None
    """The loop that takes each row in turn."""
    overlap: Overlap = NO_OVERLAP
    stands_for_many = True

    def depends_on(self) -> Taint:
        return frozenset({self.loop}) if self.loop else NO_TAINT

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        m.use("row", Arguments(site), self, name)
        field, value = fields.current_name(name, self.kind), m.fresh()
        value.recipe = (
            Reading(frozenset({Term(field, site, not self.overlap.isdisjoint((field, f"{field}_total")))}), self.loop),
            (),
        )
        return value

    def assign(self, m: Machine, name: str, value: Value) -> bool:
        self.profiler.added_to_rows.add(name)
        return False


class _Total(_Row):
    """Torch has summed each of its fields over all rows."""

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        m.record(Sum(self, fields.current_name(name, self.kind), site, site, overlaps=True, is_by_torch=True))
        return super().attribute(m, name, site)


class _Entries(Modelled):
    """A dictionary that the program has made of one row."""

    values: Mapping[str, Value]
    source: Rows

    def item(self, m: Machine, index: Value | None) -> Value | None:
        return self.values.get(text(index) or "")

    def expose(self) -> None:
        self.source.expose()


class Rows(_Result):
    """A collection with an element for each row, or for some of the rows."""

    container: Literal["EventList", "list", "iterator", "array", "dict"] = "EventList"
    overlap: Overlap = fields.OVERLAPPING
    made: tuple[Value, Iteration] | None = None
    """What a loop has made of its row, which stands for all the elements. Without it they are the rows themselves."""
    is_picked_unseen: bool = False
    """Whether a slice or unseen code has chosen the rows, so that they may overlap although `overlap` is empty."""

    def series(self) -> Series:
        return Series(ANY) if self.container == "dict" else Series(ANY, element=self._element, owner=self)

    def _element(self, index: Value) -> Value:
        loop = index.terms[-1][0] if isinstance(index, Linear) else None
        row = _Row(self.profiler, self.kind, True, self.grouping, loop, self.overlap)
        return self._made_of(row, *self.made, taint(index)) if self.made else row

    def _made_of(self, row: _Row, value: Value, iteration: Iteration, sources: Taint) -> Value:
        """What the loop that made `value` would make of another row."""
        if isinstance(value, _Row) and value.loop is iteration.loop:
            return row
        if isinstance(value, Items):
            return Items(tuple(self._made_of(row, item, iteration, sources) for item in value.items))
        if entries := _entries(value):
            return _Entries({key: self._made_of(row, item, iteration, sources) for key, item in entries.items()}, self)
        if terms := filtered(iteration.terms(value), self.overlap):
            return Unknown(sources, recipe=(Reading(terms, row.loop), ()))
        return Unknown(sources | {Origin.UNSEEN})

    def item(self, m: Machine, index: Value | None) -> Value | None:
        if self.container in ("array", "dict"):
            return m.fresh()
        self.show()  # Which rows these are depends on the grouping.
        if index is not None:
            return self._element(m.fresh())
        return replace(self, container="list", overlap=NO_OVERLAP, is_picked_unseen=self._may_overlap())

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        if self.container not in _MEMBERS or name.startswith("_") or name in _MEMBERS[self.container]:
            return None
        m.use("member", Arguments(site), self, f"{self.container}.{name}")
        return Unknown()

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if self.container == "dict":
            return self._view(name)
        if name == "table":
            self.show()
            m.use("table", arguments, self)
        elif f"EventList.{name}" in signatures.CALLS:
            arguments.callee = f"EventList.{name}"
            m.use("call", arguments, self, arguments.callee)
        elif name == "sum":
            self.add_up(m, arguments.site)
        elif name == "sort":
            self.apply_key(m, arguments)
        elif name == "copy":
            return self.as_list()
        elif name != "reverse":
            self.expose()
        return results_of(self.profiler, name, arguments) or m.fresh()

    def _view(self, name: str) -> Value | None:
        if self.made is None or not isinstance(pair := self.made[0], Items) or name not in ("items", "values"):
            return None
        return replace(self, container="iterator", made=(pair if name == "items" else pair.items[1], self.made[1]))

    def expose(self) -> None:
        """Unseen code may take rows out, or add up what the program has made of them."""
        self.show()
        if self.made:
            terms = filtered(_amounts(*self.made), self.overlap)
            self.profiler.amounts_handed_on |= {term.site: term.field for term in terms if term.overlaps}
        self.overlap, self.is_picked_unseen = NO_OVERLAP, self._may_overlap()

    def _may_overlap(self) -> bool:
        return bool(self.overlap) or self.is_picked_unseen

    def as_list(self) -> Rows:
        return replace(self, container="list")

    def apply_key(self, m: Machine, arguments: Arguments) -> None:
        if (key := arguments.get("key")) is not None and not is_none(key):
            site = arguments.site
            loops.over(m, self.series(), site, lambda row: calls.call(m, key, Arguments(site, [row])))

    def gathered(self, m: Machine, element: Value, kind: str) -> Value | None:
        iteration, overlap = Iteration(m.loops[-1]), fields.OVERLAPPING
        if isinstance(element, Choice) and element.otherwise is NONE:
            overlap, element = iteration.overlap_where(element.condition, True), element.then
        rows = None if kind == "set" else self._of(element, iteration, overlap)
        return rows and replace(rows, container={"list": "list", "dict": "dict"}.get(kind, "iterator"))

    def _of(self, element: Value, iteration: Iteration, overlap: Overlap) -> Rows | None:
        """A list of such elements, unless they hold nothing of the rows that is worth following."""
        if not _holds_a_row(element, iteration):
            return None
        rows = replace(self, container="list", overlap=self.overlap & overlap, made=(element, iteration))
        rows.is_picked_unseen |= iteration.has_an_unseen_test
        return rows

    def iterated(self, m: Machine, loop: LoopId, site: Site, start: Changes, end: Changes) -> None:
        iteration = Iteration(loop)
        for address in [address for address in start if address in end]:
            for addend, overlap in (iteration.added("+", start[address], end[address]) or {}).items():
                self._record(m, iteration, filtered(iteration.terms(addend), overlap), site, str(address[1]))
            appended = iteration.added("append", start[address], end[address]) or {}
            if len(appended) == 1 and isinstance(before := read(address), Items) and not before.items:
                ((item, overlap),) = appended.items()
                end[address] = self._of(item, iteration, overlap) or end[address]

    def add_up(self, m: Machine, site: Site) -> None:
        if self.made and self.container != "dict":
            element, iteration = self.made
            self._record(m, iteration, filtered(iteration.terms(element), self.overlap), site)

    def _record(self, m: Machine, iteration: Iteration, terms: Iterable[Term], site: Site, variable: str = "") -> None:
        may_overlap = self.is_picked_unseen or iteration.has_an_unseen_test
        for term in sorted(terms, key=lambda term: (term.site.start, term.overlaps)):
            m.record(Sum(self, term.field, term.site, site, term.overlaps, variable, may_overlap=may_overlap))


def _entries(value: Value) -> Mapping[str, Value]:
    if isinstance(value, DictObject):
        return {key: entry for key, entry in value.cells.values.items() if isinstance(key, str) and entry.is_scalar}
    return value.values if isinstance(value, _Entries) else {}


def _amounts(value: Value, iteration: Iteration) -> frozenset[Term]:
    """The fields of a loop's row that a value holds, also as items or entries."""
    parts = value.items if isinstance(value, Items) else _entries(value).values()
    return iteration.terms(value).union(*(_amounts(part, iteration) for part in parts))


def _holds_a_row(value: Value, iteration: Iteration) -> bool:
    if isinstance(value, _Row):
        return value.loop is iteration.loop
    parts = value.items if isinstance(value, Items) else _entries(value).values()
    is_an_amount = any(term.field not in ("key", "name") for term in iteration.terms(value))
    return is_an_amount or any(_holds_a_row(part, iteration) for part in parts)
