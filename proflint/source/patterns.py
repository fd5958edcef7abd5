"""Path patterns in the syntax of `.gitignore`.

pathspec translates each pattern. Its `GitIgnoreSpec` judges only files, by all the folders above them, so it cannot
tell a walk which folders to enter: it would hide the whole tree under `*`, `!*/`, `!*.py`.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import RegexPattern

_WILDCARD = re.compile(r"\\.|\[.*\]|[*?/\s]")
_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": "\t ",
    "cntrl": "\0-\x1f\x7f",
    "digit": "0-9",
    "graph": "0-~!-.",
    "lower": "a-z",
    "print": " -.0-~",
    "punct": ":-@[-`{-~!-.",
    "space": "\t\n\r ",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
"""Git has these and pathspec does not. They leave out the slash, which no bracket matches."""


class _Pattern:
    def __init__(self, line: str) -> None:
        self.takes_back = line.startswith("!")
        self.folders_only = line.rstrip().endswith("/")
        self._glob = line.rstrip()[:-1] if self.folders_only else line
        self.literal = max(_WILDCARD.split(self._glob.removeprefix("!")), key=len)
        """Every path that matches contains this."""

    def matches(self, path: str) -> bool:
        found = self._compiled and self._compiled.match_file(path)
        # A match that ends at a slash is one of a folder above the path, unless the pattern asks for all below it.
        return found is not None and (not found.match[0].endswith("/") or self._glob.rstrip().endswith("/**"))

    @cached_property
    def _compiled(self) -> "RegexPattern | None":
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        try:
            return GitIgnoreSpecPattern(re.sub(r"(?<=\[)(?:\[:\w+:\]|[^\]])+", _spell_out_classes, self._glob))
        except (ValueError, KeyError, re.error):
            return None  # Git passes over a malformed pattern too.


def _spell_out_classes(in_brackets: re.Match[str]) -> str:
    return re.sub(r"\[:(\w+):\]", lambda named: _NAMED_CLASSES[named[1]], in_brackets[0])


class Patterns:
    """Paths are relative, use `/`, and end in `/` if they are folders."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._last_first = [_Pattern(line) for line in lines if line.strip() and not line.startswith("#")][::-1]

    def verdict(self, path: str) -> bool | None:
        """True if the path itself is matched, False if a `!` pattern takes it back, None if none speaks of it."""
        is_folder, path = path.endswith("/"), path.removesuffix("/")
        for pattern in self._last_first:
            # The first test spares most paths the regular expressions, and most runs the import of pathspec.
            if pattern.literal in path and (is_folder or not pattern.folders_only) and pattern.matches(path):
                return not pattern.takes_back
        return None

    def covers(self, path: str) -> bool:
        """Whether the path is matched, or a folder that holds it."""
        return any(self.verdict(path[: part.end()]) for part in re.finditer(r"[^/]+/?", path))
