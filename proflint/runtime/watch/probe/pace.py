"""Signs that the program did work between two calls of a profiler."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

_LEAST_WORK = 200e-6
"""Seconds of CPU time that an empty `with` block stays well under."""


class Pace:
    """Tells whether work was done since a profiler's start or last step, as it is in a loop that steps first."""

    def __init__(self) -> None:
        self.count_graph_nodes: Callable[[], int] = getattr(sys.modules["torch"]._C._autograd, "_get_sequence_nr", int)
        self._started: float | None = None
        self._nodes_at_start = self.nodes_at_step = self.count_graph_nodes()

    def start(self) -> None:
        self._started = time.thread_time()
        self._nodes_at_start = self.nodes_at_step = self.count_graph_nodes()

    def step(self) -> None:
        self.nodes_at_step = self.count_graph_nodes()

    @property
    def is_training(self) -> bool:
        """Whether autograd has built graphs under this profiler. Its counter then shows all work that matters."""
        return self.count_graph_nodes() != self._nodes_at_start

    @property
    def has_worked(self) -> bool:
        if self.is_training:
            return self.count_graph_nodes() != self.nodes_at_step
        return self._started is None or time.thread_time() - self._started >= _LEAST_WORK


def stops_inside_window(profiler: Any) -> bool:
    """Only then does it matter whether work followed the last step."""
    is_stepped = getattr(profiler, "record_steps", False) and profiler.step_num > 0
    return bool(is_stepped and profiler.current_action.name.startswith("RECORD"))
