"""Runs the flow analysis and the checks over a set of documents."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from proflint import syntax
from proflint.bugs import describe_bug
from proflint.checks import check_timeline
from proflint.finding import Finding, Location, once_per_site
from proflint.flow.entries import Entry, FileAnalysis
from proflint.flow.subjects import Plan
from proflint.flow.timeline import Use, events_in
from proflint.model.schedule import Schedule
from proflint.model.signatures import Version
from proflint.source.document import Document
from proflint.source.project import Project
from proflint.syntax import ir
from proflint.syntax.cells import without_broken_cells

T = TypeVar("T")


@dataclass
class Analysis:
    findings: list[Finding] = field(default_factory=list)
    """For every rule, before selection and ignore comments; a document that does not parse has a `syntax-error`."""
    crashes: dict[str, str] = field(default_factory=dict)
    """By document path, the bug in proflint that cut its analysis short."""
    partly_seen: set[str] = field(default_factory=set)
    """Paths of documents with a profiler that came from or went to unseen code. Their ignores may still be needed."""
    schedules: list[tuple[Location, Schedule]] = field(default_factory=list)
    """Each `schedule(...)` call whose numbers are known."""
    dependencies: set[Path] = field(default_factory=set)
    """The other files that were read."""


def analyse(documents: Sequence[Document], project: Project, torch_version: Version | None = None) -> Analysis:
    return syntax.with_deep_stack(_Run(documents, project, torch_version).analyse)


class _Run:
    def __init__(self, documents: Sequence[Document], project: Project, torch_version: Version | None) -> None:
        self._documents = documents
        self._files = {document.file for document in documents}
        self._project = project
        self._torch_version = torch_version
        self._result = Analysis()
        self._runs: Counter[ir.Code] = Counter()
        """For each function, from how many files it has been run."""

    def analyse(self) -> Analysis:
        self._project.add(self._documents)
        entries = {}
        for document in self._documents:
            entries[document] = self._guarded(document, partial(self._entries, document))
            self._runs.update(set().union(*(each.executed for each in entries[document])))
        # A function that another file calls is judged there, with its real arguments.
        runs = self._runs
        for document, found in entries.items():
            kept = [each for each in found if not each.roots or any(runs[code] < 2 for code in each.roots)]
            runs.subtract(
                {code for each in found for code in each.roots} - {code for each in kept for code in each.roots}
            )
            self._result.findings += self._guarded(document, partial(self._check, kept))
        self._result.partly_seen.update(each.path for each in self._documents if self._has_unchecked_users(each))
        self._result.findings = once_per_site(self._result.findings)
        self._result.schedules = list(dict.fromkeys(self._result.schedules))
        self._result.dependencies = self._project.files_read - self._files
        return self._result

    def _guarded(self, document: Document, task: Callable[[], list[T]]) -> list[T]:
        """A bug that one file sets off must not hide the findings in the others."""
        try:
            return task()
        except syntax.ParseError as error:
            self._report(document, error)
        except Exception as error:
            self._result.crashes[document.path] = describe_bug(error)
        return []

    def _report(self, document: Document, error: syntax.ParseError) -> None:
        location = document.locate(error.offset, error.offset + 1)
        self._result.findings.append(Finding("syntax-error", "error", location, error.message, error.help))

    def _entries(self, document: Document) -> list[Entry]:
        document, errors = without_broken_cells(document)
        for error in errors:
            self._report(document, error)
        return list(FileAnalysis(self._project, document, syntax.parse(document), self._runs).entries())

    def _check(self, entries: list[Entry]) -> list[Finding]:
        return [finding for entry in entries for finding in self._check_entry(entry)]

    def _check_entry(self, entry: Entry) -> list[Finding]:
        timeline = entry.timeline
        findings = check_timeline(timeline, self._torch_version, self._is_asked)
        shared = {
            each
            for exposure in entry.exposures
            if findings and exposure.is_used(self._project)
            for each in exposure.profilers
        }
        if shared:
            timeline.shared |= shared
            findings = check_timeline(timeline, self._torch_version, self._is_asked)
        lost = timeline.shared | {event.profiler for event in events_in(timeline.body) if event.kind == "escape"}
        sites = [
            site for event in events_in(timeline.body) if event.profiler in lost for site in event.site.call_stack()
        ]
        self._result.partly_seen.update(site.document.path for site in sites)
        self._result.partly_seen.update(document.path for document in entry.partly_seen)
        for record in timeline.records:
            if isinstance(record, Use) and isinstance(record.subject, Plan) and record.subject.exact:
                self._result.schedules.append((record.arguments.site.location, record.subject.exact))
        return findings

    def _has_unchecked_users(self, document: Document) -> bool:
        """An ignore comment may answer a finding that only a caller in another file brings about."""
        if "proflint:" not in document.text:
            return False
        return any(importer not in self._files for importer, _ in self._project.importers(document.file))

    def _is_asked(self, document: Document) -> bool:
        return document.file in self._files
