"""Which project a file belongs to, and the files of that project."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from proflint.source.config import Config
from proflint.source.project import ROOT_MARKERS
from proflint.source.walk import SITE_FOLDERS, walk


class Root(NamedTuple):
    folder: str
    is_loose: bool = False
    """Whether it may be any folder, such as a home, in which only the scripts and packages belong together."""
    package: str = ""
    """The one package that belongs to it, if the folder is only known as what holds that."""

    def files(self, config_for: Callable[[Path], Config]) -> list[str]:
        found = walk(self.folder, lambda folder: config_for(Path(folder, "_")), self._is_part)
        return [file for file, _ in found]

    def _is_part(self, folder: str) -> bool:
        is_package = folder == self.package if self.package else os.path.exists(os.path.join(folder, "__init__.py"))
        return not self.is_loose or os.path.dirname(folder) != self.folder or is_package


def root_finder(named_folders: Sequence[str]) -> Callable[[str], Root]:
    """From a folder to the top of its repository, else its nearest project, else the named folder that holds it."""
    prefixes = {each: os.path.join(each, "") for each in named_folders}

    @cache
    def nearest(folder: str, markers: frozenset[str]) -> str | None:
        if os.path.basename(folder) in SITE_FOLDERS:
            return None  # What is installed is no part of the project that holds the environment.
        if any(os.access(f"{folder}{os.sep}{marker}", os.F_OK) for marker in markers):
            return folder
        parent = os.path.dirname(folder)
        return None if parent == folder else nearest(parent, markers)

    @cache
    def is_unpacked_wheel(folder: str) -> bool:
        """A release is a project by itself, whatever lies beside it."""
        return len(list(Path(folder).glob("*.dist-info"))) == 1

    @cache
    def root_of(folder: str) -> Root:
        if repository := nearest(folder, frozenset({".git"})):
            return Root(repository)
        inside = os.path.join(folder, "")
        tops = [each for each, prefix in prefixes.items() if inside.startswith(prefix)]
        for prefix in (prefixes[each] for each in tops if each != folder):
            if is_unpacked_wheel(child := prefix + folder.removeprefix(prefix).partition(os.sep)[0]):
                return Root(child)
        if project := nearest(folder, ROOT_MARKERS):
            return Root(min([project, *tops], key=len))
        top, package = min(tops, key=len, default=folder), ""
        while os.path.exists(os.path.join(top, "__init__.py")) and top != os.path.dirname(top):
            top, package = os.path.dirname(top), top
        return Root(top, bool(package) or not tops, package)

    return root_of
