"""A mapping from a configuration file, while a program holds it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from proflint.flow.domain.conditions import Origin, Taint
from proflint.flow.domain.finder import reachable
from proflint.flow.domain.hints import is_rank_name, words
from proflint.flow.domain.launch import setting_at
from proflint.flow.domain.limits import DEEPEST_CONFIG, MOST_SETTINGS_READ
from proflint.flow.domain.settings import decides
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    OTHER_KEYS,
    UNBOUND,
    Arguments,
    Const,
    DictObject,
    ListObject,
    Series,
    Unknown,
    Value,
    alternatives,
    defaults_of,
    gaps,
    text,
    with_gaps,
)
from proflint.flow.interpreter import calls, containers
from proflint.flow.interpreter.arithmetic import join_texts
from proflint.flow.interpreter.escapes import escape, put
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.arguments import launched
from proflint.flow.library.configs.unknowns import Mandatory, because
from proflint.model.count import ANY
from proflint.syntax import ir

_REFERENCE = re.compile(r"\$\{ *(\.*)([\w-]+(?:\.[\w-]+|\[[\w-]+\])*) *\}")
_VARIABLE = re.compile(r"(\$\{oc\.decode: *)?\$\{oc\.env: *(\w+) *(?:, *([\w./-]+) *)?\}(?(1)\})")
_READING = words("is_empty pretty to_dict to_yaml to_json lock unlock freeze defrost")
"""The methods of OmegaConf and of the dictionaries with attributes that leave every value as it is."""
_METHODS = words("get pop setdefault items keys values update copy")


class Interpolation(Unknown):
    """A string with `${...}`, which is resolved each time it is read. It is itself the value where that fails."""

    written: str = ""


def interpolation(written: str, site: Site, name: str) -> Interpolation:
    source = (
        "the environment" if re.search(r"\$\{(oc\.)?env:", written) else "a resolver or a key that proflint cannot find"
    )
    return Interpolation(because(site, f"`{name}` comes from {source}").taint, is_settings=True, written=written)


class Section(DictObject, Modelled):
    site: Site
    path: tuple[str, ...] = ()
    parent: Section | None = None
    is_dotted: bool = False
    """Whether its keys are attributes too, as in OmegaConf."""
    is_followed: bool = False
    is_loaded = True

    def write(self, m: Machine, key: str, value: Value) -> None:
        put(m, self, key, value)
        near = m.home
        names = [text(value), *map(text, containers.items_of(m, value) or ())]
        kinds = (text(held) for held in self.cells.values.values()) if key in ("profiler", "_target_") else ()
        has_keyword = any(m.known.names.keyword_needed(kind, near) in self.cells.values for kind in kinds)
        self.is_followed |= has_keyword or any(m.known.names.leads(name, near) for name in names)

    def open_to(self, m: Machine, other: Value) -> None:
        """Notes that it may have more keys, from this unknown source."""
        m.store.write(self.cells, OTHER_KEYS, other)

    def pending(self, m: Machine) -> Taint:
        """The functions that were handed it and not run, any of which may have changed it."""
        return m.unexplored(self.cells)

    def raw(self, m: Machine, key: str) -> Value | None:
        """None if it has no such key. An interpolation is left as it is."""
        m.seen.settings_read += 1
        entry = m.narrow(self.cells.values.get(key, UNBOUND))
        if entry is UNBOUND:
            return None
        options = alternatives(entry)
        is_stale = self.cells.exposed and any(isinstance(option, Const) and not option.defaults for option in options)
        is_scalar = all(option.is_scalar for option in options)
        if self.pending(m) or UNBOUND in options or is_stale:
            escape(m, *(option for option in options if not option.is_scalar and not option.is_loaded))
            return with_gaps(self._unseen(m, key), gaps(entry) | self.pending(m))
        # A launcher gives each process its own rank, whatever the file says.
        return self._unseen(m, key) if is_scalar and is_rank_name(key) else entry

    def _unseen(self, m: Machine, key: str) -> Value:
        others = self.cells.values.get(OTHER_KEYS)
        owner = m.derived("section", self, others if isinstance(others, Unknown) else NONE, is_settings=True)
        return m.derived((".", key), owner, origin=Origin.RANK if is_rank_name(key) else None, is_settings=True)

    def read(self, m: Machine, key: str, depth: int = 0) -> Value | None:
        entry = self.raw(m, key)
        items = containers.items_of(m, entry) or ()
        if isinstance(entry, ListObject) and any(isinstance(item, Interpolation) for item in items):
            level = Section(m.store.allocate(), self.site, (*self.path, key), self)  # For a relative reference.
            resolved = [
                level._resolved(m, item, depth + 1) if isinstance(item, Interpolation) else item for item in items
            ]
            return containers.new_list(m, resolved, entry.cells.values["length"])
        if isinstance(entry, Interpolation) and m.launch:  # A launch may put a value in place of the reference.
            decides(defaults_of(setting_at(m.launch, self.site, (*self.path, key), None, entry.written)))
        return self._resolved(m, entry, depth) if isinstance(entry, Interpolation) else entry

    def _resolved(self, m: Machine, entry: Interpolation, depth: int) -> Value:
        if m.launch and (variable := _VARIABLE.fullmatch(entry.written)):
            return self._variable(m, *variable.groups()) or entry
        pieces = _REFERENCE.split(entry.written)
        literals = pieces[::3]
        if (
            depth > DEEPEST_CONFIG
            or m.seen.settings_read > MOST_SETTINGS_READ
            or any("${" in literal or "\\" in literal for literal in literals)
        ):
            return entry
        parts: list[Value] = [Const(literals[0])]
        for dots, name, after in zip(pieces[1::3], pieces[2::3], literals[1:], strict=True):
            start = [*self._lineage()][len(dots) - 1 :][:1]
            parts += [(start and start[0].select(m, name, depth + 1)) or entry, Const(after)]
        return parts[1] if literals == ["", ""] else join_texts(m, parts)

    def _variable(self, m: Machine, decodes: str | None, name: str, fallback: str | None) -> Value | None:
        """`${oc.env:...}` is a text, which `${oc.decode:...}` can make a number."""
        found = launched.variable(m, name, Const(fallback), self.site)
        if not isinstance(found, Const) or found.value in (None, "null"):
            return None
        return launched.converted(int, found) if decodes else found

    def _lineage(self) -> Iterator[Section]:
        section: Section | None = self
        while section is not None:
            yield section
            section = section.parent

    def select(self, m: Machine, name: str, depth: int = 0) -> Value | None:
        """By a name such as `a.b[0]`. None if there is surely nothing."""
        found: Value | None = self
        for key in re.findall(r"[\w-]+", name):
            if isinstance(found, Section):
                found = found.read(m, key, depth) or (found._unseen(m, key) if found.is_open(m) else None)
            elif (items := containers.items_of(m, found)) and key.isdecimal() and int(key) < len(items):
                found = items[int(key)]
            elif found is not None:
                return m.derived((".", key), found, is_settings=True)
        return found

    def is_open(self, m: Machine) -> bool:
        return OTHER_KEYS in self.cells.values or bool(self.pending(m))

    def names(self) -> list[str]:
        return [key for key in self.cells.values if isinstance(key, str)]

    def entries(self, m: Machine) -> tuple[dict[str, Value], bool]:
        return {key: value for key in self.names() if (value := self.read(m, key))}, self.is_open(m)

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        if not self.is_dotted or name in _METHODS or name.startswith("__"):
            return None
        if name not in self.cells.values and _is_called(site):
            return None
        return self.read(m, name) or self._unseen(m, name)

    def assign(self, m: Machine, name: str, value: Value) -> bool:
        if self.is_dotted:
            self.write(m, name, self._copy(m, value, (*self.path, name), self) if isinstance(value, Section) else value)
        return self.is_dotted

    def _copy(self, m: Machine, source: Section, path: tuple[str, ...], parent: Section | None) -> Section:
        """OmegaConf also copies the sections that one holds. A dictionary shares them."""
        copy = Section(m.store.allocate(), source.site, path, parent, self.is_dotted, source.is_followed)
        for key in source.names():
            entry = source.raw(m, key) or Unknown()
            if isinstance(entry, Section) and entry.parent is source and source.is_dotted:
                entry = self._copy(m, entry, (*path, key), copy)
            copy.write(m, key, entry)
        if source.is_open(m):
            copy.open_to(m, Unknown(gaps(source)))
        return copy

    def item(self, m: Machine, index: Value | None) -> Value | None:
        if (key := text(index)) is not None:
            decides(defaults_of(index))
            return self.read(m, key) or self._unseen(m, key)
        return self._any_entry(m)

    def _any_entry(self, m: Machine) -> Value:
        """If that is a section, the program may now change it through a value that is not known."""
        containers.lose_track_of(m, *self.parts())
        return m.fresh(self)

    def operate(self, m: Machine, symbol: str, left: Value, right: Value) -> Value | None:
        key = text(left) if symbol == "in" else None
        if isinstance(entry := self.cells.values.get(key), Mandatory):
            return entry  # It is there only once it has been given a value.
        if key is None or key in self.cells.values or self.is_open(m):
            return None
        return setting_at(m.launch, self.site, (*self.path, key), False, "(not set)")

    def series(self) -> Series | None:
        return None if self.names() else Series(ANY)

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        key = text(arguments.get("key", 0))
        if name in ("get", "pop", "setdefault") and key is not None:
            fallback = arguments.get("default", 1) or arguments.get("default_value") or NONE
            found = self.or_else(m, self.read(m, key), key, fallback, arguments.site)
            if name != "get":
                m.store.write(self.cells, key, UNBOUND if name == "pop" else found)
            return found
        if name == "get":
            return self._any_entry(m)
        if name in ("values", "items"):
            self._any_entry(m)
        if name == "copy":
            return self._copy(m, self, self.path, self.parent)
        if name in _READING:
            return m.fresh(self)
        if name in ("items", "keys", "values", "update"):
            return containers.call_method(m, self, name, arguments)
        if self.is_dotted and m.library.knows(method := f"omegaconf.DictConfig.{name}"):
            return calls.call(m, m.library.named(method), arguments.after(self))
        forget(m, self, because(arguments.site, f"`{name}` may change any setting"))
        return None

    def or_else(self, m: Machine, found: Value | None, key: str, fallback: Value, site: Site) -> Value:
        """A constant that stands in for a key which the file leaves out is a default too."""
        if found is not None:
            return found
        if self.is_open(m):
            escape(m, fallback)
            return self._unseen(m, key)
        if not isinstance(fallback, Const) or fallback.defaults:
            return fallback
        return setting_at(m.launch, site, (*self.path, key), fallback.value, repr(fallback.value))


def _is_called(attribute: Site) -> bool:
    nodes = ir.within(*filter(None, [attribute.statement]))
    return any(isinstance(node, ir.Call) and node.callee.end == attribute.end for node in nodes)


def forget(m: Machine, value: Value, unknown: Unknown) -> None:
    """Makes all that a section holds unknown, also for whoever holds a part of it."""
    escape(m, value)
    for section in [part for part in reachable([value]) if isinstance(part, Section)]:
        for key in section.names():
            m.store.write(section.cells, key, replace(unknown))
        section.open_to(m, unknown)
