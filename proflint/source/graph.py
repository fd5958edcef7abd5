"""Which files of a project can be in one program."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property

from proflint.source.project import Project
from proflint.source.search import Search, module_name


class ImportGraph:
    """Built from the imports of every file, so it is asked only where that saves more than it costs."""

    def __init__(self, project: Project, search: Search) -> None:
        self._project, self._search = project, search
        self._find = cache(project.find_from)
        self.programs_of = cache(lambda file: self.programs_with([file]))

    def programs_with(self, files: Iterable[str]) -> set[str]:
        """These files, those that import them, and all that any of those import."""
        imports, importers = self._edges
        return _closure(_closure(files, importers), imports)

    @cached_property
    def _edges(self) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
        imports = {path: set(self._imported_by(path)) for path in self._search.files}
        importers: dict[str, set[str]] = {}
        for path, others in imports.items():
            for other in others:
                importers.setdefault(other, set()).add(path)
        return imports, importers

    def _imported_by(self, path: str) -> Iterator[str]:
        file, folder = self._search.files[path], os.path.dirname(path)
        yield os.path.join(os.path.dirname(folder) if path.endswith("__init__.py") else folder, "__init__.py")
        for each in file.imports:
            if found := self._find(folder, each.module, each.level):
                yield found
                yield from filter(None, [each.member and self._project.submodule(found, each.member)])
            if file.sets_search_path:
                yield from self._by_name.get(each.module.rpartition(".")[2], ())

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._search.files:
            found.setdefault(module_name(path), []).append(path)
        return found


def _closure(start: Iterable[str], edges: Mapping[str, set[str]]) -> set[str]:
    reached = set(start)
    pending = list(reached)
    for file in pending:
        pending += (new := edges.get(file, set()) - reached)
        reached |= new
    return reached
