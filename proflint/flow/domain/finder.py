"""Searches the heap for objects of some kind, and remembers where there are none."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from proflint.flow.domain.values import Cells, Class, Function, Scope, Value


class Finder:
    def __init__(
        self, is_wanted: Callable[[Value], bool], through: Callable[[Value], bool] = lambda value: True
    ) -> None:
        self._is_wanted, self._through = is_wanted, through
        self._barren: set[Value] = set()
        self._fruitful: set[Value] = set()
        """Those that hold a wanted value for good, which no variable does."""
        self.watched: set[Cells] = set()
        """The cells that the barren values are made of."""

    def notice(self, value: Value) -> None:
        """To be told of every write to the cells that it watches."""
        if self.leading([value]):
            self._barren.clear()
            self.watched.clear()

    def finds_any(self, values: Sequence[Value]) -> bool:
        return not self._fruitful.isdisjoint(values) or any(map(self._is_wanted, values)) or bool(self.leading(values))

    def leading(self, values: Iterable[Value]) -> dict[Value, None]:
        """Of all that `values` lead to, those that are wanted or lead on to one that is."""
        barren = self._barren
        holders: dict[Value, list[Value]] = {each: [] for each in values if not each.is_scalar and each not in barren}
        if not holders:
            return {}
        reached = list(holders)
        for value in reached:
            for part in value.parts() if self._through(value) else ():
                if not part.is_scalar and part not in barren:
                    if part not in holders:
                        reached.append(part)
                    holders.setdefault(part, []).append(value)
        found = [each for each in reached if self._is_wanted(each)]
        leading = dict.fromkeys(found)
        self._fruitful.update(found)
        for value in found:
            for holder in holders[value]:
                if value in self._fruitful and type(holder) not in (Function, Scope):
                    self._fruitful.add(holder)
                if holder not in leading:
                    leading[holder] = None
                    found.append(holder)
        for value in reached:
            if value not in leading:
                barren.add(value)
                self.watched.update(_cells_of(value))
        return leading


def _cells_of(value: Value) -> Iterator[Cells]:
    scope = value.scope if isinstance(value, Function) else None
    while scope is not None:
        yield scope.cells
        scope = scope.parent
    if cells := getattr(value, "cells", None):
        yield cells


def reachable(
    values: Iterable[Value], through: Callable[[Value], bool] = lambda value: not isinstance(value, (Function, Class))
) -> list[Value]:
    """By default the data that they lead to, without going on through code."""
    reached = [value for value in dict.fromkeys(values) if not value.is_scalar]
    visited = set(reached)
    for value in reached:
        for part in value.parts() if through(value) else ():
            if not part.is_scalar and part not in visited:
                visited.add(part)
                reached.append(part)
    return reached
