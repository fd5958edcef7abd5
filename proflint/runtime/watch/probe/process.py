"""What the probe keeps about one process and its profilers."""

from __future__ import annotations

import itertools
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .arguments import is_lightnings
from .pace import Pace
from .threads import OtherThreads
from .writer import Log


class Watched:
    """One profiler of the program."""

    def __init__(self, number: int, schedule: object) -> None:
        self.number = number
        self.is_unscheduled = not schedule
        self.is_lightnings = is_lightnings(schedule)
        self.lightning_steps = 0
        self.pace = Pace()
        self.step_num = 0
        """What the profiler's own counter holds, unless the program has assigned to it."""
        self.is_stopping = False
        self.annotations: set[object] = set()
        self.updates: Counter[int] = Counter()
        """Each optimizer's steps, until the profiler's first."""


_THREAD_NUMBERS = itertools.count()


class Calls(threading.local):
    inside: Watched | None = None
    """The profiler whose method is running. What that method calls in turn is torch's business."""
    handler_of: Watched | None = None

    def __init__(self) -> None:
        # The system gives a new thread the identifier of one that has ended.
        self.thread = next(_THREAD_NUMBERS)


class Process:
    def __init__(self) -> None:
        self.log = Log()
        self.calls = Calls()
        self.numbers = itertools.count()
        self.capturing: set[Watched] = set()
        """The profilers without a schedule that are recording."""
        self.unstepped: set[Watched] = set()
        """The profilers with a schedule that have started, and have seen no step."""
        self.recording: dict[Watched, OtherThreads] = {}
        # By `id`, because the objects may be unhashable, and must neither be changed nor kept alive.
        self._owners: dict[int, tuple[weakref.ref[Any], Watched, str]] = {}

    def adopt(self, thing: object, watched: Watched, role: str) -> None:
        key = id(thing)
        self._owners[key] = (weakref.ref(thing, lambda _: self._owners.pop(key, None)), watched, role)

    def owner(self, thing: object) -> tuple[Watched | None, str]:
        entry = self._owners.get(id(thing))
        return (entry[1], entry[2]) if entry else (None, "")


current = Process()


def _begin_afresh() -> None:
    global current
    current = Process()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_begin_afresh)


def safely(action: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        return action(*arguments, **keywords)
    except Exception as error:
        with suppress(OSError):
            current.log.write("failure", error=repr(error))
        return None
