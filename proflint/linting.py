"""From files or unsaved documents to the findings that a user should see.

The command line, the language server and the Python API all come through here.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from proflint.catalog import rule_names
from proflint.coverage import ProfilerCoverage, once_per_constructor
from proflint.finding import Finding, Location, once_per_site
from proflint.source.config import Config
from proflint.source.decoding import SourceError
from proflint.source.document import Document, display_path, read_document
from proflint.source.project import Project
from proflint.source.roots import Root, root_finder
from proflint.source.search import Search

if TYPE_CHECKING:
    from proflint.analysis import Analysis
    from proflint.model.schedule import Schedule


@dataclass(eq=False, repr=False)
class LintResult:
    findings: list[Finding] = field(default_factory=list)
    """Selected, not ignored, and in a stable order."""
    crashes: dict[str, str] = field(default_factory=dict)
    """By document path, the bug in proflint that cut its analysis short."""
    schedules: list[tuple[Location, Schedule]] = field(default_factory=list)
    """Each `schedule(...)` call whose numbers are known."""
    profilers: list[ProfilerCoverage] = field(default_factory=list)
    """Those that the named files have a part in."""
    dependencies: set[Path] = field(default_factory=set)
    """The other files that the analysis read."""
    documents: dict[str, Document] = field(default_factory=dict)
    """By path, the named files that the analysis read."""


def lint_files(
    files: Sequence[Path],
    config_for: Callable[[Path], Config],
    overlays: Mapping[Path, Document | SourceError] | None = None,
    folders: Sequence[str | os.PathLike[str]] = (),
) -> LintResult:
    """`files` are absolute. An overlay stands in for the file of its path; an error, for one that did not decode.

    `folders` are the paths that were named, whose files are all among `files`.
    """
    run = _Run(config_for, overlays or {})
    walked = [os.path.abspath(each) for each in folders if os.path.isdir(each)]
    root_of = root_finder(walked)
    # The files of a project are analysed together unless their settings change what the analysis sees.
    groups: dict[Root, dict[tuple[tuple[Path, ...], tuple[int, int] | None], list[Path]]] = {}
    for file in files:
        config = config_for(file)
        groups.setdefault(root_of(os.path.dirname(file)), {}).setdefault((config.src, config.torch_version), []).append(
            file
        )
    for root, by_settings in groups.items():
        named = [str(file) for group in by_settings.values() for file in group]
        others = [] if root.folder in walked else root.files(config_for)
        unsaved = [file for file in run.overlays if root_of(os.path.dirname(file)) == root]
        search = Search({*named, *others, *unsaved}, run.overlays)
        for (src, torch_version), group in by_settings.items():
            run.lint(group, search, src, torch_version)
    run.result.findings = sorted(once_per_site(run.result.findings), key=_reading_order)
    run.result.profilers = once_per_constructor(run.result.profilers)
    return run.result


def is_failure(findings: Iterable[Finding], config_for: Callable[[Path], Config]) -> bool:
    """Whether any finding reaches the `fail-on` level of its file."""
    return any(
        finding.severity == "error" or config_for(Path(os.path.abspath(finding.path))).fail_on == "warning"
        for finding in findings
    )


class _Run:
    def __init__(self, config_for: Callable[[Path], Config], overlays: Mapping[Path, Document | SourceError]) -> None:
        self._config_for = config_for
        self.overlays = {str(file): overlay for file, overlay in overlays.items() if isinstance(overlay, Document)}
        self._errors = {file: overlay for file, overlay in overlays.items() if isinstance(overlay, SourceError)}
        self.result = LintResult()

    def lint(self, files: Sequence[Path], search: Search, src: Sequence[Path], version: tuple[int, int] | None) -> None:
        project = Project(src, self.overlays)
        worth_reading = [file for file in files if file in self._errors or search.is_of_interest(str(file))]
        documents = {str(file): document for file in worth_reading if (document := self._read(file, project))}
        named = {str(file): None for file in files if file not in self._errors}
        commented = [document for file, document in documents.items() if search.needs_a_look(file)]
        if not commented and not search.suspects:
            return
        from proflint.analysis import analyse  # Most commits end above, and importing it costs more than they do.

        analysis = analyse(project, search, named, version)
        self.result.crashes.update(analysis.crashes)
        self.result.schedules.extend(analysis.schedules)
        self.result.documents.update({each.path: each for each in project.documents if str(each.file) in named})
        self.result.dependencies.update(each.file for each in project.documents if str(each.file) not in named)
        self.result.profilers += [each for each in analysis.profilers if each.paths & self.result.documents.keys()]
        self._report(analysis, project, named, commented)

    def _read(self, file: Path, project: Project) -> Document | None:
        try:
            if file in self._errors:
                raise self._errors[file]
            return project.document(file) or read_document(file)
        except SourceError as error:
            if self._config_for(file).reports("syntax-error", file):
                location = Location(display_path(file), error.line, 1, error.line, 1)
                self.result.findings.append(Finding("syntax-error", "error", location, error.message, error.help))
            return None

    def _report(self, analysis: Analysis, project: Project, named: Container[str], commented: list[Document]) -> None:
        from proflint.source.ignores import IgnoreComments

        @cache
        def comments(file: Path) -> IgnoreComments:
            document = project.document(file)  # As it is written, with any cell that the analysis left out.
            assert document is not None
            return IgnoreComments(document)

        def is_selected(rule: str, document: Document) -> bool:
            return self._config_for(document.file).reports(rule, document.file)

        for places, causes in analysis.problems:
            if any(is_selected(rule, places[0][0]) for rule in causes):
                continue
            suppressed = [comments(document.file).suppresses(finding) for document, finding in places]
            anchor = next((place for place in places if str(place[0].file) in named), None)
            if anchor and not any(suppressed) and all(is_selected(each.rule, at) for at, each in (places[0], anchor)):
                self.result.findings.append(anchor[1])
        for document in commented:
            all_in_sight = document.path not in analysis.partly_seen and not analysis.crashes
            checked = {rule for rule in rule_names() if all_in_sight and is_selected(rule, document)}
            self.result.findings += [
                each
                for each in comments(document.file).unused(checked.__contains__)
                if not comments(document.file).suppresses(each) and is_selected(each.rule, document)
            ]


def _reading_order(finding: Finding) -> tuple[str, int, int, int, str, str]:
    return finding.path, finding.cell or 0, finding.line, finding.column, finding.rule, finding.message
