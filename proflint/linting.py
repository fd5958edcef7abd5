"""From files or unsaved documents to the findings that a user should see.

The command line, the language server and the Python API all come through here.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from proflint.source.cache import Cache
from proflint.source.config import Config
from proflint.source.data_files import is_data_path, is_shell_path, is_yaml_path
from proflint.source.decoding import SourceError
from proflint.source.document import Document, display_path, read_document
from proflint.source.files import Files
from proflint.source.memory import end_project
from proflint.source.project import Project
from proflint.source.roots import Root, root_finder
from proflint.source.search import Search

if TYPE_CHECKING:
    from proflint.answers import Answer
    from proflint.coverage import ProfilerCoverage
    from proflint.finding import Finding, Location
    from proflint.model.schedule import Schedule
    from proflint.model.signatures import Version

_BySettings = dict[tuple[tuple[Path, ...], tuple[int, int] | None], list[str]]
"""Named files, by their source folders and their version of torch."""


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
    files: Sequence[str | Path],
    config_for: Callable[[Path], Config],
    overlays: Mapping[Path, Document | SourceError] | None = None,
    folders: Sequence[str | os.PathLike[str]] = (),
    cache: Cache | None = None,
) -> LintResult:
    """`files` are absolute. An overlay stands in for the file of its path; an error, for one that did not decode.

    `folders` are the paths that were named, whose files are all among `files`.
    """
    walked = [os.path.abspath(folder) for folder in folders if os.path.isdir(folder)]
    run = _Run(
        config_for, overlays or {}, {os.path.abspath(folder) for folder in folders}, cache or Cache.from_settings()
    )
    root_of = root_finder(walked)
    # The files of a project are analysed together unless their settings change what the analysis sees.
    groups: dict[Root, _BySettings] = {}
    for _, neighbours in groupby(map(str, files), lambda file: file.rpartition(os.sep)[0]):
        group = list(neighbours)
        config = config_for(Path(group[0]))
        by_settings = groups.setdefault(root_of(os.path.dirname(group[0])), {})
        by_settings.setdefault((config.src, config.torch_version), []).extend(group)
    # The largest goes last, since nothing needs to be cleared away after that one.
    for root, by_settings in sorted(groups.items(), key=lambda each: sum(map(len, each[1].values()))):
        named = [file for group in by_settings.values() for file in group]
        others = [] if root.folder in walked else root.files(config_for)
        unsaved = [file for file in run.overlays if root_of(os.path.dirname(file)) == root]
        run.lint_project(root.package or root.folder, {*named, *others, *unsaved}, by_settings)
    result = run.result
    if result.findings or result.profilers:  # Their classes are slow to define, and most runs have neither.
        from proflint.coverage import once_per_constructor
        from proflint.finding import once_per_site

        result.findings = sorted(once_per_site(result.findings), key=_reading_order)
        result.profilers = once_per_constructor(result.profilers)
    return result


def is_failure(findings: Iterable[Finding], config_for: Callable[[Path], Config]) -> bool:
    """Whether any finding reaches the `fail-on` level of its file."""
    return any(
        finding.severity == "error" or config_for(Path(os.path.abspath(finding.path))).fail_on == "warning"
        for finding in findings
    )


class _Run:
    def __init__(
        self,
        config_for: Callable[[Path], Config],
        overlays: Mapping[Path, Document | SourceError],
        given: set[str],
        cache: Cache,
    ) -> None:
        self._config_for, self._given, self._cache = config_for, given, cache
        self.overlays = {str(file): overlay for file, overlay in overlays.items() if isinstance(overlay, Document)}
        self._errors = {str(file): each for file, each in overlays.items() if isinstance(each, SourceError)}
        self.result = LintResult()
        self._has_analysed = False

    def lint_project(self, root: str, paths: set[str], named: _BySettings) -> None:
        if self._has_analysed:  # So that several projects take no more memory than the largest.
            end_project()
            self._has_analysed = False
        searched = (path for path in paths if _is_walked(path))
        files = Files.of_project(root, searched, self.overlays, self._cache)
        for (src, torch_version), group in named.items():
            self._lint(root, group, files, src, torch_version)
        files.save(root, self._cache)

    def _lint(
        self, root: str, paths: Sequence[str], files: Files, src: Sequence[Path], version: Version | None
    ) -> None:
        project, commented = Project(src, self.overlays), []
        for file in paths:
            glance = files.glances.get(file)
            needs_a_look = file in self._errors or glance is None or glance.needs_a_look
            if is_data_path(file):
                self._parse_if_asked(file, project)
            elif (needs_a_look or (glance and glance.is_suspect)) and (document := self._read(file, project)):
                commented += [document] if needs_a_look else []
                self.result.documents[document.path] = document
        if not commented and not any(glance.is_suspect for glance in files.glances.values()):
            return
        # Most commits end above, and these imports cost more than they do.
        from proflint.selection import selected
        from proflint.source.scope import suspects_near

        named = {file: None for file in paths if file not in self._errors}
        scope = sorted({*suspects_near(named, Search(files)), *(str(each.file) for each in commented)})
        answer = self._answer(root, files, src, version, scope)
        named |= {file: None for file in answer.read if is_data_path(file) and self._is_in_a_given_folder(Path(file))}
        documents = [each for file in answer.read if file in named and (each := project.document(file))]
        # A comment in a launch that is not fully known may still be needed, as in a dry run with its arguments.
        unsure = {file for file, profiler in answer.launched if profiler.reasons}
        settled = (each for each in documents if is_data_path(each.file) and str(each.file) not in unsure)
        commented += () if answer.partly_seen else settled
        self.result.crashes.update(answer.crashes)
        self.result.schedules.extend(answer.schedules)
        self.result.documents.update({each.path: each for each in documents})
        self.result.dependencies.update(
            Path(file) for file, known in answer.read.items() if known and file not in named
        )
        shown = [each for each in answer.profilers if each.paths & self.result.documents.keys()]
        # A launch that is named without its program shows the profilers as it has them.
        places = {profiler.location for profiler in shown}
        self.result.profilers += shown + [
            each for file, each in answer.launched if file in named and each.location not in places
        ]
        self.result.findings += selected(answer, project, named, commented, self._config_for)

    def _answer(
        self, root: str, files: Files, src: Sequence[Path], version: Version | None, scope: list[str]
    ) -> Answer:
        from proflint.answers import KeptAnswers

        project, search = Project(src, self.overlays), Search(files)
        kept = KeptAnswers(self._cache, (root, src, version), project, search)
        if (answer := kept.covering(scope)) is None:
            from proflint.analysis import analyse

            answer, self._has_analysed = analyse(project, search, scope, version), True
            kept.keep(answer, scope)
        return answer

    def _is_in_a_given_folder(self, file: Path) -> bool:
        """For JSON and TOML, which the walk does not list."""
        is_inside = not self._given.isdisjoint(map(str, file.parents))
        return is_inside and not _is_walked(str(file)) and not self._config_for(file).excludes(file)

    def _parse_if_asked(self, file: str, project: Project) -> None:
        """A configuration file or a script that does not parse is a finding only if it was itself named."""
        is_asked = file in self._given or file in self.overlays or file in self._errors
        if is_asked and (document := self._read(file, project)):
            self.result.documents[document.path] = document
            try:
                parse_data(document)
            except SourceError as error:
                self._refuse(Path(file), error)

    def _read(self, file: str, project: Project) -> Document | None:
        try:
            if file in self._errors:
                raise self._errors[file]
            return project.document(file) or read_document(Path(file))
        except SourceError as error:
            self._refuse(Path(file), error)
            return None

    def _refuse(self, file: Path, error: SourceError) -> None:
        from proflint.finding import Finding, Location

        if self._config_for(file).reports("syntax-error", file):
            location = Location(display_path(file), error.line, 1, error.line, 1)
            self.result.findings.append(Finding("syntax-error", "error", location, error.message, error.help))


def _is_walked(path: str) -> bool:
    return is_yaml_path(path) or is_shell_path(path) or not is_data_path(path)


def parse_data(document: Document) -> None:
    """Raises `SourceError`. Each parser is imported only if a file needs it."""
    if is_shell_path(document.file):
        from proflint.syntax import shell

        shell.parse(document.text)
    else:
        from proflint.flow.configs import files

        files.parse(document)


def _reading_order(finding: Finding) -> tuple[str, int, int, int, str, str]:
    return finding.path, finding.cell or 0, finding.line, finding.column, finding.rule, finding.message
