"""Lints one buffer. This is the slow part, and runs in a worker process."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import types

from proflint.bugs import describe_bug
from proflint.coverage import ProfilerCoverage
from proflint.finding import Finding, Location
from proflint.linting import LintResult, lint_files
from proflint.lsp.buffers import Buffer
from proflint.lsp.positions import code_units, to_range
from proflint.model.schedule import Schedule
from proflint.source.config import Config, ConfigError, ConfigFinder
from proflint.source.document import Document, SourceError, display_path, read_document

SOURCE = "proflint"
_SEVERITY = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


@dataclass(frozen=True)
class Marked:
    """A finding as the editor shows it, in the script or cell `uri`."""

    uri: str
    finding: Finding
    diagnostic: types.Diagnostic


@dataclass(frozen=True)
class PlacedSchedule:
    uri: str
    range: types.Range
    schedule: Schedule


@dataclass(frozen=True)
class PlacedProfiler:
    uri: str
    range: types.Range
    coverage: ProfilerCoverage


@dataclass
class Review:
    """What proflint has to say about a buffer at one moment."""

    buffer: Buffer
    encoding: str
    neighbours: Mapping[Path, Buffer]
    """Everything that was open at that moment."""
    config: Config = field(default_factory=Config)
    marked: list[Marked] = field(default_factory=list)
    schedules: list[PlacedSchedule] = field(default_factory=list)
    profilers: list[PlacedProfiler] = field(default_factory=list)
    """Where each is built, started, stepped and stopped."""
    dependencies: set[Path] = field(default_factory=set)
    troubles: list[str] = field(default_factory=list)
    """What the user should be told apart from findings: a broken configuration, or a bug in proflint."""

    def diagnostics(self, part_uri: str) -> list[types.Diagnostic]:
        return [marked.diagnostic for marked in self.marked if marked.uri == part_uri]

    def lint(self, document: Document | SourceError) -> LintResult:
        """Lints `document` in the buffer's place. It goes alone, so findings do not depend on which files are open."""
        overlays = {file: neighbour.document for file, neighbour in self.neighbours.items()}
        return lint_files([self.buffer.file], lambda _: self.config, {**overlays, self.buffer.file: document})

    def place(self, location: Location) -> types.Location:
        file = Path(os.path.abspath(location.path))
        buffer = self.buffer if file == self.buffer.file else self.neighbours.get(file)
        document = buffer.document if buffer else None
        if document is None:
            with suppress(SourceError):
                document = read_document(file)
        span = to_range(
            location, lambda n: document.line(n, location.cell) if isinstance(document, Document) else "", self.encoding
        )
        if buffer is None:
            return types.Location(file.as_uri(), span)
        for position in (span.start, span.end):
            if position.line == 0:
                position.character += code_units(buffer.byte_order_mark, self.encoding)
        return types.Location(buffer.part(location.cell).uri, span)


def review_buffer(buffer: Buffer, open_buffers: Sequence[Buffer], encoding: str) -> Review:
    """Never raises: whatever goes wrong is among the review's troubles."""
    review = Review(buffer, encoding, {other.file: other for other in open_buffers})
    try:
        _fill(review)
    except Exception as error:
        review.troubles.append(f"{display_path(buffer.file)}: {describe_bug(error)}")
    return review


def _fill(review: Review) -> None:
    try:
        # Read afresh each time, because not every editor reports changed files.
        review.config = ConfigFinder().for_file(review.buffer.file)
    except ConfigError as error:
        review.troubles.append(f"proflint uses its default settings until this is mended: {error}")
    if review.config.excludes(review.buffer.file):
        return
    result = review.lint(review.buffer.document)
    review.dependencies = result.dependencies
    review.troubles.extend(f"{path}: {bug}" for path, bug in result.crashes.items())
    review.marked = [_mark(finding, review) for finding in result.findings]
    for location, schedule in dict.fromkeys(result.schedules):
        if location.path in result.documents:
            place = review.place(location)
            review.schedules.append(PlacedSchedule(place.uri, place.range, schedule))
    for each in result.profilers:
        locations = dict.fromkeys((each.location, *each.started, *each.stepped, *each.stopped))
        places = (review.place(location) for location in locations if location.path in result.documents)
        review.profilers += [PlacedProfiler(place.uri, place.range, each) for place in places]


def _mark(finding: Finding, review: Review) -> Marked:
    place = review.place(finding.location)
    related = [types.DiagnosticRelatedInformation(review.place(it.location), it.message) for it in finding.related]
    diagnostic = types.Diagnostic(
        range=place.range,
        message="\n".join([finding.message, *(f"{name}: {text}" for name, text in finding.notes)]),
        severity=_SEVERITY[finding.severity],
        code=finding.rule,
        source=SOURCE,
        related_information=related or None,
    )
    return Marked(place.uri, finding, diagnostic)
