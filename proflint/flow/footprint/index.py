"""Answers questions about a project's names from the outlines of its files, on demand, and remembers the answers."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from proflint import syntax
from proflint.flow.domain.hints import serves_tests_of
from proflint.flow.domain.limits import LONGEST_REEXPORT
from proflint.flow.footprint.search_path import added_folders
from proflint.source.document import Document
from proflint.source.graph import ImportGraph, closure
from proflint.source.imports import Import
from proflint.source.project import Project
from proflint.source.search import Search, module_name
from proflint.syntax import ir
from proflint.syntax.cells import without_broken_cells
from proflint.syntax.mentions import owners_of
from proflint.syntax.outline import Definition, Outline, outline_of


class Symbol(NamedTuple):
    """A global of a file with some of its attributes or, without a file, a library's dotted name."""

    file: str | None
    path: tuple[str, ...]


class Index:
    def __init__(self, project: Project, search: Search) -> None:
        self.project = project
        self.search = search
        self.graph = ImportGraph(project, search)
        self.cell_errors: dict[str, list[syntax.ParseError]] = {}
        """By notebook, the cells that count as unseen code."""
        self._read = cache(self._without_broken_cells)
        self.outline = cache(self._outline)
        self.resolve = cache(self._resolve)
        self.users = cache(self._users)
        self.spellings = cache(self._spellings)
        self._importers = cache(self._find_importers)
        self._with_foreign = cache(self._find_foreign)
        self.ancestors = cache(self._ancestors)
        self.descendants = cache(self._descendants)
        self.family = cache(self._family)
        self.find = cache(self._find)
        self._added_folders = cache(self._search_path)

    def among(self, files: Iterable[str]) -> Index:
        """One that searches only these files. Of each name it also knows the users in its own file."""
        part = Index(self.project, self.search.among(files))
        part._read, part.outline, part.resolve = self._read, self.outline, self.resolve
        return part

    @cached_property
    def of_suspects(self) -> Index:
        return self.among(self.search.suspects)

    def document(self, file: str) -> Document:
        """Of a file that has an outline."""
        document = self._read(file)
        assert document is not None
        return document

    def _without_broken_cells(self, file: str) -> Document | None:
        document = self.project.document(file)
        if document and document.is_notebook:
            document, self.cell_errors[file] = without_broken_cells(document)
        return document

    def _outline(self, file: str) -> Outline | None:
        document = self._read(file)
        return outline_of(document) if document else None

    def parsed(self, file: str) -> ir.Code | None:
        try:
            return syntax.parse(self.document(file)) if self.outline(file) else None
        except syntax.ParseError:
            return None

    def _find(self, importer: str, module: str, level: int) -> str | None:
        """The file that an import leads to."""
        first, last = ([], []) if level else self._added_folders(importer)
        project = self.project
        return project.find_in(first, module) or project.find(importer, module, level) or project.find_in(last, module)

    def _search_path(self, file: str) -> tuple[list[str], ...]:
        outline = self.outline(file)
        module = self.parsed(file) if outline and "sys.path." in outline.code else None
        # A relative folder depends on where the program is started, which is beside the script or above it.
        starts = self.project.import_roots(os.path.dirname(file))
        added = added_folders(module, file) if module else ([], [])
        return tuple(
            [os.path.normpath(os.path.join(top, each)) for each in folders for top in starts] for folders in added
        )

    def imported(self, file: str, path: tuple[str, ...]) -> Iterator[Symbol]:
        """What a dotted name in `file` may stand for, by that file's own imports."""
        outline = self.outline(file)
        if outline is None:
            return
        bindings = outline.imports.get(path[0])
        if bindings is None and (path[0] == "torch" or "*" in outline.imports) and path[0] not in outline.variables:
            stars = [each._replace(member=path[0]) for each in outline.imports.get("*", ())]
            bindings = [Import("torch", 0, None, "torch")] if path[0] == "torch" else stars
        for each in bindings or ():
            rest = (each.member, *path[1:]) if each.member else path[1:]
            if found := self.find(file, each.module, each.level):
                yield self._descend(found, rest)
            elif not each.level:
                yield Symbol(None, (*each.module.split("."), *rest))

    def _descend(self, file: str, path: tuple[str, ...]) -> Symbol:
        while path and (inner := self.project.submodule(file, path[0])) and not self._hides(file, path[0]):
            file, path = inner, path[1:]
        return Symbol(file, path)

    def _hides(self, package: str, name: str) -> bool:
        """Whether a package hides its submodule, as `from .train import train` does, or `from .train import *`."""
        if (outline := self.outline(package)) is None:
            return False
        named, stars = (
            [self.find(package, each.module, each.level) for each in outline.imports.get(key, ()) if each.member]
            for key in (name, "*")
        )
        starred = (self.outline(each) for each in stars if each and module_name(each) == name)
        return (
            bool(outline.module.named(name))
            or any(each != package for each in named)
            or any(each and each.module.named(name) for each in starred)
        )

    def _resolve(self, file: str, path: tuple[str, ...]) -> Symbol:
        """Follows re-exports, as far as each has one meaning."""
        symbol, visited = self._descend(file, path), set()
        while symbol.file and symbol.path and symbol not in visited:
            if not self._may_import(symbol.file, symbol.path[0]) or not (outline := self.outline(symbol.file)):
                break
            visited.add(symbol)
            sources = list(self.imported(symbol.file, symbol.path))
            if symbol.path[0] not in outline.imports:
                sources = [each for each in sources if self.may_export(each)]
            if len(sources) != 1 or symbol.path[0] in outline.variables or len(visited) > LONGEST_REEXPORT:
                break
            symbol = sources[0]
        return symbol

    def _may_import(self, file: str, name: str) -> bool:
        searched = self.search.files.get(file)
        return searched is None or f" {name} " in searched.imported_names or " * " in searched.imported_names

    def may_export(self, symbol: Symbol, visited: tuple[Symbol, ...] = ()) -> bool:
        outline = self.outline(symbol.file) if symbol.file and symbol.path and symbol not in visited else None
        if outline is None:
            return False
        name = symbol.path[0]
        stars = (each for each in self.imported(outline.file, (name,)) if each.file)
        return (
            name in outline.imports
            or name in outline.variables
            or any(self.may_export(each, (*visited, symbol)) for each in stars)
        )

    def definitions(self, file: str, path: tuple[str, ...]) -> list[Definition]:
        """The classes and functions that a dotted name in `file` stands for."""
        symbol = self.resolve(file, path)
        outline = self.outline(symbol.file) if symbol.file and symbol.path else None
        found = [outline.module] if outline else []
        for name in symbol.path:
            found = [child for each in found for child in each.named(name)]
        return found

    def _users(self, file: str, name: str) -> list[tuple[Definition, str]]:
        """The definitions that mention a global, each with what it calls it. A class mentions its bases."""
        found: dict[tuple[Definition, str], None] = {}
        for outline, alias in self.spellings(file, name):
            users = [d for d in outline.mentioning(alias) if alias in d.mentions.names]
            users += [d for d in outline.spelling(alias) if any(base[0] == alias for base in d.bases)]
            found.update(dict.fromkeys((each, alias) for each in users))
            for other in self._importers(outline, alias):
                for each in other.spelling(alias) if other.mentions.has_attribute(alias) else ():
                    owners = owners_of(alias, (*each.mentions.chains, *each.bases))
                    if any(self._is_module(outline.file, other.file, owner) for owner in owners):
                        found[each, alias] = None
        return list(found)

    def _is_module(self, module: str, file: str, path: tuple[str, ...]) -> bool:
        """Whether a dotted name in `file` may stand for it, also by way of another module's imports."""
        return any(each.file and self.resolve(*each) == (module, ()) for each in self.imported(file, path))

    def _spellings(self, file: str, name: str) -> list[tuple[Outline, str]]:
        """Each file in which a global has a name of its own, beginning with the one that defines it."""
        first = self.outline(file)
        found = [(first, name)] if first else []
        for outline, known_as in found:
            for other in self._importers(outline, known_as):
                aliases = [i.alias for each in other.imports.values() for i in each if i.member == known_as]
                for alias in aliases or [known_as]:
                    is_it = Symbol(outline.file, (known_as,)) in self.imported(other.file, (alias,))
                    if is_it and (other, alias) not in found:
                        found.append((other, alias))
        return found

    def _find_importers(self, outline: Outline, name: str) -> list[Outline]:
        """The files that may import `name` from this one."""
        return list(filter(None, map(self.outline, sorted(self.graph.may_import(outline.file, name)))))

    def with_foreign_attribute(self, name: str, home: str) -> Iterator[Outline]:
        """The files that may read an attribute of this name from anything but `self`."""
        for file in self._with_foreign(name):
            if not serves_tests_of(file, home) and (outline := self.outline(file)):
                yield outline

    def _find_foreign(self, name: str) -> list[str]:
        pattern = re.compile(rb"""%b(?!\w)(?<=[.'"]%b)(?<!\bself\.%b)""" % ((re.escape(name.encode()),) * 3))
        return [file for file in self.search.with_word(name) if pattern.search(self.search.files[file].code)]

    def _bases(self, cls: Definition) -> list[Definition]:
        return [each for base in cls.bases for each in self.definitions(cls.file, base) if each.kind == "class"]

    def _ancestors(self, cls: Definition) -> list[Definition]:
        """Itself first."""
        return closure([cls], self._bases)

    def _descendants(self, cls: Definition) -> list[Definition]:
        """Itself first."""

        def subclasses(base: Definition) -> list[Definition]:
            top = base.owner or base
            spellings = self.spellings(top.file, top.name)
            near = ((other, alias) for each, alias in spellings for other in (each, *self._importers(each, alias)))
            return [each for other, alias in near for each in other.spelling(alias) if base in self._bases(each)]

        return closure([cls], subclasses)

    def _family(self, cls: Definition) -> list[Definition]:
        """The classes whose methods may be handed an instance of this one as `self`."""
        return list(dict.fromkeys(each for lower in self.descendants(cls) for each in self.ancestors(lower)))
