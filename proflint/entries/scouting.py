"""Tells, at little cost, whether a launch is sure to profile. Only such a launch is judged, and most are not.

To judge a launch, every helper that is handed the settings must be run, since it may change them. A scouting pass takes
the settings as the launch gives them, ends each path at its first profiler, and runs only the functions that a guard on
the way there lacks.
"""

from typing import NamedTuple

from proflint import syntax
from proflint.checks import Judgement
from proflint.entries.launched import Outcome, is_a_setting
from proflint.entries.runs import Runner, resolved
from proflint.flow.domain.conditions import NO_TAINT, Atom, Condition, Constraints, Gap, Taint, decide, leaves, varies
from proflint.flow.domain.launch import Launch, LaunchRun
from proflint.flow.domain.site import Site
from proflint.flow.interpreter.machine import Knowledge, Machine
from proflint.flow.timeline.events import Timeline, Use, events_in
from proflint.flow.timeline.tracked import KINDS
from proflint.source.document import Document


class Undecided(NamedTuple):
    """A profiler behind a setting that the launch leaves unknown."""

    site: Site
    kind: str
    lacks: Taint


class Scout(Runner):
    """Scouts one script under one launch after another."""

    launch: Launch
    last: Outcome
    """The latest pass, which no rule has judged."""

    def __init__(self, known: Knowledge, document: Document) -> None:
        super().__init__(known, document, syntax.parse(document))

    def _machine(self) -> Machine:
        m = super()._machine()
        m.launch = self._last_run = LaunchRun(self.launch)
        m.is_scouting = True
        return m

    def undecided(self, launch: Launch) -> list[Undecided] | None:
        """Returns the profilers that a launch may build, or None if it surely builds one and so is worth judging."""
        self.launch = launch
        while True:
            timeline, seen = self.run(None, ignores_switches=False)
            self.last = Outcome(self._last_run, timeline, Judgement(), seen)
            found, wanted = [], resolved(self._known.index, seen.needs) - self.demanded
            earlier: dict[Condition, bool] = {}
            for site, kind, constraints in _constructions(timeline):
                # A path ends at its profiler, so a later one lies behind the opposite of its guards.
                guards = _switches(
                    tuple(
                        constraint
                        for constraint in constraints
                        if decide(constraint[0], earlier.get) is not (not constraint[1])
                    )
                )
                if not guards:
                    return None
                earlier |= dict(constraints)
                lacking: list[set[Gap]] = [resolved(self._known.index, guard.taint) - self.demanded for guard in guards]
                wanted = wanted.union(*lacking) if all(lacking) else wanted
                found.append(Undecided(site, kind, NO_TAINT.union(*(guard.taint for guard in guards))))
            if not wanted:
                # With no profiler, a launch can still give a schedule numbers that it refuses.
                return found if found or not any(map(_is_a_schedule, timeline.records)) else None
            self.demand(wanted)


def _constructions(timeline: Timeline) -> list[tuple[Site, str, Constraints]]:
    created = (event for event in events_in(timeline.body) if event.kind == "create")
    for_lightning = (use for use in timeline.records if isinstance(use, Use) and use.kind == "PyTorchProfiler")
    return [
        *((use.arguments.site, KINDS["lightning"], use.constraints) for use in for_lightning),
        *((event.site, KINDS[event.profiler.api], event.constraints) for event in created),
    ]


def _switches(constraints: Constraints) -> set[Condition]:
    atoms = (leaf for guard, _ in constraints for leaf in leaves(guard) if isinstance(leaf, Atom) and not varies(leaf))
    return {atom for atom in atoms if is_a_setting(atom)}


def _is_a_schedule(record: object) -> bool:
    return isinstance(record, Use) and record.kind == "schedule"
