"""Tells whether the file that an export writes may be moved or read before the next export replaces it."""

from collections.abc import Iterator, Set
from pathlib import PurePosixPath

from proflint.flow.domain.conditions import LoopId
from proflint.flow.domain.values import Const, Unknown, Value, identity, text
from proflint.flow.timeline.events import Event, Timeline


def unused_path(event: Event, timeline: Timeline, between: Set[LoopId] | None = None) -> Value | None:
    """Returns an export's path, or None if other code may use the file: anywhere, or in the loops `between`."""
    path = event.path and event.path.as_text()
    if not isinstance(path, Const | Unknown) or (text(path) or "").startswith("/dev/"):
        return None
    if between and _may_be_kept(path, timeline, between):
        return None
    loops = timeline.loops_using_paths.get(identity(path))
    is_used_later = between is not None and loops is not None and loops.isdisjoint(between)
    return path if is_used_later or identity(path) not in timeline.paths_used_elsewhere else None


def _may_be_kept(path: Value, timeline: Timeline, between: Set[LoopId]) -> bool:
    """Whether unseen code in these loops is handed the file's folder, or a name that is built like the file's."""
    handed = [key for key, loops in timeline.loops_handing_on.items() if not loops.isdisjoint(between)]
    folders, pattern = set(map(identity, _folders_of(path))), _pattern_of(path)
    alike = (key for key in handed if isinstance(key, Unknown) and pattern.strip("*") and _pattern_of(key) == pattern)
    return not folders.isdisjoint(handed) or any(alike)


def _pattern_of(path: Value) -> str:
    """The text of a path, with a star for each part that is not known."""
    if isinstance(path, Unknown) and path.recipe and path.recipe[0] in ("text", "+"):
        return "".join(map(_pattern_of, path.recipe[1]))
    return "*" if (known := text(path)) is None else known


def _folders_of(path: Value) -> Iterator[Value]:
    """The values that a path begins with, and that may name a folder above it."""
    while isinstance(path, Unknown) and path.recipe and path.recipe[0] in ("text", "+", "/"):
        yield (path := path.recipe[1][0].as_text())
    if isinstance(path, Const) and isinstance(path.value, str):
        yield from (Const(str(folder), path.defaults) for folder in PurePosixPath(path.value + "_").parents)
