"""A project's configuration files, each parsed at most once."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from proflint.flow.configs.nodes import Format, Node, Opaque
from proflint.flow.domain.launch import LaunchRun, may_be_written
from proflint.flow.domain.site import Site
from proflint.source.data_files import is_yaml_path
from proflint.source.decoding import SourceError
from proflint.source.document import Document, display_path
from proflint.source.memory import remembered
from proflint.source.project import Project


def parse(document: Document, format: Format | None = None) -> Node:
    """By default as its name suggests. Raises `SourceError`."""
    if format is None:
        format = "omegaconf" if is_yaml_path(document.file) else "json" if _is_json(document.file) else "toml"
    return _parse(document, format)


def _is_json(file: Path) -> bool:
    return file.suffix.lower() == ".json"


@remembered
def _parse(document: Document, format: Format) -> Node:
    if format in ("json", "toml"):
        from proflint.flow.configs import plain_nodes

        return plain_nodes.parse(document, format == "json")
    from proflint.flow.configs import yaml_nodes

    return yaml_nodes.parse(document, format == "omegaconf")


class ConfigFiles:
    def __init__(self, project: Project, yaml: list[str]) -> None:
        self._project, self._yaml = project, yaml
        self._read = cache(self._parsed)
        self._is_stale: Callable[[str], bool] = lambda file: False
        self.loaded: set[str] = set()
        """The files that some run of a program has loaded."""
        self.compositions: dict[tuple[str, str], set[str]] = {}
        """By the folder and the primary config, the scripts whose runs have asked Hydra for that composition."""
        self.built: set[tuple[Path, int]] = set()
        """By file and offset, the declarations that some run has instantiated."""

    def under(self, run: LaunchRun | None) -> ConfigFiles:
        """The same files as a launch finds them. One that an earlier command may write exists, and is not known."""
        if run is None:
            return self
        view = copy.copy(self)
        view._is_stale = run.is_stale
        return view

    def exists(self, file: str) -> bool:
        return self._project.has_file(file) or self._is_stale(file)

    def is_folder(self, path: str) -> bool:
        return self._project.has_folder(path)

    def below(self, folder: str) -> list[str]:
        """The project's YAML files in a folder, at any depth."""
        return [file for file in self._yaml if file.startswith(os.path.join(os.path.normpath(folder), ""))]

    def read(self, file: str, format: Format, asked_at: Site) -> Node:
        """A file that cannot be read is `Opaque`."""
        node = Opaque(may_be_written(file)) if self._is_stale(file) else self._read(file, format)
        return Node(node, asked_at) if isinstance(node, Opaque) else node

    def peek(self, file: str) -> Node | None:
        """A YAML file, unless it cannot be read."""
        node = self._read(file, "omegaconf")
        return None if isinstance(node, Opaque) or self._is_stale(file) else node

    def _parsed(self, file: str, format: Format) -> Node | Opaque:
        try:
            node = parse(self._project.data_document(Path(file)), format)
        except SourceError as error:
            place = display_path(file) + (f":{error.line}" if error.line > 1 else "")
            return Opaque(f"{place} was not read: {error.message}")
        return Opaque(f"{display_path(file)} was not read: {node.value.reason}") if type(node.value) is Opaque else node

    def candidates(self, path: str, scripts: list[str]) -> list[str]:
        """The files of the project that a path may mean. A program is started beside its script or above it."""
        starts = [root for script in scripts for root in self._project.import_roots(os.path.dirname(script))]
        found = dict.fromkeys(os.path.normpath(os.path.join(start, path)) for start in starts)
        return [each for each in found if any(map(Path(each).is_relative_to, starts)) and self.exists(each)]
