"""From the logs of a run to the findings that a user should see."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from proflint.bugs import describe_bug
from proflint.catalog import load_rule
from proflint.checks import check_timeline
from proflint.finding import Finding, Related, once_per_site
from proflint.runtime.watch.launch import Ending
from proflint.runtime.watch.log import ProcessLog, read_logs
from proflint.runtime.watch.sites import Sites
from proflint.runtime.watch.startup import STARTED_FILE
from proflint.runtime.watch.timelines import build_timeline
from proflint.source.config import Config, ConfigError
from proflint.source.document import Document
from proflint.source.ignores import IgnoreComments


@dataclass
class Review:
    saw_python: bool
    findings: list[Finding] = field(default_factory=list)
    documents: dict[str, Document] = field(default_factory=dict)
    """By path, the code as it was when it ran."""
    problems: list[str] = field(default_factory=list)
    """What kept proflint from checking all of the run."""
    processes: int = 0
    profilers: int = 0
    interrupted: bool = False


def review(folder: Path, ending: Ending, config_for: Callable[[Path], Config]) -> Review:
    result = Review(saw_python=(folder / STARTED_FILE).exists())
    logs = read_logs(folder)
    shared_paths = _paths_of_several_ranks(logs)
    found: list[Finding] = []
    for log in logs:
        profilers = sum(entry.kind == "create" for entry in log.entries)
        result.processes += bool(profilers)
        result.profilers += profilers
        if log.failures:  # A log with gaps would give false alarms.
            result.problems.append(f"process {log.pid} could not be watched: {log.failures[0]}")
            continue
        try:
            found += _check(log, ending, shared_paths, result)
        except Exception as error:
            result.problems.append(f"process {log.pid}: {describe_bug(error)}")

    merged = once_per_site(found)
    try:
        wanted = [each for each in merged if _is_wanted(each, result.documents[each.path], config_for)]
    except ConfigError as error:
        result.problems.append(str(error))
        wanted = merged
    result.findings = sorted(wanted, key=lambda each: (each.path, each.line, each.column, each.rule))
    return result


def _check(log: ProcessLog, ending: Ending, shared_paths: set[str], result: Review) -> list[Finding]:
    sites = Sites(log.sources)
    timeline = build_timeline(log, sites, ending, shared_paths)
    result.interrupted |= timeline.interrupted
    result.documents.update(sites.documents)
    findings = []
    for finding in (each.at(each.site, each.label) for each in check_timeline(timeline) if not each.causes):
        if _applies_to_runs(finding.rule):
            library = sites.library_frames.get(finding.location)
            beside = (Related(library, "where the library calls the profiler"),) if library else ()
            # `--fix` goes by the source alone, and may not see what the run showed.
            findings.append(replace(finding, message=_message(finding), related=(*finding.related, *beside), fix=None))
    return findings


def _message(finding: Finding) -> str:
    """The length of the loop is what a run adds to the source, so every format should show it."""
    if finding.rule != "schedule-exceeds-loop":
        return finding.message
    counts = [f"the run gave {finding.label}", *(related.message for related in finding.related[:1])]
    return f"{finding.message}: {'; '.join(counts)}"


def _paths_of_several_ranks(logs: list[ProcessLog]) -> set[str]:
    ranks: dict[str, set[str]] = {}
    for log in logs:
        for entry in log.entries:
            if entry.fields.get("rank") is not None and entry.fields["path"] != os.devnull:
                ranks.setdefault(entry.fields["path"], set()).add(entry.fields["rank"])
    return {path for path, writers in ranks.items() if len(writers) > 1}


@cache
def _applies_to_runs(rule: str) -> bool:
    return load_rule(rule).applies_to_runs


def _is_wanted(finding: Finding, document: Document, config_for: Callable[[Path], Config]) -> bool:
    return config_for(document.file).reports(finding.rule, document.file) and not IgnoreComments(document).suppresses(
        finding
    )
