"""`--format github`: workflow commands, which GitHub Actions shows as annotations."""

from collections.abc import Sequence

from proflint.finding import Finding
from proflint.report.places import describe, explanation, in_repository
from proflint.report.terminal import printable

_IN_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_DATA | str.maketrans({":": "%3A", ",": "%2C"})


def render_github(findings: Sequence[Finding]) -> str:
    return "\n".join(map(_command, findings))


def _command(finding: Finding) -> str:
    properties: dict[str, object] = {"file": in_repository(finding.path), "line": 1}
    if finding.cell is None:
        properties |= {"line": finding.line, "endLine": finding.end_line}
        if finding.line == finding.end_line:  # GitHub takes columns only within one line.
            properties |= {"col": finding.column, "endColumn": finding.end_column}
    properties["title"] = f"proflint ({finding.rule})"
    lines = explanation(finding) + [f"{describe(other.location)}: {other.message}" for other in finding.related]
    settings = ",".join(f"{name}={str(value).translate(_IN_PROPERTY)}" for name, value in properties.items())
    message = "\n".join(lines).translate(_IN_DATA)
    return printable(f"::{finding.severity} {settings}::{message}")
