"""Adds up a trace's events. They come in no fixed order, so a time or two of each is kept until all are known."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass

from proflint.runtime.event_kinds import CATEGORIES, Kind, is_compilation, kind_of
from proflint.runtime.launches import Correlated
from proflint.runtime.trace_events import Event

# Labels such as f"request {id}" can make every name a new one.
_MOST_NAMES = 20_000
_ROUNDING_US = 1.5


@dataclass(slots=True)
class Total:
    """All the spans of one name."""

    name: str
    kind: Kind
    compiles: bool = False
    count: int = 0
    duration_us: float = 0.0
    """An operator's leaves out the operators that it calls."""


_Call = tuple[float, float, Total, "_Call | None"]
"""An operator's start, end and total, and the operator that called it."""


class Tally:
    def __init__(self) -> None:
        self.first, self.last = math.inf, -math.inf
        self.operator_starts = array("d")
        self.launches, self.loose_launches, self.kernels = Correlated(), Correlated(), Correlated()
        self.longest_kernel_us = 0.0
        self.last_synchronize = -math.inf
        self.steps: list[Event] = []
        self.compilations: list[tuple[float, float]] = []
        self.capture_marks: list[tuple[float, Kind]] = []
        self._latest_calls: dict[int | str | None, _Call] = {}
        self._totals: dict[str | None, dict[str, Total]] = {category: {} for category in CATEGORIES}

    def totals(self, *kinds: Kind) -> Iterator[Total]:
        return (total for names in self._totals.values() for total in names.values() if total.kind in kinds)

    def add(self, events: list[Event]) -> None:
        # This runs for every event, hence one loop on local names.
        totals, latest_calls, first, last = self._totals, self._latest_calls, self.first, self.last
        add_operator, add_launch, add_kernel = self.operator_starts.append, self.launches.add, self.kernels.add
        for event in events:
            if event.ph != "X" or (names := totals.get(event.cat)) is None or (start := event.ts) is None:
                continue
            total = names.get(event.name) or _new_total(event, names)
            kind, duration = total.kind, event.dur
            end = start + duration
            total.count += 1
            total.duration_us += duration
            if kind == "operator":
                add_operator(start)
                # Torch writes each thread's operators in the order of their starts.
                caller = latest_calls.get(event.tid)
                while caller and not (caller[0] <= start < caller[1] and end < caller[1] + _ROUNDING_US):
                    caller = caller[3]
                if caller:
                    caller[2].duration_us -= duration
                latest_calls[event.tid] = start, end, total, caller
            elif kind == "other":
                continue
            elif kind == "launch":
                add_launch(event.args.correlation, start)
            elif kind == "kernel":
                add_kernel(event.args.correlation, start)
                if duration > self.longest_kernel_us:
                    self.longest_kernel_us = duration
            elif kind == "loose-launch":
                self.loose_launches.add(event.args.correlation, start)
            elif kind == "step":
                self.steps.append(event)
            elif kind != "label":
                self._add_mark(kind, start)
                continue
            if total.compiles:
                self.compilations.append((start, end))
            if start < first:
                first = start
            if end > last:
                last = end
        self.first, self.last = first, last

    def _add_mark(self, kind: Kind, start: float) -> None:
        if kind == "synchronize":
            self.last_synchronize = max(self.last_synchronize, start)
        elif kind in ("capture-begin", "capture-end"):
            self.capture_marks.append((start, kind))


def _new_total(event: Event, names: dict[str, Total]) -> Total:
    total = Total(event.name, kind_of(event.cat, event.name), is_compilation(event.name))
    if len(names) < _MOST_NAMES and total.kind != "step":
        names[event.name] = total
    return total
