"""Walks through JSON text that comes in chunks, holding only the part at hand."""

import json
import re
from collections.abc import Iterator
from typing import Any

from proflint.runtime.trace_text import CHUNK, TraceError

_SPACE = re.compile(r"[ \t\n\r]*")
# What a cut leaves of a number, of a word such as `true`, or of an escape.
_STUMP = re.compile(r"[\w.+\\-]*\Z")
_CONTEXT = 30
_CLOSERS = {"[": "]", "{": "}"}

value_at = json.JSONDecoder().raw_decode


class JsonCursor:
    """A place in a JSON text. Its methods raise `TraceError` where the text is damaged."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self.text = ""
        self.position = 0
        self._chunks = chunks
        self._damage: TraceError | None = None

    def peek(self) -> str:
        """The next character that is no space, or "" at the end."""
        while True:
            space = _SPACE.match(self.text, self.position)
            assert space
            self.position = space.end()
            if self.position < len(self.text) or not self._read_more():
                return self.text[self.position : self.position + 1]

    def items(self) -> Iterator[None]:
        """Enters the list or object ahead, and pauses before each item. The caller moves past one item, or more."""
        closer = _CLOSERS[self._expect("[{")]
        if self.peek() == closer:
            self.position += 1
            return
        yield
        while self._expect("," + closer) == ",":
            yield

    def keys(self) -> Iterator[str]:
        """Enters the object ahead, and pauses before each value."""
        for _ in self.items():
            if self.peek() != '"':
                raise self._unexpected("a key")
            key = self.value()
            self._expect(":")
            yield key

    def value(self) -> Any:
        self.peek()
        while (found := self._value_at_hand()) is None:
            if not self._read_more():
                raise _cut_off()
        return found[0]

    def skip(self) -> None:
        """Moves past a value. One that goes on beyond the text at hand is entered, so that it is never held whole."""
        opener = self.peek()
        if opener not in _CLOSERS:
            self.value()
        elif self._value_at_hand() is None:
            for _ in self.keys() if opener == "{" else self.items():
                self.skip()

    def expect_end(self) -> None:
        if self.peek():
            raise self._unexpected("the end of the file")

    def _value_at_hand(self) -> tuple[Any] | None:
        """Moves past the value ahead, unless it may go on in the next chunk."""
        try:
            value, end = value_at(self.text, self.position)
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated string") or _STUMP.match(self.text, error.pos):
                return None
            raise self._invalid(error.msg.removesuffix(" at"), error.pos) from None
        except ValueError:
            raise self._invalid("a number is too long", self.position) from None
        if type(value) in (int, float) and _STUMP.match(self.text, end):
            return None
        self.position = end
        return (value,)

    def _expect(self, characters: str) -> str:
        found = self.peek()
        if not found or found not in characters:
            raise self._unexpected(" or ".join(map(repr, characters)))
        self.position += 1
        return found

    def _read_more(self) -> bool:
        """At least doubles what is left, so that a long value is not parsed again for each of its chunks."""
        parts = [self.text[self.position :]]
        wanted = max(CHUNK, len(parts[0]))
        try:
            while wanted > 0 and (chunk := next(self._chunks, None)) is not None:
                parts.append(chunk)
                wanted -= len(chunk)
        except TraceError as error:
            # The text before the damage is still of use.
            self._damage = error
        if len(parts) == 1:
            if self._damage:
                raise self._damage
            return False
        self.text, self.position = "".join(parts), 0
        return True

    def _unexpected(self, wanted: str) -> TraceError:
        return self._invalid(f"expecting {wanted}", self.position) if self.peek() else _cut_off()

    def _invalid(self, cause: str, position: int) -> TraceError:
        near = " ".join(self.text[max(0, position - _CONTEXT) : position + _CONTEXT].split())
        return TraceError("invalid", f"not valid JSON: {cause[0].lower()}{cause[1:]}, near `{near}`")


def _cut_off() -> TraceError:
    return TraceError("cut-off", "the file ends in the middle of the JSON")
