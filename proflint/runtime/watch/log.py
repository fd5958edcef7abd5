"""Reads the logs that the probe writes, also while it is still writing them."""

import json
import os
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from proflint.runtime.watch.recording import Contents, Cost, SavedFile, Thread, Window


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    span: tuple[int, int, int, int] | None
    """First and last line, then first and last column in bytes from 0. Python records it since 3.11."""
    is_library: bool
    cell: int | None = None


@dataclass
class Entry:
    """One call, or `times` equal ones in a row."""

    kind: str
    profiler: int | None
    stack: tuple[Frame, ...]
    """The innermost frame, then those of the user's own code."""
    fields: dict[str, Any]
    times: int = 1


@dataclass
class ProcessLog:
    pid: int = 0
    torch: str = ""
    entries: list[Entry] = field(default_factory=list)
    sources: dict[str, bytes] = field(default_factory=dict)
    """The user's files, as they were when the process first called a profiler from them."""
    cells: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By the file name that IPython made up for it, a cell's execution count and the Python that it became."""
    windows: dict[int, list[Window]] = field(default_factory=dict)
    files: dict[int, list[SavedFile]] = field(default_factory=dict)
    costs: defaultdict[int, Cost] = field(default_factory=lambda: defaultdict(Cost))
    unstepped: dict[int, Entry] = field(default_factory=dict)
    """The latest count of optimizer steps before a profiler's first step. All four are by the profiler's number."""
    failures: list[str] = field(default_factory=list)
    """Bugs in the probe. The entries may then lack calls that were made."""
    reached_exit: bool = False
    raised: bool = False
    """Whether an uncaught exception ended it."""


class LogFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._readers: dict[str, _Reader] = {}

    def read(self) -> list[ProcessLog]:
        """Brings the logs up to date, and reads no line twice."""
        for name in os.listdir(self.folder):
            if name.endswith(".log") and name not in self._readers and (self.folder / name).stat().st_size:
                self._readers[name] = _Reader(self.folder / name)
        return sorted((reader.read() for reader in self._readers.values()), key=lambda log: log.pid)


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0
        self._log = ProcessLog()
        self._stacks: dict[int, tuple[Frame, ...]] = {}
        self._builders: dict[int | None, tuple[Frame, ...]] = {}
        # The steps since anything else happened. Counting them keeps a run of a million steps small.
        self._repeating: dict[tuple[object, ...], Entry] = {}
        self._last_step: Entry | None = None
        self._counted = 0

    def read(self) -> ProcessLog:
        # The steps after the last line are in the probe's counter alone. Read later, it might be ahead of the lines.
        repeats, lost_lines = array("Q", Path(f"{self._path}.counters").read_bytes())
        if lost_lines and not self._log.failures:
            self._log.failures.append(
                "it could not write its log, as when the disk is full or it has no descriptor left"
            )
        with self._path.open("rb") as lines:
            lines.seek(self._position)
            for line in lines:
                if not line.endswith(b"\n"):  # A process that is killed, or still running, may leave half a line.
                    break
                self._position += len(line)
                record = json.loads(line)
                self._count(record.get("repeats", 0))
                self._add(record.pop("kind"), record)
        self._count(repeats)
        return self._log

    def _count(self, repeats: int) -> None:
        if self._last_step is not None and repeats > self._counted:
            self._last_step.times += repeats - self._counted
            self._counted = repeats

    def _add(self, kind: str, record: dict[str, Any]) -> None:
        log, number = self._log, record.get("profiler", -1)
        match kind:
            case "process":
                log.pid, log.torch = record["pid"], record["torch"]
            case "source":
                log.sources[record["file"]] = record["data"].encode("latin-1")
            case "cell":
                log.cells[record["file"]] = record["number"], record["text"]
            case "stack":
                self._stacks[record["number"]] = tuple(map(_frame, record["frames"]))
            case "failure":
                log.failures.append(record["error"])
            case "amend":
                calls = (entry for entry in reversed(log.entries) if entry.kind == record["of"])
                next(call for call in calls if call.profiler == number).fields.update(record["fields"])
            case "opened":
                log.windows.setdefault(number, []).append(Window(Thread(*record["thread"])))
            case "closed":
                window = log.windows[number][-1]
                window.closed_on = Thread(*record["thread"])
                log.costs[number].closing_seconds += record["seconds"]
                window.busiest = record["busiest"] and tuple(record["busiest"])
                window.contents = None if record["contents"] is None else Contents.from_log(record["contents"])
            case "saved":
                log.files.setdefault(number, []).append(_saved_file(record))
                log.costs[number].saving_seconds += 0 if record["in_handler"] else record["seconds"]
            case "handled":
                log.costs[number].saving_seconds += record["seconds"]
            case "step-times":
                log.costs[number].step_seconds = record["recorded"], record["others"]
            case "unstepped":
                log.unstepped[number] = self._entry(kind, record)
            case "end":
                log.reached_exit, log.raised = True, record["raised"]
            case _:
                self._add_call(kind, record)

    def _entry(self, kind: str, record: dict[str, Any]) -> Entry:
        number, stack = record.get("profiler"), self._stacks.get(record.get("stack", -1), ())
        if kind == "create":
            self._builders[number] = tuple(frame for frame in stack if not frame.is_library)
        elif len(stack) == 1 and stack[0].is_library:  # As in `Thread(target=prof.stop)`.
            stack += self._builders.get(number, ())
        return Entry(kind, number, stack, record)

    def _add_call(self, kind: str, record: dict[str, Any]) -> None:
        key = (kind, record.get("profiler"), record.get("stack"), record.get("optimizer"))
        if key in self._repeating:
            self._repeating[key].times += 1
            self._last_step = self._repeating[key] if kind == "step" else self._last_step
            return
        entry = self._entry(kind, record)
        self._log.entries.append(entry)
        if kind == "step":
            self._last_step = entry
            self._repeating = {other: each for other, each in self._repeating.items() if each.kind != "step"}
        if kind in ("step", "update"):
            self._repeating[key] = entry
        elif kind != "handler" and not record.get("in_handler"):
            self._repeating.clear()


def _saved_file(record: dict[str, Any]) -> SavedFile:
    return SavedFile(
        path=record["file"],
        is_trace=record["method"] == "export_chrome_trace",
        stamp=record["stamp"] and tuple(record["stamp"]),
        is_device=record["is_device"],
        rank=record["rank"],
        during=tuple(record["during"]),
        found=record["found"],
        shows_reads=record["shows_reads"],
    )


def _frame(record: dict[str, Any]) -> Frame:
    span = record["span"]
    return Frame(
        record["file"], record["line"], tuple(span) if span and None not in span else None, record["is_library"]
    )
