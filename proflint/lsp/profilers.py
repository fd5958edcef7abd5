"""Hover text for a profiler: what `--show-profilers` says of it."""

from lsprotocol import types

from proflint.lsp.review import Review
from proflint.report.profilers import headline, notes
from proflint.report.terminal import printable


def hover(review: Review, uri: str, position: types.Position, markdown: bool) -> types.Hover | None:
    around = [it for it in review.profilers if it.uri == uri and it.range.start <= position < it.range.end]
    if not around:
        return None
    innermost = max(around, key=lambda it: it.range.start)
    rows = [headline(innermost.coverage), *(f"{name:<9}{printable(note)}" for name, note in notes(innermost.coverage))]
    # Indented as code, so that the user's paths and expressions stay text.
    text = "\n".join(f"    {row}" if markdown else row for row in rows)
    kind = types.MarkupKind.Markdown if markdown else types.MarkupKind.PlainText
    return types.Hover(types.MarkupContent(kind, text), innermost.range)
