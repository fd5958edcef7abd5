"""How much the program's other threads work while a profiler records, since it does not see them."""

from __future__ import annotations

import sys
import threading
import time
from contextlib import suppress


class OtherThreads:
    """The CPU time that Python threads other than this one use from now on."""

    def __init__(self) -> None:
        self._own = threading.current_thread()
        self._before = _cpu_times()
        self._ended: dict[threading.Thread, float] = {}

    def thread_ends(self) -> None:
        self._ended[threading.current_thread()] = time.thread_time()

    def busiest(self) -> tuple[str, float] | None:
        """A thread's name and its seconds."""
        times = {**_cpu_times(), **self._ended}
        used = [(each.name, times[each] - self._before.get(each, 0)) for each in times if each is not self._own]
        return max(used, key=lambda each: each[1], default=None)


def _cpu_times() -> dict[threading.Thread, float]:
    times = {}
    for thread in threading.enumerate():
        if sys.platform == "linux" and thread.native_id is not None:
            # The clock that `pthread_getcpuclockid` gives. That call can crash on a thread that has just ended.
            with suppress(OSError):
                times[thread] = time.clock_gettime(~thread.native_id << 3 | 6)
    return times
