"""`--format json`. Its fields are a public promise: add to them, never change them."""

import json
from collections.abc import Sequence

from proflint.finding import Finding, Fix, Location


def render_json(findings: Sequence[Finding]) -> str:
    return json.dumps([_finding(finding) for finding in findings], indent=2)


def _finding(finding: Finding) -> dict[str, object]:
    return {
        **location_fields(finding.location),
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "effect": finding.effect,
        "help": finding.help,
        "steps": finding.steps,
        "related": [{**location_fields(related.location), "message": related.message} for related in finding.related],
        "fix": _fix(finding.fix) if finding.fix else None,
    }


def _fix(fix: Fix) -> dict[str, object]:
    edits = [{**location_fields(edit.location), "text": edit.text} for edit in fix.edits]
    return {"title": fix.title, "safe": fix.safe, "edits": edits}


def location_fields(location: Location) -> dict[str, object]:
    return {
        "path": location.path,
        "cell": location.cell,
        "line": location.line,
        "column": location.column,
        "end_line": location.end_line,
        "end_column": location.end_column,
    }
