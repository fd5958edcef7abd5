"""Tells a recording that keeps growing by the memory of its process, since torch shows nothing of an open one."""

from dataclasses import dataclass

from proflint.runtime.watch.log import ProcessLog
from proflint.runtime.watch.recording import Window

_TOO_MUCH = 500_000_000
_MOST_AT_ONCE = 50_000_000
"""What one sample, a second after the last, may count for. Loading a model is a few jumps, and not a slope."""


@dataclass
class _Slope:
    first: int
    highest: int
    counted: int = 0


class Growth:
    def __init__(self) -> None:
        self._slopes: dict[Window, _Slope] = {}

    def sample(self, log: ProcessLog) -> None:
        for window in (windows[-1] for windows in log.windows.values() if windows[-1].is_open):
            from proflint.runtime.watch.processes import private_memory  # Most sound jobs never need psutil.

            if (memory := private_memory(log.pid)) is not None:
                self.add(window, memory)

    def add(self, window: Window, memory: int) -> None:
        slope = self._slopes.setdefault(window, _Slope(memory, memory))
        slope.counted += min(max(memory - slope.highest, 0), _MOST_AT_ONCE)
        slope.highest = max(slope.highest, memory)
        if slope.counted >= _TOO_MUCH:
            window.growth = slope.highest - slope.first
