"""Output formats, and applying fixes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from proflint.source.document import Document

if TYPE_CHECKING:
    from proflint.finding import Finding

FORMATS = ("text", "concise", "json", "github", "sarif")


def render(
    findings: Sequence[Finding], format: str, *, colour: bool = False, documents: Mapping[str, Document] | None = None
) -> str:
    """The findings in one of `FORMATS`, with no final newline. Code is quoted from `documents`, else from disk."""
    if format == "json":
        from proflint.report.json_format import render_json

        return render_json(findings)
    if format == "sarif":
        from proflint.report.sarif import render_sarif

        return render_sarif(findings, documents or {})
    if not findings:
        return ""
    if format == "github":
        from proflint.report.github import render_github

        return render_github(findings)
    from proflint.report.text import render_concise, render_text

    return render_concise(findings, colour) if format == "concise" else render_text(findings, documents or {}, colour)
