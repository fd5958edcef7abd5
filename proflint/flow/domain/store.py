"""The program's memory, with a journal so that a branch or a trial pass can be undone."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import count

from proflint.flow.domain.finder import Finder
from proflint.flow.domain.values import UNBOUND, Cells, Value, alternatives

Address = tuple[Cells, Hashable]
Changes = dict[Address, Value]
_clock = count(1)  # Shared, since a closure from one pass may be run in another.


class Mark:
    """A place in the journal. Within its `with` block, what is written to older cells can be undone."""

    __slots__ = ("_outer", "_store", "horizon", "position")

    def __init__(self, store: "Store", position: int) -> None:
        self._store, self._outer, self.position = store, store.horizon, position
        self.horizon = next(_clock)
        """Cells born after this are new since the mark: nothing from before can see them, so they need no undoing."""

    def __enter__(self) -> "Mark":
        self._store.horizon = self.horizon
        return self

    def __exit__(self, *_: object) -> None:
        self._store.horizon = self._outer


class Store:
    def __init__(self, *finders: Finder) -> None:
        self._finders = finders
        self._journal: list[tuple[Cells, Hashable, Value]] = []
        self.horizon = 0
        self._is_permanent = False

    def allocate(self) -> Cells:
        return Cells(0 if self._is_permanent else next(_clock))

    def renew(self, cells: Cells) -> None:
        """Makes cells count as new since every mark so far, so that they are not merged on the way out."""
        cells.born = next(_clock)

    def write(self, cells: Cells, key: Hashable, value: Value) -> None:
        if cells.born <= self.horizon:
            self._journal.append((cells, key, cells.values.get(key, UNBOUND)))
        if value is UNBOUND:
            cells.values.pop(key, None)
            return
        cells.values[key] = value
        for each in () if value.is_scalar else alternatives(value):
            if not each.is_scalar:
                cells.ever_held.setdefault(each, set()).add(key)
                for finder in self._finders:
                    if cells in finder.watched:
                        finder.notice(each)

    def marked(self) -> Mark:
        return Mark(self, len(self._journal))

    @contextmanager
    def permanently(self) -> Iterator[None]:
        """Nothing written inside is ever undone, and what is allocated inside counts as older than every mark."""
        saved = self._journal, self.horizon, self._is_permanent
        self._journal, self.horizon, self._is_permanent = [], 0, True
        try:
            yield
        finally:
            self._journal, self.horizon, self._is_permanent = saved

    def changes(self, mark: Mark) -> Changes:
        return {
            (cells, key): cells.values.get(key, UNBOUND)
            for cells, key, _ in self._journal[mark.position :]
            if cells.born <= mark.horizon
        }

    def changes_at_jump(self, mark: Mark, dead: Cells | None) -> Changes:
        """Also to objects that are newer than the mark, since the branches that the jump leaves will undo those."""
        return {
            (cells, key): cells.values.get(key, UNBOUND)
            for cells, key, _ in self._journal[mark.position :]
            if cells.born <= mark.horizon or cells is not dead
        }

    def undo(self, mark: Mark) -> None:
        while len(self._journal) > mark.position:
            cells, key, previous = self._journal.pop()
            if cells.born > mark.horizon:
                continue
            if previous is UNBOUND:
                cells.values.pop(key, None)
            else:
                cells.values[key] = previous

    def apply(self, changes: Changes) -> None:
        for (cells, key), value in changes.items():
            self.write(cells, key, value)


def read(address: Address) -> Value:
    return address[0].values.get(address[1], UNBOUND)
