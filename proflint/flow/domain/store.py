"""The program's memory, with a journal so that a branch or a trial pass can be undone."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import count

from proflint.flow.domain.finder import Finder
from proflint.flow.domain.values import UNBOUND, Cells, Value, alternatives

Address = tuple[Cells, Hashable]
Changes = dict[Address, Value]
_clock = count(1)  # Shared, since a closure from one pass may be run in another.
Mark = tuple[int, int, int]
"""A position in the journal, its horizon, and the horizon before it."""


class Store:
    def __init__(self, *finders: Finder) -> None:
        self._finders = finders
        self._journal: list[tuple[Cells, Hashable, Value]] = []
        self._horizon = 0
        """Cells born after this are new since the last mark. Nothing older can see them, so they need no undoing."""
        self._is_permanent = False

    def allocate(self) -> Cells:
        return Cells(0 if self._is_permanent else next(_clock))

    def renew(self, cells: Cells) -> None:
        """Makes cells count as new since every mark so far, so that they are not merged on the way out."""
        cells.born = next(_clock)

    def write(self, cells: Cells, key: Hashable, value: Value) -> None:
        if cells.born <= self._horizon:
            self._journal.append((cells, key, cells.values.get(key, UNBOUND)))
        if value is UNBOUND:
            cells.values.pop(key, None)
            return
        cells.values[key] = value
        if value.is_scalar:
            return
        for option in alternatives(value):
            if not option.is_scalar:
                cells.ever_held.setdefault(option, set()).add(key)
                for finder in self._finders:
                    if cells in finder.watched:
                        finder.notice(option)

    def mark(self) -> Mark:
        """What is written from here on can be undone. Every mark ends in `undo` or in `keep`."""
        outer, self._horizon = self._horizon, next(_clock)
        return len(self._journal), self._horizon, outer

    def keep(self, mark: Mark) -> None:
        self._horizon = mark[2]

    def undo(self, mark: Mark) -> Changes:
        """Returns what it has undone."""
        position, horizon, self._horizon = mark
        journal, changes = self._journal, {}
        if len(journal) > position:
            entries = journal[position:]
            del journal[position:]
            for cells, key, previous in entries:
                if cells.born <= horizon and (address := (cells, key)) not in changes:
                    if previous is UNBOUND:
                        changes[address] = cells.values.pop(key, UNBOUND)
                    else:
                        changes[address], cells.values[key] = cells.values.get(key, UNBOUND), previous
        return changes

    @contextmanager
    def permanently(self) -> Iterator[None]:
        """Nothing written inside is ever undone, and what is allocated inside counts as older than every mark."""
        saved = self._journal, self._horizon, self._is_permanent
        self._journal, self._horizon, self._is_permanent = [], 0, True
        try:
            yield
        finally:
            self._journal, self._horizon, self._is_permanent = saved

    def changes_at_jump(self, mark: Mark, dead: Cells | None) -> Changes:
        """Also to objects that are newer than the mark, since the branches that the jump leaves will undo those."""
        position, horizon, _ = mark
        return {
            (cells, key): cells.values.get(key, UNBOUND)
            for cells, key, _ in self._journal[position:]
            if cells.born <= horizon or cells is not dead
        }

    def apply(self, changes: Changes) -> None:
        for (cells, key), value in changes.items():
            self.write(cells, key, value)


def read(address: Address) -> Value:
    return address[0].values.get(address[1], UNBOUND)
