"""Attributes that hold for the length of a `with` block."""

from collections.abc import Mapping


class Overriding:
    """A class, since `contextmanager` costs more than most of the blocks."""

    __slots__ = ("_owner", "_saved", "_settings")

    def __init__(self, owner: object, settings: Mapping[str, object]) -> None:
        self._owner, self._settings = owner, settings

    def __enter__(self) -> None:
        self._saved = {name: getattr(self._owner, name) for name in self._settings}
        for name, value in self._settings.items():
            setattr(self._owner, name, value)

    def __exit__(self, *_: object) -> None:
        for name, value in self._saved.items():
            setattr(self._owner, name, value)
