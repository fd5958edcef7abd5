"""From the logs of a run to the findings that a user should see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from proflint.bugs import describe_bug
from proflint.catalog import load_rule
from proflint.checks import check_timeline
from proflint.checks.problem import Problem
from proflint.finding import Finding, Location, Related, once_per_site
from proflint.ignores import IgnoreComments
from proflint.runtime.watch import recording_checks
from proflint.runtime.watch.cells import Notebook
from proflint.runtime.watch.launch import Ending
from proflint.runtime.watch.log import ProcessLog
from proflint.runtime.watch.outcome import Outcome, outcomes_of
from proflint.runtime.watch.overwrites import find_overwrites
from proflint.runtime.watch.sites import Sites
from proflint.runtime.watch.skipped_stops import skipped_stops
from proflint.runtime.watch.source_check import SourceCheck
from proflint.runtime.watch.timelines import Circumstances, build_timeline, has_failed
from proflint.source.config import Config, ConfigError
from proflint.source.document import Document


@dataclass(frozen=True)
class Profiled:
    outcome: Outcome
    location: Location
    pid: int


@dataclass
class Review:
    findings: list[Finding] = field(default_factory=list)
    documents: dict[str, Document] = field(default_factory=dict)
    """By path, the code as it was when it ran."""
    problems: list[str] = field(default_factory=list)
    """What kept proflint from checking all of the run."""
    profilers: list[Profiled] = field(default_factory=list)
    interrupted: bool = False


def review(
    logs: list[ProcessLog],
    command: Sequence[str],
    ending: Ending | None,
    config_for: Callable[[Path], Config],
    source_check: SourceCheck | None = None,
) -> Review:
    """With no `ending` the job is still running, and is judged like one that was interrupted just now.

    The reviews of one job can share a `source_check`, which keeps its answers.
    """
    run = _Run(logs, command, ending, source_check or SourceCheck(config_for))
    result = run.result
    found: list[tuple[Finding, Problem]] = []
    for log in logs:
        try:
            found += run.check(log)
        except Exception as error:
            result.problems.append(f"process {log.pid}: {describe_bug(error)}")

    try:
        wanted = [finding for finding, problem in found if _is_wanted(problem, result.documents, config_for)]
    except ConfigError as error:
        result.problems.append(str(error))
        wanted = [finding for finding, problem in found if not problem.causes]
    result.findings = sorted(
        once_per_site(wanted), key=lambda each: (each.path, each.cell or 0, each.line, each.column, each.rule)
    )
    return result


class _Run:
    def __init__(
        self, logs: list[ProcessLog], command: Sequence[str], ending: Ending | None, source_check: SourceCheck
    ) -> None:
        self.result = Review()
        self._command, self._ending, self._source_check = command, ending, source_check
        self._outcomes = {id(log): outcomes_of(log) for log in logs}
        every = [(log.pid, outcome) for log in logs for outcome in self._outcomes[id(log)]]
        self._fruitful = {outcome.origin for _, outcome in every if outcome.recorded_work}
        self._ranks = {outcome.rank for _, outcome in every} - {None}
        self._deliverers: dict[object, set[int]] = {}
        """By the origin of a profiler, the processes that read or saved its results."""
        for pid, outcome in every:
            if outcome.is_delivered:
                self._deliverers.setdefault(outcome.origin, set()).add(pid)
        self._overwrites = find_overwrites(logs)
        self._has_several_notebooks = sum(bool(log.cells) for log in logs) > 1

    def check(self, log: ProcessLog) -> list[tuple[Finding, Problem]]:
        name = f"<notebook {log.pid}>" if self._has_several_notebooks else "<notebook>"
        notebook = Notebook(log.cells, self._command, name) if log.cells else None
        outcomes, sites = self._outcomes[id(log)], Sites(log.sources, notebook, is_parsed=False)
        self.result.profilers += [
            Profiled(outcome, sites.place(outcome.creation.stack).site.location, log.pid) for outcome in outcomes
        ]
        if log.failures:  # A log with gaps would give false alarms.
            self.result.problems.append(f"process {log.pid} could not be watched: {log.failures[0]}")
            return []
        # Loading the parser costs more than all the rest, and a sound run has no need of it.
        if not any(self._needs_source(log, outcome) for outcome in outcomes) and not self._problems(log, sites):
            return []
        sites = Sites(log.sources, notebook)
        problems = [problem for problem in self._problems(log, sites) if _applies_to_runs(problem.rule)]
        self.result.documents.update(sites.documents)
        return [(_finding(problem, sites), problem) for problem in problems]

    def _needs_source(self, log: ProcessLog, outcome: Outcome) -> bool:
        """For the findings that rest on how the code is written."""
        is_unfinished = self._ending is not None and (outcome.is_running or not outcome.is_started)
        return is_unfinished or (outcome.number in log.unstepped and not outcome.steps)

    def _problems(self, log: ProcessLog, sites: Sites) -> list[Problem]:
        outcomes, skipped = self._outcomes[id(log)], list(skipped_stops(log, sites))
        own_paths = {path for pid, path in self._overwrites.by_process if pid == log.pid}
        circumstances = Circumstances(
            overwritten={path for path in own_paths if self._is_lost(path, log, sites)},
            shared_paths={path for path in self._overwrites.by_ranks if self._is_lost(path, log, sites)},
            delivered_elsewhere={outcome.number for outcome in outcomes if self._leaves_it_to_another(outcome, log)},
            skipped_stops=skipped,
        )
        timeline, profilers = build_timeline(log, sites, self._ending, circumstances)
        self.result.interrupted |= timeline.interrupted
        problems = check_timeline(timeline)
        ended_well = not has_failed(log, self._ending)
        process = recording_checks.Process(
            log, sites, self._command, self._fruitful, ended_well, timeline.interrupted, self._source_check
        )
        problems += recording_checks.never_stopped(skipped, process)
        reported = [problem for problem in problems if _applies_to_runs(problem.rule)]
        for outcome in outcomes:
            profiler = profilers[outcome.number]
            known = [each for each in reported if profiler in each.about or each.site is profiler.site]
            problems += recording_checks.check(outcome, profiler, process, known)
        return problems

    def _is_lost(self, path: str, log: ProcessLog, sites: Sites) -> bool:
        """Where the file system does not show whether the replaced trace was read, the source has to."""
        if path not in self._overwrites.undecided:
            return True
        exports = {sites.place(entry.stack).site for entry in log.entries if entry.fields.get("path") == path}
        places = [site.location for export in exports for site in export.call_stack()]
        return self._source_check.reports(sites.own_documents(), "trace-overwritten", places)

    def _leaves_it_to_another(self, outcome: Outcome, log: ProcessLog) -> bool:
        """Whether another process read or saved the same profiler's results, or a rank on another machine may have."""
        world_size = outcome.creation.fields["world_size"] or ""
        has_unseen_ranks = (
            outcome.rank not in (None, "0") and world_size.isdecimal() and int(world_size) > len(self._ranks)
        )
        return has_unseen_ranks or bool(self._deliverers.get(outcome.origin, set()) - {log.pid})


def _finding(problem: Problem, sites: Sites) -> Finding:
    finding = problem.at(problem.site, problem.label)
    library = sites.library_frames.get(finding.location)
    beside = (Related(library, "where the library calls the profiler"),) if library else ()
    # `--fix` goes by the source alone, and may not see what the run showed.
    return replace(finding, message=_message(finding), related=(*finding.related, *beside), fix=None)


def _message(finding: Finding) -> str:
    """The length of the loop is what a run adds to the source, so every format should show it."""
    if finding.rule != "schedule-exceeds-loop":
        return finding.message
    counts = [f"the run gave {finding.label}", *(related.message for related in finding.related[:1])]
    return f"{finding.message}: {'; '.join(counts)}"


@cache
def _applies_to_runs(rule: str) -> bool:
    return load_rule(rule).applies_to_runs


def _is_wanted(problem: Problem, documents: dict[str, Document], config_for: Callable[[Path], Config]) -> bool:
    """As in the source check, an ignore comment counts at any place that the finding involves."""
    file = problem.site.document.file
    config = config_for(file)
    if not config.reports(problem.rule, file) or any(config.reports(rule, file) for rule in problem.causes):
        return False
    placed = (finding for _, finding in problem.placements())
    return not any(IgnoreComments(documents[finding.path]).suppresses(finding) for finding in placed)
