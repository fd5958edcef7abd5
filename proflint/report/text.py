"""The formats for people: `text` quotes the code, `concise` gives one line a finding."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from proflint.finding import Finding
from proflint.report.excerpt import Excerpt, Mark
from proflint.report.places import describe, document_finder
from proflint.report.terminal import paint, printable, terminal_width
from proflint.source.document import Document

_WIDEST_PROSE = 120
_BEFORE_LEGEND = " " * 5


def render_concise(findings: Sequence[Finding], colour: bool) -> str:
    return "\n".join(_headline(finding, colour) for finding in findings)


def render_text(findings: Sequence[Finding], documents: Mapping[str, Document], colour: bool) -> str:
    document = document_finder(documents)
    width = terminal_width()
    return "\n\n".join("\n".join(_rows(finding, document, width, colour)) for finding in findings)


def _headline(finding: Finding, colour: bool) -> str:
    place = paint(describe(finding.location), "strong", colour)
    rule = paint(f"{finding.severity}[{finding.rule}]", finding.severity, colour)
    return f"{place}: {rule} {paint(printable(finding.message), 'strong', colour)}"


def _rows(finding: Finding, document: Callable[[str], Document | None], width: int, colour: bool) -> Iterator[str]:
    marks = [Mark(finding.location, finding.label, finding.severity)]
    marks += [Mark(related.location, related.message, "note") for related in finding.related]
    by_part: dict[tuple[str, int | None], list[Mark]] = {}
    for mark in marks:
        by_part.setdefault((mark.location.path, mark.location.cell), []).append(mark)
    gutter = max(2, *(len(str(mark.location.end_line)) for mark in marks))
    bar = paint(" " * gutter + " |", "note", colour)

    yield _headline(finding, colour)
    notes = []
    for (path, cell), group in by_part.items():
        source = document(path)
        if source is None or source.is_notebook != (cell is not None):
            notes += [("note", f"{describe(mark.location)}: {mark.label}") for mark in group if mark is not marks[0]]
            continue
        if group[0] is marks[0]:
            yield bar
        else:
            yield f"{paint(' ' * gutter + ':::', 'note', colour)} {describe(group[0].location)}"
            yield bar
        yield from Excerpt(group, partial(source.line, cell=cell), gutter, width, colour).rows()
        yield bar

    notes += finding.notes
    if finding.fix:
        notes.append(("fix", f"{finding.fix.title} ({'--fix' if finding.fix.safe else '--fix --unsafe-fixes'})"))
    for name, note in notes:
        opening = f"{' ' * gutter} = {name:<6} "
        for index, row in enumerate(_wrap(name, note, min(width, _WIDEST_PROSE) - len(opening))):
            yield (" " * len(opening) if index else paint(opening, "note", colour)) + row


def _wrap(name: str, note: str, width: int) -> list[str]:
    note = printable(note)
    if name == "steps" and len(note) > width:
        return note.split(_BEFORE_LEGEND, 1)  # A drawing cannot be broken, but its legend can move down.
    # Code in backticks is meant to be copied, so it stays on one line if it fits on one.
    glued = re.sub("`[^`]*`", lambda code: code[0].replace(" ", "\0") if len(code[0]) < width - 2 else code[0], note)
    rows = textwrap.wrap(glued, width, break_long_words=False, break_on_hyphens=False)
    return [row.replace("\0", " ") for row in rows]
