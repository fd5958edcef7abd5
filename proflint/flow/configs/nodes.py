"""What a configuration file holds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from proflint.flow.domain.limits import DEEPEST_CONFIG, MOST_CONFIG_VALUES
from proflint.flow.domain.site import Site
from proflint.source.decoding import SourceError

Format = Literal["yaml", "omegaconf", "json", "toml"]
"""OmegaConf's YAML differs in what counts as a number."""


class Opaque(Struct, frozen=True):
    """A value that cannot be known, or a whole file."""

    reason: str


class Node(Struct, frozen=True, eq=False):
    value: dict[str, Node] | list[Node] | Opaque | str | int | float | None
    site: Site
    """Its key, and a value that stands on the same line."""

    @property
    def entries(self) -> dict[str, Node]:
        return self.value if isinstance(self.value, dict) else {}

    def text_of(self, key: str) -> str | None:
        entry = self.entries.get(key)
        return entry.value if entry and isinstance(entry.value, str) else None

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.value if isinstance(self.value, list) else self.entries.values():
            yield from child.walk()


def too_deep() -> SourceError:
    return SourceError(f"it is nested deeper than the limit of {DEEPEST_CONFIG} levels", "flatten it")


def require_within_limits(values: int, depth: int) -> None:
    if depth > DEEPEST_CONFIG:
        raise too_deep()
    if values > MOST_CONFIG_VALUES:
        message = f"it holds more than the limit of {MOST_CONFIG_VALUES:,} values, with any aliases written out"
        raise SourceError(message, "keep the profiler's settings in a smaller file")
