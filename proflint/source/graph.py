"""Which files of a project can be in one program."""

import os
import sys
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from proflint.source.project import Project
from proflint.source.search import Search, module_name

T = TypeVar("T")


class ImportGraph:
    def __init__(self, project: Project, search: Search) -> None:
        self._project, self._search = project, search
        self._paths = sorted(search.files)
        self._find = cache(project.find_from)
        self._imports = cache(lambda path: set(self._imported_by(path)))
        self._programs_of = cache(lambda file: self.programs_with([file]))

    def are_together(self, first: str, second: str) -> bool:
        shared = Path(os.path.commonpath([first, second]))
        is_one_package = any(str(each / "__init__.py") in self._search.files for each in (shared, *shared.parents))
        return first == second or is_one_package or second in self._programs_of(first)

    def may_import(self, path: str) -> set[str]:
        """The files whose imports name this module, or a package through which it can be reached."""
        packages = takewhile(lambda each: str(each / "__init__.py") in self._search.files, Path(path).parents)
        name = module_name(path)
        indirect = {other for each in packages for other in self._by_name.get(each.name, ())}
        return {*self._by_name.get(name, ()), *self._search.with_word(name, indirect)}

    def inside(self, package: str) -> list[str]:
        """The files below a package's `__init__.py`. There are none below any other file."""
        if not package.endswith("__init__.py"):
            return []
        folder, paths = package.removesuffix("__init__.py"), self._paths
        return paths[bisect(paths, folder) : bisect(paths, folder + chr(sys.maxunicode))]

    def programs_with(self, files: Iterable[str]) -> set[str]:
        """These files, those that import them, and all that any of those import."""
        return set(closure(closure(files, self._importers), self._imports))

    def _imported_by(self, path: str) -> Iterator[str]:
        file, folder = self._search.files.get(path), os.path.dirname(path)
        yield from (
            []
            if file is None
            else [os.path.join(os.path.dirname(folder) if path.endswith("__init__.py") else folder, "__init__.py")]
        )
        for each in file.imports if file else ():
            if found := self._find(folder, each.module, each.level):
                yield found
                yield from filter(None, [each.member and self._project.submodule(found, each.member)])
            if file and file.sets_search_path:
                name = each.module.rpartition(".")[2]
                yield from self._by_file_name.get(f"{name}.py", ())

    def _importers(self, path: str) -> Iterator[str]:
        yield from self.inside(path)
        yield from (other for other in self._by_name.get(module_name(path), ()) if path in self._imports(other))

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._search.files:
            found.setdefault(os.path.basename(path), []).append(path)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The files by each name in their imports."""
        found: dict[str, list[str]] = {}
        for path, file in self._search.files.items():
            for name in file.imported_names:
                found.setdefault(name, []).append(path)
        return found


def closure(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """In the order of a breadth-first search."""
    found = list(reached := dict.fromkeys(start))
    for each in found:
        new = [other for other in dict.fromkeys(neighbours(each)) if other not in reached]
        reached.update(dict.fromkeys(new))
        found += new
    return found
