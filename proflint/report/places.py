"""The places of findings, in words and as CI wants them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from proflint.report.terminal import printable
from proflint.source.document import Document, SourceError, read_document

if TYPE_CHECKING:
    from proflint.finding import Finding, Location


def describe(location: Location) -> str:
    cell = "" if location.cell is None else f"cell {location.cell}:"
    return f"{printable(location.path)}:{cell}{location.line}:{location.column}"


def explanation(finding: Finding) -> list[str]:
    """The message and what goes with it, a line each. A notebook's cell is named, as only the file can be marked."""
    place = "" if finding.cell is None else f"cell {finding.cell}, line {finding.line}: "
    lines = [place + finding.message, *(f"{name}: {note}" for name, note in finding.notes)]
    return [printable(line) for line in lines]


def in_repository(path: str) -> str:
    """From the top of the checkout, whatever the working folder is. A path in no checkout is left as it is."""
    file = Path(os.path.abspath(path))
    # The working folder's comes before the file's own, which may be a submodule.
    for top in (os.environ.get("GITHUB_WORKSPACE"), _repository_of(Path.cwd()), _repository_of(file.parent)):
        if top and file.is_relative_to(top):
            return file.relative_to(top).as_posix()
    return path.replace(os.sep, "/")


def _repository_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def document_finder(documents: Mapping[str, Document]) -> Callable[[str], Document | None]:
    """By path, from `documents` or else from disk."""

    @cache
    def document(path: str) -> Document | None:
        try:
            return documents.get(path) or read_document(Path(path))
        except SourceError:
            return None

    return document
