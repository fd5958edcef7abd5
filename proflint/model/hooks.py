"""How to describe the hooks that a framework calls, in their order and at their frequency."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from msgspec import Struct

Unit = Literal["epoch", "batch", "other-batch", "action", "sometimes"]


class Each(Struct, frozen=True):
    """Hooks that run once for each `unit`. `other-batch` is a batch that the stage's length does not count."""

    unit: Unit
    body: Script


WORK = "<work>"
"""Where the framework runs the model."""
STEP = "<step>"
"""Where Lightning steps its own profiler."""
Script = tuple[str | Each, ...]

ACTIONS_PER_BATCH = 18
"""How often Lightning calls a profiler's `start` and `stop` for one training batch."""


def sometimes(*body: str | Each) -> Each:
    return Each("sometimes", body)


def hooks_in(script: Script) -> Iterator[str]:
    for part in script:
        if isinstance(part, Each):
            yield from hooks_in(part.body)
        elif part not in (WORK, STEP):
            yield part


class Hooks(Struct, frozen=True, dict=True):
    framework: str
    stages: dict[str, Script]
    other_hooks: frozenset[str]
    """Hooks that exist, but that an ordinary run does not depend on."""
    start_hook: str
    step_hook: str
    stop_hook: str
    removed_hooks: frozenset[str] = frozenset()
    """Hooks that older releases call."""

    @cached_property
    def names(self) -> frozenset[str]:
        return self.other_hooks.union(*(hooks_in(script) for script in self.stages.values()))
