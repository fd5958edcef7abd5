"""Tells what a name in a file stands for, by following imports through the outlines of the project's files.

It also knows how classes and files are related: bases and subclasses, importers, and tests. A file is outlined only
when a question needs it, and each answer is worked out once.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from proflint import syntax
from proflint.flow.domain.hints import is_among_tests, is_test_file
from proflint.flow.domain.limits import LONGEST_REEXPORT
from proflint.flow.references.search_path import added_folders
from proflint.source.document import Document
from proflint.source.graph import ImportGraph, closure
from proflint.source.project import Project
from proflint.source.search import Query, Search, module_name
from proflint.syntax import ir
from proflint.syntax.cells import without_broken_cells
from proflint.syntax.facts import Definition, Outline, outline_of
from proflint.syntax.mentions import Imported

IMPLIED_LIBRARIES = ("torch", "lightning", "pytorch_lightning")
"""If nothing binds one of these names, it is taken for that library, as in a pasted excerpt."""


class Symbol(NamedTuple):
    """A global of a file with some of its attributes or, without a file, a library's dotted name."""

    file: str | None
    path: tuple[str, ...]


class Index:
    """Answers questions about names. A method such as `_resolve` is called through its cached form, `resolve`."""

    def __init__(self, project: Project, search: Search) -> None:
        self.project = project
        self.search = search
        self.graph = ImportGraph(search)
        self.cell_errors: dict[str, list[syntax.ParseError]] = {}
        """By notebook, the cells that count as unseen code."""
        self._read = cache(self._without_broken_cells)
        self.outline = cache(self._outline)
        self.resolve = cache(self._resolve)
        self.spellings = cache(self._spellings)
        self.importers = cache(self._find_importers)
        self.is_test = cache(self._is_test)
        self._programs_with = cache(self._find_programs_with)
        self._sources = cache(self._find_sources)
        self._ways_to = cache(self._find_ways_to)
        self.ancestors = cache(self._ancestors)
        self.descendants = cache(self._descendants)
        self.family = cache(self._family)
        self.find = cache(self._find)
        self._added_folders = cache(self._search_path)

    def among(self, files: Iterable[str]) -> Index:
        """Returns an index that searches only these files, and the file that defines the name asked about."""
        part = Index(self.project, self.search.among(files))
        part._read, part.outline, part.resolve = self._read, self.outline, self.resolve
        return part

    def document(self, file: str) -> Document:
        """Returns the document of a file, which must have an outline."""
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
        """Returns the tree of a file, or None if it cannot be read or parsed."""
        try:
            return syntax.parse(self.document(file)) if self.outline(file) else None
        except syntax.ParseError:
            return None

    def _find(self, importer: str, module: str, level: int) -> str | None:
        """Returns the file that an import leads to, or None for a library."""
        first, last = ([], []) if level else self._added_folders(importer)
        project = self.project
        return project.find_in(first, module) or project.find(importer, module, level) or project.find_in(last, module)

    def _search_path(self, file: str) -> tuple[list[str], ...]:
        """Returns the folders that a file may put at the front of `sys.path`, and those that it may append."""
        outline = self.outline(file)
        module = self.parsed(file) if outline and _changes_search_path(outline) else None
        # A relative folder depends on where the program is started, which is beside the script or above it.
        starts = self.project.import_roots(os.path.dirname(file))
        added = added_folders(module, file) if module else ([], [])
        return tuple(
            [os.path.normpath(os.path.join(top, folder)) for folder in folders for top in starts] for folders in added
        )

    def imported(self, file: str, path: tuple[str, ...]) -> Iterator[Symbol]:
        """Yields what a dotted name in `file` may stand for, by that file's own imports."""
        outline = self.outline(file)
        if outline is None:
            return
        bindings = outline.imports.get(path[0])
        if (
            bindings is None
            and (path[0] in IMPLIED_LIBRARIES or "*" in outline.imports)
            and path[0] not in outline.variables
        ):
            stars = [replace(star, member=path[0]) for star in outline.imports.get("*", ())]
            bindings = [Imported(path[0], path[0])] if path[0] in IMPLIED_LIBRARIES else stars
        for binding in bindings or ():
            rest = (binding.member, *path[1:]) if binding.member else path[1:]
            if found := self.find(file, binding.module, binding.level):
                yield self._descend(found, rest)
            elif not binding.level:
                yield Symbol(None, (*binding.module.split("."), *rest))

    def _descend(self, file: str, path: tuple[str, ...]) -> Symbol:
        """Goes down from a package into its submodules, for as long as the path names one."""
        while path and (inner := self.project.submodule(file, path[0])) and not self._hides(file, path[0]):
            file, path = inner, path[1:]
        return Symbol(file, path)

    def _hides(self, package: str, name: str) -> bool:
        """Whether a package hides its submodule, as `from .train import train` does, or `from .train import *`."""
        if (outline := self.outline(package)) is None:
            return False
        named, stars = (
            [
                self.find(package, binding.module, binding.level)
                for binding in outline.imports.get(key, ())
                if binding.member or key == "*"
            ]
            for key in (name, "*")
        )
        starred = (self.outline(source) for source in stars if source and module_name(source) == name)
        return (
            bool(outline.module.named(name))
            or any(source != package for source in named)
            or any(star and star.module.named(name) for star in starred)
        )

    def _resolve(self, file: str, path: tuple[str, ...]) -> Symbol:
        """Returns where a dotted name in `file` is defined. A re-export is followed if it has only one meaning."""
        symbol, visited = self._descend(file, path), set()
        while symbol.file and symbol.path and symbol not in visited:
            if not self._may_import(symbol.file, symbol.path[0]) or not (outline := self.outline(symbol.file)):
                break
            visited.add(symbol)
            sources = list(self.imported(symbol.file, symbol.path))
            if symbol.path[0] not in outline.imports:
                sources = [source for source in sources if self.may_export(source)]
            if len(sources) != 1 or symbol.path[0] in outline.variables or len(visited) > LONGEST_REEXPORT:
                break
            symbol = sources[0]
        return symbol

    def _may_import(self, file: str, name: str) -> bool:
        search = self.search
        return file not in search.files.glances or any(
            search.matching(Query("text", text), [file]) for text in (name, "import *", "import*")
        )

    def may_export(self, symbol: Symbol, visited: tuple[Symbol, ...] = ()) -> bool:
        """Whether a symbol's file binds its first name, by itself or through `import *`."""
        outline = self.outline(symbol.file) if symbol.file and symbol.path and symbol not in visited else None
        if outline is None:
            return False
        name = symbol.path[0]
        stars = (source for source in self.imported(outline.file, (name,)) if source.file)
        return (
            name in outline.imports
            or name in outline.variables
            or any(self.may_export(star, (*visited, symbol)) for star in stars)
        )

    def definitions(self, file: str, path: tuple[str, ...]) -> list[Definition]:
        """Returns the classes and functions that a dotted name in `file` stands for."""
        symbol = self.resolve(file, path)
        outline = self.outline(symbol.file) if symbol.file and symbol.path else None
        found = [outline.module] if outline else []
        for name in symbol.path:
            found = [child for definition in found for child in definition.named(name)]
        return found

    def _spellings(self, file: str, name: str) -> list[tuple[Outline, str]]:
        """Returns each file that defines or imports a global, with its name there. The defining file is first."""
        first = self.outline(file)
        found = [(first, name)] if first else []
        for outline, known_as in found:
            for other in self.importers(outline, known_as):
                aliases = [
                    binding.name
                    for bindings in other.imports.values()
                    for binding in bindings
                    if binding.member == known_as
                ]
                for alias in aliases or [known_as]:
                    is_it = Symbol(outline.file, (known_as,)) in self.imported(other.file, (alias,))
                    if is_it and (other, alias) not in found:
                        found.append((other, alias))
        return found

    def _find_importers(self, outline: Outline, name: str) -> list[Outline]:
        """Returns the files that may import `name` from this one."""
        return list(filter(None, map(self.outline, sorted(self.graph.may_import(outline.file, name)))))

    def _is_test(self, file: str) -> bool:
        """Whether a file is a test. Its name is not enough, since `test_net.py` may be a script for evaluation."""
        outline = self.outline(file) if is_test_file(file) else None
        if outline is None:
            return False
        has_tests = any(child.name.lower().startswith("test") for child in outline.module.children)
        return not outline.packages.isdisjoint(("pytest", "unittest")) or (has_tests and not is_script(outline))

    def tests(self, file: str, subject: str) -> bool:
        """Whether a file is a test of another. What a test does need not be what the program does."""
        return not self.is_test(subject) and (is_among_tests(file, subject) or self.is_test(file))

    def are_together(self, first: str, second: str) -> bool:
        """Whether two files are in one package, or some script imports both."""
        shared = os.path.join(os.path.commonpath([first, second]), "_")
        folders = (os.path.join(folder, "__init__.py") for folder in Path(shared).parents)
        is_one_package = any(initialiser in self.search.python for initialiser in folders)
        return (
            first == second or is_one_package or not self._programs_with(first).isdisjoint(self._programs_with(second))
        )

    def is_imported(self, file: str) -> bool:
        return len(self._programs_with(file)) > 1

    def is_imported_by(self, file: str, script: str) -> bool:
        """Whether running a script may import this file, by way of any others."""
        on_the_way = self._ways_to(file)
        return file in closure(
            [script], lambda importer: (step for step in on_the_way.get(importer, ()) if self._imports(importer, step))
        )

    def _find_ways_to(self, file: str) -> dict[str, list[str]]:
        """Returns, for each file that may lead to this one, its imports on the way. It goes by the bytes alone."""
        ways: dict[str, list[str]] = {}
        for imported in closure([file], self.graph.importers):
            for importer in self.graph.importers(imported):
                ways.setdefault(importer, []).append(imported)
        return ways

    def _find_programs_with(self, file: str) -> set[str]:
        return set(
            closure(
                [file],
                lambda imported: (
                    importer for importer in self.graph.importers(imported) if self._imports(importer, imported)
                ),
            )
        )

    def _imports(self, importer: str, file: str) -> bool:
        """Whether a file may import another, as its facts confirm after the search of the bytes has suggested it."""
        sources = self._sources(importer)
        if sources is None or file in sources or self.graph.is_inside(importer, file):
            return True
        return any(self.graph.is_inside(file, source) for source in sources)

    def _find_sources(self, importer: str) -> set[str] | None:
        """Returns the files that a file imports, or None if it may be any."""
        outline = self.outline(importer)
        if outline is None or _changes_search_path(outline):
            return None
        return {symbol.file for name in outline.imports for symbol in self.imported(importer, (name,)) if symbol.file}

    def _bases(self, cls: Definition) -> list[Definition]:
        return [parent for base in cls.bases for parent in self.definitions(cls.file, base) if parent.kind == "class"]

    def _ancestors(self, cls: Definition) -> list[Definition]:
        """Returns a class and then its bases in the project, direct or not."""
        return closure([cls], self._bases)

    def _descendants(self, cls: Definition) -> list[Definition]:
        """Returns a class and then its subclasses in the project, direct or not."""

        def subclasses(base: Definition) -> list[Definition]:
            top = base.owner or base
            spellings = self.spellings(top.file, top.name)
            near = (
                (other, alias) for spelled, alias in spellings for other in (spelled, *self.importers(spelled, alias))
            )
            return [
                subclass for other, alias in near for subclass in other.spelling(alias) if base in self._bases(subclass)
            ]

        return closure([cls], subclasses)

    def _family(self, cls: Definition) -> list[Definition]:
        """Returns the classes whose methods may be handed an instance of this one as `self`."""
        return list(dict.fromkeys(ancestor for lower in self.descendants(cls) for ancestor in self.ancestors(lower)))


def is_script(outline: Outline) -> bool:
    """Whether a file has the string `"__main__"`, and so asks if it is the one that was started."""
    return "__main__" in outline.strings_with("__main__")


def _changes_search_path(outline: Outline) -> bool:
    return "sys" in outline.imports and any(call[:2] == ("sys", "path") for call in outline.module.mentions.calls)
