"""Searches the heap for objects of some kind, and remembers where there are none."""

from collections.abc import Callable, Iterable, Sequence

from proflint.flow.domain.values import Cells, Function, Scope, Value, is_code

_WITH_VARIABLES = (Function, Scope)


class Finder:
    def __init__(self, is_wanted: Callable[[Value], bool], through: Callable[[Value], bool] | None = None) -> None:
        self._is_wanted, self._through = is_wanted, through
        self._barren: set[Value] = set()
        self._fruitful: set[Value] = set()
        """Those that hold a wanted value for good, which no variable does."""
        self.watched: set[Cells | None] = set()
        """The cells that the barren values are made of."""

    def notice(self, value: Value) -> None:
        """To be told of every write to the cells that it watches."""
        if value in self._fruitful or (value not in self._barren and self.finds_any([value])):
            self._barren.clear()
            self.watched.clear()

    def finds_any(self, values: Sequence[Value]) -> bool:
        for value in values:
            if not value.is_scalar and (value not in self._barren or self._is_wanted(value)):
                is_known = not self._fruitful.isdisjoint(values) or any(map(self._is_wanted, values))
                return is_known or self._leads_to_one(values)
        return False

    def _leads_to_one(self, values: Sequence[Value]) -> bool:
        """Like `leading`, but it stops at the first."""
        barren, fruitful, through = self._barren, self._fruitful, self._through
        holders: dict[Value, Value | None] = {each: None for each in values if not (each.is_scalar or each in barren)}
        reached = list(holders)
        for value in reached:
            for part in value.parts() if through is None or through(value) else ():
                if part.is_scalar or part in barren or part in holders:
                    continue
                if part in fruitful or self._is_wanted(part):
                    holder: Value | None = value
                    while holder is not None and type(holder) not in _WITH_VARIABLES:
                        fruitful.add(holder)
                        holder = holders[holder]
                    return True
                reached.append(part)
                holders[part] = value
        self._note_barren(reached)
        return False

    def leading(self, values: Iterable[Value]) -> dict[Value, None]:
        """Of all that `values` lead to, those that are wanted or lead on to one that is."""
        barren, through = self._barren, self._through
        reached = [each for each in values if not each.is_scalar and each not in barren]
        if not reached:
            return {}
        holders: dict[Value, list[Value]] = {each: [] for each in reached}
        reached = list(holders)
        for value in reached:
            for part in value.parts() if through is None or through(value) else ():
                if part in holders:
                    holders[part].append(value)
                elif not part.is_scalar and part not in barren:
                    reached.append(part)
                    holders[part] = [value]
        found = list(filter(self._is_wanted, reached))
        leading = dict.fromkeys(found)
        self._fruitful.update(found)
        for value in found:
            for holder in holders[value]:
                if value in self._fruitful and type(holder) not in _WITH_VARIABLES:
                    self._fruitful.add(holder)
                if holder not in leading:
                    leading[holder] = None
                    found.append(holder)
        self._note_barren([each for each in reached if each not in leading])
        return leading

    def _note_barren(self, values: list[Value]) -> None:
        self._barren.update(values)
        for value in values:
            if type(value) is not Function:
                self.watched.add(getattr(value, "cells", None))
                continue
            scope: Scope | None = value.scope
            while scope is not None:
                self.watched.add(scope.cells)
                scope = scope.parent


def reachable(
    values: Iterable[Value], through: Callable[[Value], bool] = lambda value: not is_code(value)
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
