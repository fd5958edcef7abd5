"""`--format json`. Its fields are a public promise: add to them, never change them."""

import json
from collections.abc import Sequence

from proflint.coverage import ProfilerCoverage
from proflint.finding import Finding, Fix, Location, Related


def render_json(findings: Sequence[Finding]) -> str:
    return json.dumps([_finding(finding) for finding in findings], indent=2)


def render_profilers_json(profilers: Sequence[ProfilerCoverage]) -> str:
    return json.dumps([_profiler(profiler) for profiler in profilers], indent=2)


def _finding(finding: Finding) -> dict[str, object]:
    return {
        **_location(finding.location),
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "effect": finding.effect,
        "help": finding.help,
        "steps": finding.steps,
        "related": [_related(each) for each in finding.related],
        "fix": _fix(finding.fix) if finding.fix else None,
    }


def _profiler(profiler: ProfilerCoverage) -> dict[str, object]:
    return {
        **_location(profiler.location),
        "kind": profiler.kind,
        "checked": profiler.checked,
        "schedules": profiler.schedules,
        "drawings": profiler.drawings,
        "steps": profiler.steps,
        "started": [_location(each) for each in profiler.started],
        "stepped": [_location(each) for each in profiler.stepped],
        "stopped": [_location(each) for each in profiler.stopped],
        "reasons": [_related(reason) for reason in profiler.reasons],
        "sound_with_steps": profiler.sound_with_steps,
    }


def _related(related: Related) -> dict[str, object]:
    return {**_location(related.location), "message": related.message}


def _fix(fix: Fix) -> dict[str, object]:
    edits = [{**_location(edit.location), "text": edit.text} for edit in fix.edits]
    return {"title": fix.title, "safe": fix.safe, "edits": edits}


def _location(location: Location) -> dict[str, object]:
    return {
        "path": location.path,
        "cell": location.cell,
        "line": location.line,
        "column": location.column,
        "end_line": location.end_line,
        "end_column": location.end_column,
    }
