"""Streams the events out of a Chrome trace.

Nearly all of them are decoded in long runs, by msgspec, into records of a few fields. Where a run ends is a guess, but
a safe one: a run that is cut at any other place than the end of an event does not decode. What no run covers, such as
the metadata or a damaged stretch, is read value by value.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec

from proflint.runtime.json_cursor import JsonCursor, value_at
from proflint.runtime.trace_text import TraceError

_Microseconds = Annotated[float, msgspec.Meta(gt=-1e30, lt=1e30)]


class Arguments(msgspec.Struct, frozen=True, gc=False):
    correlation: Any = None
    """The id that a launch shares with its kernels."""


class Event(msgspec.Struct, gc=False):
    ph: str
    cat: str | None = None
    name: str = ""
    tid: int | str | None = None
    ts: _Microseconds | None = None
    dur: _Microseconds = 0.0
    args: Arguments = Arguments()


_decode_run = msgspec.json.Decoder(list[Event]).decode
_BETWEEN_OBJECTS = re.compile(r"\}\s*,\s*(?=\{)")
_FIRST_SEARCH = 1024
# Torch writes one of these before anything that a program can damage.
_TRACE_KEYS = frozenset({"schemaVersion", "deviceProperties", "computeProperties", "distributedInfo", "traceEvents"})


class EventStream:
    """Iterates lists of events, and raises `TraceError` after the last one that can be read."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self.distributed_info: object = None
        self.looks_like_trace = False
        """Tells a damaged trace from a damaged file of another kind."""
        self._cursor = JsonCursor(chunks)

    def __iter__(self) -> Iterator[list[Event]]:
        opener = self._cursor.peek()
        try:
            if opener == "{":
                yield from self._object()
            elif opener == "[":
                # The format allows a bare list of events, and early torch releases wrote one.
                yield from self._list()
            elif not opener:
                raise TraceError("cut-off", "the file is empty")
            elif opener.isdigit() or opener in '"-':
                raise TraceError("not-a-trace", "JSON with no traceEvents list")
            else:
                raise TraceError("invalid", f"not valid JSON: it begins with {opener!r}")
        except RecursionError:
            raise TraceError("invalid", "the JSON is nested too deeply") from None
        self._cursor.expect_end()

    def _object(self) -> Iterator[list[Event]]:
        has_events = False
        for key in self._cursor.keys():  # noqa: SIM118
            self.looks_like_trace |= key in _TRACE_KEYS
            if key == "traceEvents" and self._cursor.peek() == "[":
                has_events = True
                yield from self._list()
            elif key == "distributedInfo":
                self.distributed_info = self._cursor.value()
            else:
                self._cursor.skip()
        if not has_events:
            self.looks_like_trace = False
            raise TraceError("not-a-trace", "JSON with no traceEvents list")

    def _list(self) -> Iterator[list[Event]]:
        cursor, tried = self._cursor, None
        for _ in cursor.items():
            # One run for each chunk: what it leaves is the last event or two, or else will not decode as a run.
            if cursor.text is not tried:
                run = self._run()
                tried = cursor.text
                if run:
                    self.looks_like_trace = True
                    yield run
                    continue
            value = cursor.value()
            if _is_event(value):
                self.looks_like_trace = True
                with suppress(msgspec.ValidationError, UnicodeError):
                    yield [msgspec.convert(value, Event)]
            elif not self.looks_like_trace:
                raise TraceError("not-a-trace", "a JSON list that holds no trace events")

    def _run(self) -> list[Event]:
        """Moves past the events at hand, up to the last whole one, unless something is odd about one of them."""
        text, start = self._cursor.text, self._cursor.position
        end = _end_of_run(text, start)
        try:
            events = _decode_run(f"[{text[start:end]}]")
        except msgspec.DecodeError:
            return []
        # A parser's error counts the lines before it, and each chunk ends in one.
        self._cursor.text, self._cursor.position = text[end:], 0
        return events


def _end_of_run(text: str, start: int) -> int:
    """A late place between two objects of which the second is an event, or `start`. Arguments hold objects too."""
    reach = _FIRST_SEARCH
    while True:
        low = max(start, len(text) - reach)
        tail = text[low:]
        for gap in _BETWEEN_OBJECTS.finditer(tail):
            with suppress(ValueError):
                if _is_event(value_at(tail, gap.end())[0]):
                    return low + gap.start() + 1
        if low == start:
            return start
        reach *= 2


def _is_event(value: object) -> bool:
    return type(value) is dict and type(value.get("ph")) is str
