"""The line that says what came of each profiler, with the verdict of `proflint trace` on its files."""

import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from proflint.report.places import describe
from proflint.runtime.diagnosis import diagnose
from proflint.runtime.trace import read_trace
from proflint.runtime.watch.findings import Profiled
from proflint.runtime.watch.outcome import Outcome
from proflint.runtime.watch.recording import SavedFile
from proflint.runtime.wording import counted
from proflint.source.document import display_path

_MOST_LINES = 32
_MOST_FILES_NAMED = 3
_MOST_BYTES_READ = 500_000_000
"""About five seconds of reading."""
_GZIP_RATIO = 15


def outcome_lines(profilers: Sequence[Profiled]) -> Iterator[str]:
    """Where there are many, the profilers that one place built share a line."""
    groups: dict[object, list[Profiled]] = {}
    for index, each in enumerate(profilers):
        groups.setdefault(each.location if len(profilers) > _MOST_LINES else index, []).append(each)
    has_several_processes = len({each.pid for each in profilers}) > 1
    verdicts = _Verdicts()
    for group in groups.values():
        first, outcomes = group[0], [each.outcome for each in group]
        rank = first.outcome.creation.fields["rank"]
        if len(group) > 1:
            who = f" ({counted(len(group), 'profiler')})"
        elif has_several_processes:
            who = f" (process {first.pid})" if rank is None else f" (rank {rank})"
        else:
            who = ""
        files = _files([file for outcome in outcomes for file in outcome.files], verdicts)
        yield f"{describe(first.location).rpartition(':')[0]}{who}: {_recorded(outcomes)}; {files}"


def _recorded(outcomes: Sequence[Outcome]) -> str:
    if not any(each.is_started for each in outcomes):
        return "never started"
    if all(each.emits_only for each in outcomes):
        return "marked ranges for another tool"
    windows = [window for each in outcomes for window in each.windows]
    contents = [contents for each in outcomes for contents in each.contents]
    parts = [counted(sum(each.steps for each in outcomes), "step"), counted(len(windows), "window")]
    if lost := sum(window.is_open for window in windows):
        parts[-1] += f" ({lost:,} never closed)"
    if any(window.contents is None and not window.is_open for window in windows):
        return ", ".join([*parts, "events not counted"])
    parts.append(counted(sum(each.operators for each in contents), "operator"))
    parts.append(counted(sum(each.kernels for each in contents), "GPU kernel"))
    return ", ".join(parts)


class _Verdicts:
    def __init__(self) -> None:
        self._bytes_left = _MOST_BYTES_READ

    def of(self, file: SavedFile) -> str:
        try:
            status = os.stat(file.path)
        except OSError:
            return "since moved or deleted"
        if not file.is_trace or not stat.S_ISREG(status.st_mode):
            return "not a trace file"
        if (status.st_size, status.st_mtime_ns) != file.stamp:
            return "since replaced"
        size = status.st_size * (_GZIP_RATIO if file.path.endswith(".gz") else 1)
        if size > self._bytes_left:
            return "not read, see `proflint trace`"
        self._bytes_left -= size
        faults = [each.kind for each in diagnose(read_trace(Path(file.path))) if each.is_fault]
        return f"faulty: {', '.join(faults)}" if faults else "sound"


def _files(files: Sequence[SavedFile], verdicts: _Verdicts) -> str:
    written = [(display_path(each.path), verdicts.of(each)) for each in files if each.stamp]
    failed = list(dict.fromkeys(display_path(each.path) for each in files if not each.stamp))
    parts = []
    if len(written) > _MOST_FILES_NAMED:
        folders = {os.path.dirname(path) or "." for path, _ in written}
        place = f"in {folders.pop()}" if len(folders) == 1 else f"in {len(folders):,} folders"
        tally = Counter(verdict for _, verdict in written)
        parts.append(f"wrote {len(written):,} files {place} ({'; '.join(f'{n:,} {it}' for it, n in tally.items())})")
    elif written:
        parts.append("wrote " + ", ".join(f"{path} ({verdict})" for path, verdict in written))
    if failed:
        parts.append(f"failed to write {failed[0]}" + (f" and {len(failed) - 1:,} more" if failed[1:] else ""))
    return "; ".join(parts) or "wrote no file"
