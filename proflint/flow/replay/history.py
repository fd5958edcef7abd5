"""All that a replay learnt about one profiler, and the questions that the checks ask of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import dropwhile
from operator import or_

from msgspec import Struct, field

from proflint.flow.domain.conditions import NO_DEFAULTS, Defaults, LoopId, varies
from proflint.flow.domain.hints import is_accumulation_name, is_reuse_name
from proflint.flow.domain.work import WorkKind, only_accumulates
from proflint.flow.replay.state import State, Status
from proflint.flow.timeline.events import (
    ALL_POSSIBLE,
    Budget,
    Event,
    EventKind,
    HandlerRun,
    Loop,
    Maybe,
    Node,
    Possible,
    Thread,
    walk,
)
from proflint.flow.timeline.tracked import Profiler
from proflint.model.count import ANY, ZERO, Count
from proflint.model.schedule import Phase
from proflint.syntax import ir


class Moment(Struct, frozen=True, eq=False):
    """An event and the state just before it. In a loop, the first iteration has one and the rest have another."""

    event: Event
    state: State
    repeats: Loop | None = None
    """The innermost loop that is past its first iteration."""
    sweeps: bool = False
    """Whether the event happens at every one of `state.steps`, rather than at some unknown one."""
    is_recovery: bool = False
    """Whether it is in an `except` block, for an exception that nothing in sight raises."""
    is_certain: bool = True
    """Whether it is known to happen in these iterations, and not only that it may."""
    indexes: Mapping[LoopId, Count] = {}
    """The iterations of the loops around it that it stands for."""

    @property
    def is_guarded(self) -> bool:
        """Whether it happens only in some iterations, by a step number or a flag."""
        return any(varies(condition) for condition, _ in self.event.constraints)


class Occurrence(Struct, frozen=True, eq=False):
    event: Event
    all_loops: tuple[Loop, ...]
    """The loops around it, outermost first."""
    position: int
    """Of the top-level node that holds it."""

    @property
    def loops(self) -> tuple[Loop, ...]:
        """Those that may run more than once."""
        return tuple(loop for loop in self.all_loops if not loop.runs_once)


class History(Struct, eq=False, dict=True):
    profiler: Profiler
    occurrences: list[Occurrence]
    """Every event in the program, whether or not it can be reached."""
    elsewhere: Event | None = None
    is_in_any_order: bool = False
    """Whether some of its events are in methods that are called in an unknown order."""
    handler_runs: list[HandlerRun] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)
    others: list[Moment] = field(default_factory=list)
    """The starts and stops of other profilers, with this one's state."""
    endings: list[State] = field(default_factory=list)
    """Its state when the program ends, or when the same call builds its successor."""
    defaults: Defaults = NO_DEFAULTS
    last_work: dict[bool, float] = field(default_factory=dict)
    """The highest step number at which work is done; under True for calls, and under False for lighter work."""
    moments_before_work: int | None = None
    """How many moments come before the first call that it could record."""
    steps_behind_a_switch: list[Event] = field(default_factory=list)
    """The steps that are counted although a setting, which the profiler is not built behind, may leave them out."""
    work_by_status: dict[Status, WorkKind] = field(default_factory=dict)
    loops_by_status: dict[Status, list[Loop]] = field(default_factory=dict)
    """The outermost loops that do work and neither start nor stop it."""

    def events(self, *kinds: EventKind) -> list[Occurrence]:
        return [occurrence for occurrence in self.occurrences if occurrence.event.kind in kinds]

    def at(self, *kinds: EventKind) -> list[Moment]:
        """The moments at which nothing unseen has had a hand in it."""
        return [moment for moment in self.moments if moment.event.kind in kinds and not moment.state.is_lost]

    def surely(self, kinds: tuple[EventKind, ...], is_wrong: Callable[[Moment], bool]) -> Moment | None:
        """The first wrong moment that will come. An undecided guard may pick any iteration, so all must be wrong."""
        by_event: dict[Event, list[Moment]] = {}
        for moment in self.moments:
            if moment.event.kind in kinds and not moment.event.is_expected_to_fail:
                by_event.setdefault(moment.event, []).append(moment)
        return first_sure(by_event.values(), is_wrong)

    def possibly(self, kinds: tuple[EventKind, ...], may_be_wrong: Callable[[Moment], bool]) -> Moment | None:
        """The first moment that is wrong on some path. Exceptions that nothing in sight raises do not count."""
        moments = (
            moment for moment in self.at(*kinds) if not moment.is_recovery and not moment.event.is_expected_to_fail
        )
        return None if self.is_in_any_order else next(filter(may_be_wrong, moments), None)

    @cached_property
    def possible(self) -> Possible:
        """All that anything may ever do to it, in whatever order."""
        events = [*(occurrence.event for occurrence in self.occurrences), *filter(None, [self.elsewhere])]
        seen = {event.kind for event in events}
        return frozenset(each for each in ALL_POSSIBLE if each in seen).union(
            *(event.possible for event in events if event.kind == "escape")
        )

    @property
    def has_a_life_cycle(self) -> bool:
        """Lightning drives its own profiler. An emitter keeps no state, and can end a session that another began."""
        is_only_an_ending = not self.events("start") and not isinstance(self.profiler.site.statement, ir.Assign)
        return self.profiler.api != "lightning" and not (self.profiler.is_emitter and is_only_an_ending)

    @property
    def is_bracketed(self) -> bool:
        """Whether one `with` statement alone starts and stops it, so that the two pair up whatever the guards say."""
        events = [occurrence.event for occurrence in self.events("start", "stop")]
        statements = {event.site.statement for event in events}
        return (
            len(statements) == 1
            and isinstance(statements.pop(), ir.With)
            and all("__" in event.method for event in events)
        )

    @property
    def creation(self) -> Occurrence:
        return self.events("create")[0]

    @cached_property
    def is_lost_in_use(self) -> bool:
        """Whether unseen code gets hold of it before it has finished."""
        return self.elsewhere is not None or any(
            moment.state.is_lost if moment.event.kind in ("start", "step", "stop") else self._escapes_early(moment)
            for moment in self.moments
        )

    def _escapes_early(self, moment: Moment) -> bool:
        return moment.event.kind == "escape" and not moment.state.is_lost and moment.state.status != Status.STOPPED

    @cached_property
    def steps(self) -> Count:
        """How often `step()` is called in its longest life, up to its last stop."""
        if "step" not in self.possible:
            return ZERO
        stops = [each.state.steps for each in self.moments if each.event.kind == "stop"]
        finals = stops or [state.steps for state in self.endings]
        finals += [] if finals else [each.state.steps.shifted(1) for each in self.moments if each.event.kind == "step"]
        result = finals[0] if finals else ZERO
        for count in finals:
            result = result.hull(count)
        if stops:
            # On the way to an exit that skips the stop, there may be more.
            for moment in self.moments:
                if moment.event.kind == "step" and moment.state.status != Status.STOPPED:
                    result = Count(result.low, result.hull(moment.state.steps.shifted(1)).high)
        return result.minimum(Count.exactly(self._budgeted[0])) if self._budgeted else result

    @cached_property
    def thread(self) -> Thread | None:
        """The one that starts it."""
        return (self.events("start") or [self.creation])[0].event.thread

    @cached_property
    def budget(self) -> Budget | None:
        """The counter that goes up with each step, and that ends all the loops around it."""
        steps = self.events("step")
        loops = self.own_loops(steps[0]) if len(steps) == 1 and not self.events("renumber", "escape") else ()
        budget = loops[-1].budget if loops else None
        if budget is None or budget.outermost not in (None, loops[0].site.statement):
            return None
        statements = ir.enclosing(*(site.statement for site in steps[0].event.site.call_stack()))
        call = next((statement for statement in statements if statement in budget.increment.siblings), None)
        return budget if call and (budget.ends_all or budget.test.start < call.start) else None

    @cached_property
    def _budgeted(self) -> tuple[int, int] | None:
        """The most steps that the budget allows, and the last step number at which there is work."""
        if self.budget is None:
            return None
        (step,) = self.events("step")
        loop = step.loops[-1]
        call = next(site for site in step.event.site.call_stack() if site.caller is loop.site.caller)
        steps = self.budget.rounds + (call.start < self.budget.test.start)
        following = dropwhile(lambda node: node is not step.event, walk(loop.body))
        test = self.budget.test
        may_work_before_test = test.start < call.start and test is not test.siblings[0]
        return steps, steps if may_work_before_test or any(n.work & WorkKind.CALL for n in following) else steps - 1

    @property
    def last_working_step(self) -> float:
        """The highest step number at which work is done, which is infinite if there is no telling."""
        last = self.last_work.get(True) or self.last_work.get(False, self.last_work.get(True, math.inf))
        return min(last, self._budgeted[1]) if self._budgeted else last

    def loops_while(self, status: Status) -> list[Loop]:
        return [loop for each, loops in self.loops_by_status.items() if each & status for loop in loops]

    def work_while(self, status: Status) -> WorkKind:
        return reduce(or_, (work for each, work in self.work_by_status.items() if each & status), WorkKind.NONE)

    def works_while(self, status: Status) -> bool:
        return any(each & status for each in self.work_by_status)

    def precedes_the_work(self, moment: Moment) -> bool:
        return self.moments_before_work is not None and moment in self.moments[: self.moments_before_work]

    def is_repeated(self, event: Event) -> bool:
        """Whether a loop makes it happen several times to one profiler."""
        return any(occurrence.event is event and self.own_loops(occurrence) for occurrence in self.occurrences)

    def recurs_in(self, event: Event, loop: Loop) -> bool:
        """Whether an event may happen at more than one index of a loop."""
        spans = {moment.indexes.get(loop.index, ANY) for moment in self.moments if moment.event is event}
        return len(spans) > 1 or any(span.exact is None for span in spans)

    def own_loops(self, occurrence: Occurrence) -> tuple[Loop, ...]:
        """The loops around an event that begin after the profiler is built."""
        return tuple(loop for loop in occurrence.loops if loop not in self.creation.loops)

    def phases(self, state: State) -> frozenset[Phase]:
        """What its schedule may be doing. Without a schedule, a profiler always records."""
        schedule = self.profiler.exact_schedule
        if schedule is not None:
            return schedule.phases(state.steps.low, state.steps.high)
        return frozenset({Phase.RECORD} if self.profiler.is_unscheduled else Phase)


def first_sure(groups: Iterable[list[Moment]], is_wrong: Callable[[Moment], bool]) -> Moment | None:
    for moments in groups:
        wrong = [moment for moment in moments if not moment.state.is_lost and is_wrong(moment)]
        sure = wrong if len(wrong) == len(moments) else [each for each in wrong if each.is_certain]
        if sure:
            return sure[0]
    return None


def _accumulates(header: ir.Stmt | None) -> bool:
    """Or goes over one batch several times, as policy optimisation does."""
    parts = [header.target, header.iterable] if isinstance(header, ir.For) else [getattr(header, "test", None)]
    names = [ir.last_name(node) for part in parts if part for node in ir.within(part)]
    return any(is_accumulation_name(name) or is_reuse_name(name) for name in names)


def is_batch_loop(loop: Loop) -> bool:
    """Whether it iterates a loader, or holds both a backward pass and an optimizer step."""
    if loop.role == "plain" and (loop.divides_a_batch or _accumulates(loop.site.statement)):
        return False  # DeepSpeed and Accelerate step the optimizer for every part of an accumulated batch.
    trains = WorkKind.BACKWARD | WorkKind.OPTIMIZER
    return loop.role in ("loader", "batch") or (loop.role == "plain" and loop.work & trains == trains)


def may_be_over_epochs(loop: Loop) -> bool:
    return loop.role in ("plain", "epoch")


def loops_over_its_batches(loop: Loop) -> list[Loop]:
    """The loops within one iteration that may be, or hold, the loop over batches."""
    if loop.role in ("loader", "batch", "action") or work_outside_loops(loop.body) & WorkKind.BACKWARD:
        return []
    inner = list(outermost_loops(loop.body, every_time=True))
    training = [position for position, each in enumerate(inner) if each.work & WorkKind.BACKWARD]
    if training and any(each.role == "plain" and each.work & WorkKind.CALL for each in inner[: training[0]]):
        return []  # Updates that follow a rollout are one step with it, as in reinforcement learning.
    return [each for each in inner if not only_accumulates(each.work)]


def outermost_loops(nodes: list[Node], *, every_time: bool = False) -> Iterator[Loop]:
    """The working loops among `nodes` that no other holds. With `every_time`, only those under no varying guard."""
    for node in nodes:
        if not node.has_loop or (every_time and isinstance(node, Maybe) and varies(node.guard)):
            continue
        if isinstance(node, Loop) and not node.runs_once and node.role != "any-order":
            yield node
        else:
            for block in node.blocks():
                yield from outermost_loops(block, every_time=every_time)


def work_outside_loops(nodes: list[Node]) -> WorkKind:
    total = WorkKind.NONE
    for node in nodes:
        if not node.has_loop:
            total |= node.work
        elif not isinstance(node, Loop) or node.runs_once:
            for block in node.blocks():
                total |= work_outside_loops(block)
    return total
