"""`--format sarif`: SARIF 2.1.0, for code scanning."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from proflint import __version__
from proflint.catalog import load_rule, rule_names
from proflint.finding import Finding, Fix, Location
from proflint.report.places import document_finder, explanation, in_repository
from proflint.report.terminal import printable
from proflint.source.document import Document

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def render_sarif(findings: Sequence[Finding], documents: Mapping[str, Document]) -> str:
    driver = {"name": "proflint", "version": __version__, "rules": [_rule(name) for name in rule_names()]}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": list(map(_result, findings, _fingerprints(findings, documents))),
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(name: str) -> dict[str, object]:
    rule = load_rule(name)
    return {
        "id": name,
        "name": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": f"{rule.summary}."},
        "help": {"text": rule.page, "markdown": rule.page},
    }


def _fingerprints(findings: Sequence[Finding], documents: Mapping[str, Document]) -> Iterator[str]:
    """They go by the text of the line, not its number, so an alert survives edits above it and cells that move.

    Without them GitHub hashes the line of the region, which is line 1 for every result in a notebook.
    """
    find = document_finder(documents)
    seen: Counter[str] = Counter()
    for finding in findings:
        document = find(finding.path)
        line = document.line(finding.line, finding.cell) if document else ""
        identity = json.dumps([finding.rule, in_repository(finding.path), "".join(line.split())])
        seen[identity] += 1
        yield f"{sha256(identity.encode()).hexdigest()[:16]}:{seen[identity]}"


def _result(finding: Finding, fingerprint: str) -> dict[str, object]:
    result: dict[str, object] = {
        "ruleId": finding.rule,
        "ruleIndex": rule_names().index(finding.rule),
        "level": finding.severity,
        "message": _message("\n".join(explanation(finding))),
        "locations": [_location(finding.location)],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "relatedLocations": [
            {"id": number, **_location(related.location), "message": _message(printable(related.message))}
            for number, related in enumerate(finding.related, 1)
        ],
    }
    if finding.fix and finding.fix.safe and finding.cell is None:
        result["fixes"] = [_fix(finding.fix, finding.path)]
    return result


def _message(text: str) -> dict[str, str]:
    """Even in plain text, SARIF reads `{0}` as a placeholder and `[a](b)` as a link."""
    text = text.replace("{", "{{").replace("}", "}}")
    return {"text": re.sub(r"([\\\[\]])", r"\\\1", text) if "](" in text else text}


def _location(location: Location) -> dict[str, object]:
    artifact = _artifact(location.path)
    if location.cell is None:
        return {"physicalLocation": {"artifactLocation": artifact, "region": _region(location)}}
    # A region counts the lines of the file, which for a notebook are those of its JSON.
    return {
        "physicalLocation": {"artifactLocation": artifact, "region": {"startLine": 1}},
        "properties": {"cell": location.cell, "line": location.line, "column": location.column},
    }


def _artifact(path: str) -> dict[str, str]:
    path = in_repository(path)
    return {"uri": Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))}


def _region(location: Location) -> dict[str, int]:
    return {
        "startLine": location.line,
        "startColumn": location.column,
        "endLine": location.end_line,
        "endColumn": location.end_column,
    }


def _fix(fix: Fix, path: str) -> dict[str, object]:
    replacements = [
        {"deletedRegion": _region(edit.location), "insertedContent": {"text": edit.text}} for edit in fix.edits
    ]
    return {
        "description": _message(printable(fix.title)),
        "artifactChanges": [{"artifactLocation": _artifact(path), "replacements": replacements}],
    }
