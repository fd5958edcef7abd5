"""Runs a script under a launch, and finds out which of the launch's settings a problem hangs on.

A launch makes the command line and the environment known. To test whether a setting matters, the script is run again
with that setting *withheld*, that is, unknown.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from proflint import syntax
from proflint.checks import Judgement
from proflint.checks.problem import Problem
from proflint.checks.settings import settings_in
from proflint.entries.runs import Program, Runner
from proflint.entries.worklist import Worklist
from proflint.flow.domain.conditions import SETTINGS, Atom, Doubt, Origin, gaps_in, has_gap, leaves, varies
from proflint.flow.domain.hints import words
from proflint.flow.domain.launch import Launch, LaunchRun
from proflint.flow.domain.limits import MOST_CALLERS_OF_A_LAUNCH
from proflint.flow.domain.settings import Given
from proflint.flow.domain.values import Unknown
from proflint.flow.interpreter.machine import Knowledge, Machine, Observations
from proflint.flow.timeline.events import Absence, Timeline, Use, events_in
from proflint.flow.timeline.tracked import Profiler
from proflint.model.count import ONE
from proflint.source.document import Document
from proflint.source.graph import closure

_STARTING_PROCESSES = words("spawn start_processes Process Pool Popen fork launch elastic_launch remote fit")


class Outcome(Struct, eq=False):
    """The last pass over a script under a launch, and what the rules said of it."""

    run: LaunchRun
    timeline: Timeline
    judgement: Judgement
    seen: Observations

    def settings(self) -> list[Given]:
        """Returns the settings that have decided something, or that a number on the timeline comes from."""
        records = [record for record in self.timeline.records if not _is_a_log_folder(record)]
        used = settings_in(replace(self.timeline, records=records))
        return [given for given in self.run.given if given.was_tested or given in used]

    def surely_starts(self, profilers: Collection[Profiler]) -> bool:
        """Whether no unknown setting guards the start of these profilers. An empty collection stands for all."""
        events = (event for event in events_in(self.timeline.body) if event.kind in ("create", "start"))
        constraints = (
            constraint
            for event in events
            if not profilers or event.profiler in profilers
            for constraint in event.constraints
        )
        guards = (
            leaf for guard, _ in constraints for leaf in leaves(guard) if isinstance(leaf, Atom) and not varies(leaf)
        )
        return not any(map(is_a_setting, guards))

    def is_sure(self, problem: Problem) -> bool:
        return not problem.rests_on_a_choice and self.surely_starts(problem.about)


def _is_a_log_folder(record: object) -> bool:
    """Whether a record only names the folder for traces.

    Each run of a sweep has its own folder, and any will do but one that begins with a tilde.
    """
    return isinstance(record, Use) and record.kind == "tensorboard_trace_handler"


def is_a_setting(guard: Atom) -> bool:
    """Whether a guard tests a value that a launch could have decided."""
    is_open = guard.taint <= SETTINGS or has_gap(guard.taint) or Doubt in map(type, guard.taint)
    return Origin.RANK not in guard.taint and (is_open or (isinstance(guard.key, Unknown) and guard.key.is_settings))


class _Runner(Runner):
    """Runs one script under one launch after another, so that each starts with the demands of the earlier ones."""

    launch: Launch
    withheld: frozenset[str]

    def __init__(self, known: Knowledge, document: Document) -> None:
        super().__init__(known, document, syntax.parse(document))

    def _machine(self) -> Machine:
        m = super()._machine()
        m.launch = self.last_run = LaunchRun(self.launch, self.withheld)
        return m

    def run(self, program: Program | None, ignores_switches: bool) -> tuple[Timeline, Observations]:
        timeline, self.last_seen = super().run(None, ignores_switches=False)
        seen, ranks = self.last_seen, self.launch.ranks
        for event in events_in(timeline.body):  # The launch decides these guards, so they are worth following.
            seen.needs |= gaps_in(
                tuple(constraint for constraint in event.constraints if not varies(constraint[0]))
            ) - {Origin.CALLER}
        if ranks == ONE or (ranks is None and not _may_start_processes(seen)):
            timeline.is_distributed = timeline.is_written_for_ranks = False
            timeline.records = [record for record in timeline.records if not _is_for_other_ranks(record)]
        elif ranks and ranks.low > 1:
            timeline.is_distributed = timeline.is_written_for_ranks = True
            timeline.ranks = ranks.exact
        return timeline, seen


def _may_start_processes(seen: Observations) -> bool:
    called = {call.name for call in seen.reached_calls}.union(*(summary.calls for summary in seen.summaries))
    return not _STARTING_PROCESSES.isdisjoint(called)


def _is_for_other_ranks(record: object) -> bool:
    return isinstance(record, Absence) and Origin.RANK in record.guard.taint


class Launches:
    """Runs scripts under launches, on the slice of a worklist that has finished."""

    def __init__(self, worklist: Worklist) -> None:
        self._worklist, self._known = worklist, worklist.known
        self._runners: dict[str, _Runner] = {}

    def programs(self) -> set[str]:
        """Returns the files that lead to a profiler, and all that may import one of them."""
        return set(
            closure({definition.file for definition in self._known.slice.routes}, self._known.index.graph.importers)
        )

    def reaching(self, scripts: Collection[str]) -> set[str]:
        """Grows the slice towards these scripts, and returns those that it reaches."""
        known, importers = self._known, self._known.index.graph.importers
        pending = list(known.slice.routes)
        is_on_the_way: dict[str, bool] = {}

        def leads_there(file: str) -> bool:
            if file not in is_on_the_way:
                is_on_the_way[file] = any(other in scripts for other in closure([file], importers))
            return is_on_the_way[file]

        for definition in islice((member for member in pending if leads_there(member.file)), MOST_CALLERS_OF_A_LAUNCH):
            routes = [*known.slice.callers(definition), *known.names.callers(definition)]
            grown = dict(known.slice.add(route for route in routes if leads_there(route[0].file)))
            pending += (caller for caller in grown if caller not in pending)
        return {definition.file for definition in known.slice.routes if definition.file in scripts}

    def outcome(self, launch: Launch, withheld: Collection[str] = ()) -> Outcome:
        """Runs a launch with the `withheld` settings unknown. Raises `syntax.ParseError` for a broken script."""
        document = self._known.index.document(launch.script)
        runner = self._runners[launch.script] = self._runners.get(launch.script) or _Runner(self._known, document)
        runner.launch, runner.withheld = launch, frozenset(withheld)
        timeline, judgement = self._worklist.settle(runner, document)
        return Outcome(runner.last_run, timeline, judgement, runner.last_seen)

    def stands_without(self, problem: Problem, outcome: Outcome, settings: Collection[str]) -> bool:
        """Whether the problem is as sure with these settings unknown."""
        trial = self.outcome(outcome.run.launch, settings)
        same = (other for other in trial.judgement.problems if identity_of(other) == identity_of(problem))
        return any(not other.rests_on_a_choice and other.severity == problem.severity for other in same)

    def deciding(self, problem: Problem, outcome: Outcome, candidates: Sequence[Given]) -> Iterator[Given]:
        """Yields the candidates without which the problem is not sure, which it finds by bisection."""
        if candidates and not self.stands_without(problem, outcome, candidates):
            half = len(candidates) // 2
            yield from () if half else candidates
            for part in (candidates[:half], candidates[half:]) if half else ():
                yield from self.deciding(problem, outcome, part)


def identity_of(problem: Problem) -> object:
    """Returns a key by which the same problem is recognised in another pass."""
    return problem.rule, problem.site.location
