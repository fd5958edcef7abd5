"""Picks, by their text alone, the files that are worth parsing.

A name is *hot* in a file if using it may build a profiler: torch's constructors, and each top-level
definition or import that mentions a hot name. Most files have none, and cost one read and a look at their imports.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from proflint.source.decoding import with_plain_spaces
from proflint.source.project import Project
from proflint.source.screen.imports import ImportGraph

if TYPE_CHECKING:
    from proflint.source.screen.spreading import Spread

_PROFILER_WORD = b"rofil"
"""Part of every spelling that leads to a profiler: `torch.profiler`, `PyTorchProfiler`, `profile`."""


def admitted(files: Sequence[Path], project: Project) -> list[Path]:
    """Those of `files` that may have a finding."""
    project.screen.explore(map(str, files))
    return [file for file in files if project.screen.admits(str(file))]


class Screen:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._graph = ImportGraph(project)
        self._explored: set[str] = set()
        self._admitted: set[str] = set()
        self._any_profiler = False

    def admits(self, file: str) -> bool:
        return file in self._admitted or (self._any_profiler and file in self._spread.users)

    def hot_names(self, file: str) -> frozenset[str]:
        if file not in self._explored:
            self.explore([file])
        return self._spread.hot_names(file) if self._any_profiler else frozenset()

    def imports(self, importer: str, file: str) -> bool:
        return file in self._graph.links(importer, self._code(importer) or b"")

    def explore(self, files: Iterable[str]) -> None:
        """Reads `files` and all that they import, and spreads hot names from each module to its importers."""
        pending = set(files) - self._explored
        imported: set[str] = set()
        suspects = []
        while pending:
            self._explored |= pending
            for file in sorted(pending):
                code = self._code(file)
                if code is None or b"proflint:" in code or b"\0" in code:
                    self._admitted.add(file)
                if code:
                    imported.update(self._graph.add(file, code))
                    if _PROFILER_WORD in code:
                        suspects.append(file)
            pending = imported - self._explored
        self._any_profiler |= bool(suspects)
        if self._any_profiler:
            self._spread.seed(suspects)
            self._spread.pass_on_from([*suspects, *imported])

    @cached_property
    def _spread(self) -> "Spread":
        # Most commits have no profiler, and should not wait for these patterns to compile.
        from proflint.source.screen.spreading import Spread

        return Spread(self._graph, lambda file: self._code(file) or b"")

    def _code(self, file: str) -> bytes | None:
        """With LF line ends. None if only the analysis can say what is wrong with the file."""
        data = self._project.read(file)
        if data and file.lower().endswith(".ipynb"):
            document = self._project.document(Path(file))
            if document is None:
                return None if _PROFILER_WORD in data else b""
            data = document.text.encode("utf-8", "replace")
        data = data and with_plain_spaces(data)
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if data and b"\r" in data else data
