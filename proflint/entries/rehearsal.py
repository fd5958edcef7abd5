"""Shares the work on one trainer among the many scripts that call it.

A script is first *rehearsed*: its calls into the slice are not followed, but noted with the numbers, switches and
strings that they are given. If a script that was run in full made the same calls, and each of its profilers started and
stopped within one of them, then its verdict is this script's too. `precedents` keeps those scripts.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Set
from typing import NamedTuple

from msgspec import Struct, field

from proflint.flow.domain.conditions import Gap, Origin, depends_on
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    Arguments,
    Bounded,
    Choice,
    Class,
    Const,
    Container,
    External,
    Instance,
    Items,
    Scope,
    Series,
    Unknown,
    Unloaded,
    Value,
    default_of_option,
    gaps,
    taint,
)
from proflint.flow.interpreter import containers, objects, slicing
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.timeline.events import Timeline, events_in
from proflint.model.count import ANY, Count
from proflint.syntax import ir

Path = tuple[Hashable, ...]
"""The way from a call to a value: the position or keyword of an argument, and then attributes and keys."""


class Unique(Exception):
    """Ends a rehearsal, since the script hands on something that no other script can stand for."""


class Request(NamedTuple):
    """One call into the slice, or one use of what such a call returned."""

    target: Hashable
    given: dict[Path, Hashable]
    """All that is known of the arguments. The empty path has the circumstances, such as being in a loop."""
    site: Site


class Rehearsal(Struct):
    """Notes the requests of one entry, in place of running them."""

    words: Set[str]
    """The attributes and keys that the trainer is known to read. Only functions that fill these are demanded."""
    requests: list[Request] = field(default_factory=list)
    depends_on_callers: bool = False

    def stand_in(self, m: Machine, callee: ir.Code, arguments: Arguments) -> Value | None:
        """Answers a call into another file of the slice. Returns None for any other call, which is then run."""
        definition = callee.definition
        if definition is None or definition.file == m.home or definition not in m.known.slice or m.is_importing:
            return None
        return self.note(m, definition, arguments)

    def note(self, m: Machine, target: Hashable, arguments: Arguments) -> Value:
        """Adds a request, and returns a value that stands for its result."""
        circumstances = (
            bool(m.loops),
            bool(m.thread),
            m.seen.is_distributed,
            m.seen.changes_folder,
            m.seen.moves_files,
        )
        given: dict[Path, Hashable] = {
            (): (*circumstances, depends_on(m.constraints, Origin.RANK), arguments.more_keywords)
        }
        seen: set[Value] = set()
        for key, value in (*enumerate(arguments.positional), *arguments.keywords.items()):
            if slicing.is_followed(m, value) and not isinstance(value, _StandIn):
                raise Unique
            given.update(self._described(m, value, (key,), arguments.site, seen))
        self.requests.append(Request(target, given, arguments.site))
        return _StandIn(self, (len(self.requests),), arguments.site)

    def _described(
        self, m: Machine, value: Value, path: Path, site: Site, seen: set[Value]
    ) -> Iterator[tuple[Path, Hashable]]:
        """Yields each known fact about a value and its parts, with the path to it."""
        value = m.narrow(value)
        if _is_read(path, self.words):
            m.seen.needs.update(gap for gap in gaps(value) if isinstance(gap, Gap) and not _is_a_model(m, gap))
        parts: list[tuple[Hashable, Value]] = []
        match value:
            case Const():
                yield path, value.value if type(value.value) is int else repr(value.value)
            case Series() | Bounded() if value.count != ANY:
                yield path, value.count
            case External() | _StandIn():
                yield path, value.name if isinstance(value, External) else value.path
            case Unknown() | Unloaded():
                self.depends_on_callers |= Origin.CALLER in taint(value)
                yield from [(path, "a rank")] if Origin.RANK in taint(value) else []
                parts = [(0, default)] if (default := default_of_option(value)) else []
            case Choice() | Items():
                parts = list(enumerate(value.parts()))
            case Container() if not isinstance(value, (Scope, Class)) and value not in seen:
                seen.add(value)
                parts = [(key, held) for key, held in value.cells.values.items() if isinstance(key, (str, int))]
                if isinstance(value, Instance) and objects.defines(value, "__len__"):
                    parts = [(0, containers.measure(m, value, site))]
            case Modelled():
                parts = list((value.entries(m) or ({}, True))[0].items())
        for key, part in parts:
            yield from self._described(m, part, (*path, key), site, seen)


def _is_read(path: Path, words: Set[str]) -> bool:
    """Whether each attribute and key on a path is among the words."""
    return all(key in words or key in ("items", "length") for key in path[1:] if isinstance(key, str))


def _is_a_model(m: Machine, gap: Gap) -> bool:
    """Whether a gap is a class with a `forward`. A model gives a trainer no numbers, and is costly to build."""
    classes = (
        definition for definition in m.known.index.definitions(gap.file, gap.path[:1]) if definition.kind == "class"
    )
    return any(cls.named("forward") for model in classes for cls in m.known.index.ancestors(model))


class _StandIn(Modelled):
    """The result of a call that was not followed, or an attribute of it. To use it is a further request."""

    rehearsal: Rehearsal
    path: Path
    site: Site
    is_followed = True

    def attribute(self, m: Machine, name: str, site: Site) -> Value:
        return _StandIn(self.rehearsal, (*self.path, name), site)

    def call(self, m: Machine, arguments: Arguments) -> Value:
        return self.rehearsal.note(m, self.path, arguments)

    def assign(self, m: Machine, name: str, value: Value) -> bool:
        return bool(self.rehearsal.note(m, (*self.path, name, "="), Arguments(self.site, [value])))

    def expose(self) -> None:
        self.rehearsal.requests.append(Request((*self.path, "escape"), {}, self.site))


class Precedent(NamedTuple):
    """The requests of an entry that was run in full, and which parts of them its verdict may rest on."""

    requests: list[Request]
    words: Set[str]
    """The attributes and keys that the code which it ran may read. A number under one of them may end a loop."""
    near_words: Set[str]
    """The words that the functions of the slice read. Under these, a switch or a string counts too."""

    def covers(self, requests: list[Request]) -> bool:
        """Whether these requests differ from its own only in values that are not read."""
        return len(requests) == len(self.requests) and all(map(self._are_alike, requests, self.requests))

    def _are_alike(self, one: Request, other: Request) -> bool:
        differences = one.given.items() ^ other.given.items()
        return one.target == other.target and not any(
            _is_read(path, self.words if isinstance(value, (int, Count)) else self.near_words)
            for path, value in differences
        )


def is_self_contained(timeline: Timeline, home: str) -> bool:
    """Whether each profiler is started, stepped and stopped within one call that the file `home` makes.

    Only then can the rest of that file have no part in the verdict.
    """
    calls: dict[Value, set[int]] = {}
    for event in events_in(timeline.body):
        if event.kind in ("start", "step", "stop"):
            sites = [site for site in event.site.call_stack() if str(site.document.file) == home]
            around = ir.enclosing(*(site.statement for site in sites))
            if event.site in sites or any(isinstance(statement, (ir.For, ir.While)) for statement in around):
                return False
            calls.setdefault(event.profiler, set()).update(site.start for site in sites[:1])
    return all(len(offsets) <= 1 for offsets in calls.values()) and not timeline.too_tangled
