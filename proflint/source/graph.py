"""Which files of a project can be in one program."""

import os
import sys
from bisect import bisect
from collections import defaultdict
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
        self.holders = cache(self._find_holders)
        self._imports = cache(lambda path: set(self._imported_by(path)))
        self._programs_of = cache(lambda file: self.programs_with([file]))

    def are_together(self, first: str, second: str) -> bool:
        shared = Path(os.path.commonpath([first, second]))
        is_one_package = any(str(each / "__init__.py") in self._search.files for each in (shared, *shared.parents))
        return first == second or is_one_package or second in self._programs_of(first)

    def may_import(self, path: str, name: str) -> set[str]:
        """The other files that may get at a global of this one: by its name, by a star, or through the module."""
        sources = {*self._by_name.get(f"/{module_name(path)}", ()), *self.inside(path)}
        direct = sources.intersection(self._by_name.get(name, [])) | (sources & self._with_a_star)
        return direct.union(self._search.with_word(name, self.holders(path))) - {path}

    def _find_holders(self, path: str) -> set[str]:
        """The files that may have the module itself, also by way of a package."""
        name, by_name = module_name(path), self._by_name
        parents = takewhile(lambda each: str(each / "__init__.py") in self._search.files, Path(path).parents)
        packages = [each.name for each in parents]
        indirect = {other for each in packages for other in by_name.get(each, ())}
        indirect |= self._with_a_star.intersection(other for each in packages for other in by_name.get(f"/{each}", ()))
        return {*by_name.get(name, ()), *self._search.with_word(name, indirect)}

    @cached_property
    def _with_a_star(self) -> set[str]:
        return set(self._by_name.get("*", ()))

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
        for name in (module_name(path), f"/{module_name(path)}"):
            yield from (other for other in self._by_name.get(name, ()) if path in self._imports(other))

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._search.files:
            found.setdefault(os.path.basename(path), []).append(path)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The files by each of their `imported_names`."""
        found: dict[str, list[str]] = defaultdict(list)
        for path, file in self._search.files.items():
            for name in file.imported_names.split():
                found[name].append(path)
        return found


def closure(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """In the order of a breadth-first search."""
    found = list(reached := dict.fromkeys(start))
    for each in found:
        new = [other for other in dict.fromkeys(neighbours(each)) if other not in reached]
        reached.update(dict.fromkeys(new))
        found += new
    return found
