"""Stretches of time, and the moments that fall in them."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat

Interval = tuple[float, float]
"""A start and an end, both included."""


def count_within(intervals: Sequence[Interval], moments: Iterable[float]) -> list[int]:
    """How many moments each of the sorted intervals holds. Where two overlap, the later one gets the moment."""
    edges: list[float] = []
    for start, end in intervals:
        if edges:
            edges[-1] = min(edges[-1], start)
        edges += start, math.nextafter(max(start, end), math.inf)
    counts = Counter(map(bisect_right, repeat(edges), moments)) if edges else Counter()
    return [counts[index] for index in range(1, len(edges), 2)]


def covered(intervals: Iterable[Interval]) -> float:
    """The time that lies in at least one interval."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(intervals):
        if end > reached:
            total += end - max(start, reached)
            reached = end
    return total
