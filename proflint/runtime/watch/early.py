"""Follows a job's logs while it runs, and reports the faults that need not wait for its end."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from proflint.bugs import describe_bug
from proflint.finding import Finding, Location, once_per_site
from proflint.runtime.watch.growth import Growth
from proflint.runtime.watch.launch import Ending
from proflint.runtime.watch.log import LogFolder, ProcessLog
from proflint.runtime.watch.source_check import SourceCheck
from proflint.source.config import Config
from proflint.source.document import Document

if TYPE_CHECKING:
    from proflint.runtime.watch.findings import Review

_PLAIN_EARLY = frozenset(
    {
        *("nested-profiler", "wrong-thread", "started-twice", "stopped-twice", "stepped-after-stop", "missing-step"),
        *("missing-folder", "read-too-early", "exported-twice", "unbounded-capture", "ignored-argument"),
    }
)
_INTERVAL_S = 1.0
# Reviews may take this much CPU time at first, and then this share of the job's time.
_FIRST_CPU_S, _CPU_SHARE = 2.0, 0.005


class Follower:
    def __init__(
        self,
        logs: LogFolder,
        command: Sequence[str],
        config_for: Callable[[Path], Config],
        tell: Callable[[Review], None] | None,
        is_fatal: Callable[[list[Finding]], bool] | None,
    ) -> None:
        """New findings go to `tell`, and end the job if `is_fatal` says so."""
        self._logs, self._command, self._config_for = logs, command, config_for
        self._tell, self._is_fatal = tell, is_fatal
        self._source_check = SourceCheck(config_for)
        self._found: dict[tuple[str, Location], Finding] = {}
        self._documents: dict[str, Document] = {}
        self._bugs: list[str] = []
        self.ended_job = False

    def follow(self, pid: int, is_over: Event) -> None:
        try:
            self._follow(pid, is_over)
        except Exception as error:
            self._bugs.append(describe_bug(error))

    def conclude(self, ending: Ending) -> Review:
        result = self._review(self._logs.read(), replace(ending, was_signalled=True) if self.ended_job else ending)
        result.problems += self._bugs
        if self.ended_job:  # What the job did as it ended must not hide why it was ended.
            result.findings = once_per_site([*result.findings, *self._found.values()])
            result.documents = self._documents | result.documents
        return result

    def _review(self, logs: list[ProcessLog], ending: Ending | None) -> Review:
        from proflint.runtime.watch.findings import review

        return review(logs, self._command, ending, self._config_for, self._source_check)

    def _follow(self, pid: int, is_over: Event) -> None:
        # This module is loaded before the command starts. The checks take a moment, which need not hold it up.
        import_module("proflint.runtime.watch.findings")
        began, spent, growth = time.monotonic(), 0.0, Growth()
        reviewed: list[object] = []
        while not is_over.wait(_INTERVAL_S):
            logs = self._logs.read()
            for log in logs:
                growth.sample(log)
            # The source is checked once, so that cost says nothing of the reviews to come.
            if spent - self._source_check.cpu_seconds > _FIRST_CPU_S + _CPU_SHARE * (time.monotonic() - began):
                continue
            before, news = time.process_time(), []
            if (self._tell or self._is_fatal) and (progress := list(map(_progress, logs))) != reviewed:
                reviewed, news = progress, self._look(logs)
            spent += time.process_time() - before
            if self._is_fatal and self._is_fatal(news) and not is_over.is_set():
                from proflint.runtime.watch.processes import end_job

                self.ended_job = True
                end_job(pid, (log.pid for log in logs), self._logs.folder)
                return

    def _look(self, logs: list[ProcessLog]) -> list[Finding]:
        result = self._review(logs, None)
        plain = {
            (finding.rule, finding.location): finding for finding in result.findings if finding.rule in _PLAIN_EARLY
        }
        result.findings = [each for key, each in plain.items() if key not in self._found]
        self._found |= plain
        self._documents |= result.documents
        if result.findings and self._tell:
            with suppress(OSError):  # Nobody is reading any more, which is no reason to stop following.
                self._tell(result)
        return result.findings


def _progress(log: ProcessLog) -> object:
    """Changes with anything new in a log. A count is new only when it has doubled."""
    return (
        len(log.entries) + sum(entry.times.bit_length() for entry in log.entries),
        [entry.fields["updates"].bit_length() for entry in log.unstepped.values()],
        [(len(windows), windows[-1].is_open, bool(windows[-1].growth)) for windows in log.windows.values()],
        sum(map(len, log.files.values())),
    )
