"""Replays a timeline for each of its profilers, keeping every state that it can be in.

A loop is cut where its guards on the index change their answer. In each stretch the first iteration is replayed
by itself, and all the others at once, so the cost does not depend on the count. Once unseen code holds the profiler,
one iteration is like another.
"""

import math
from collections.abc import Callable, Hashable, Iterator

from msgspec.structs import replace

from proflint.flow.domain.conditions import NO_DEFAULTS, Atom, Condition, IndexTest, LoopId, decide, leaves, varies
from proflint.flow.domain.limits import MOST_LOOPS_NOTED, MOST_REPLAYED_NODES, REPLAYED_NODES_PER_EVENT
from proflint.flow.domain.overriding import Overriding
from proflint.flow.domain.work import WorkKind
from proflint.flow.replay import indexes
from proflint.flow.replay.history import History, Moment, Occurrence, outermost_loops
from proflint.flow.replay.state import ABSENT, State, Status
from proflint.flow.timeline.events import (
    EXITED,
    RAISED,
    Attempt,
    Event,
    EventKind,
    HandlerRun,
    Jump,
    Label,
    Landing,
    Loop,
    Maybe,
    Node,
    OnThread,
    Protected,
    Thread,
    Timeline,
    events_in,
)
from proflint.flow.timeline.tracked import Profiler
from proflint.model.count import ANY, ONE, ZERO, Count

Flows = dict[Label | None, State]
"""The state at each way out of some code. None is its normal end."""


class _TooTangled(Exception):
    """The replay costs too much, so only the coverage speaks of this profiler."""


def histories(timeline: Timeline) -> list[History]:
    return [history for history in with_unreached(timeline) if history.moments]


def with_unreached(timeline: Timeline) -> list[History]:
    """A profiler whose constructor no path reaches has a history without moments."""
    if timeline.replayed is None:
        timeline.replayed = _replayed(timeline)
    return [each for each in timeline.replayed if each.profiler not in timeline.shared]


def _replayed(timeline: Timeline) -> list[History]:
    occurrences: dict[Profiler, list[Occurrence]] = {}
    for position, node in enumerate(timeline.body):
        for occurrence in _occurrences(node, (), position):
            occurrences.setdefault(occurrence.event.profiler, []).append(occurrence)
    found = {
        profiler: History(profiler, events, timeline.elsewhere.get(profiler))
        for profiler, events in occurrences.items()
        if profiler not in timeline.shared and any(event.event.kind == "create" for event in events)
    }
    for record in timeline.records:
        if isinstance(record, HandlerRun) and record.profiler in found:
            found[record.profiler].handler_runs.append(record)
    for history in found.values():
        built = _assumptions(history, ("create",))
        history.occurrences = [
            o for o in history.occurrences if all(built.get(c, it) == it for c, it in o.event.constraints)
        ]
        history.defaults |= history.budget.defaults if history.budget else NO_DEFAULTS
        try:
            visits = MOST_REPLAYED_NODES + REPLAYED_NODES_PER_EVENT * len(history.occurrences)
            _Replay(history, math.inf if timeline.observed else visits).run(timeline.body)
        except _TooTangled:
            history.moments.clear()
            timeline.too_tangled.add(history.profiler)
    return [history for history in found.values() if history.moments or history.profiler not in timeline.too_tangled]


def _occurrences(node: Node, loops: tuple[Loop, ...], position: int) -> Iterator[Occurrence]:
    if isinstance(node, Event):
        yield Occurrence(node, loops, position)
    elif node.profilers:
        around = (*loops, node) if isinstance(node, Loop) and node.role != "any-order" else loops
        for block in node.blocks():
            for child in block:
                yield from _occurrences(child, around, position)


def _assumptions(history: History, kinds: tuple[EventKind, ...]) -> dict[Condition, bool]:
    """Profiling is on: the guards on the way to building and to starting the profiler hold."""
    assumed = {}
    for kind in kinds:
        paths = [set(occurrence.event.constraints) for occurrence in history.events(kind)]
        shared = set.intersection(*paths) if paths else set()
        assumed.update({condition: answer for condition, answer in shared if not varies(condition)})
    return assumed


def _add(flows: Flows, more: Flows) -> Flows:
    for label, state in more.items():
        flows[label] = state.join(flows[label]) if label in flows else state
    return flows


class _Replay:
    def __init__(self, history: History, visits: float) -> None:
        self._history = history
        self._profiler = history.profiler
        self._visits_left = visits
        self._indexes: dict[LoopId, Count] = {}
        self._tests: dict[Loop, list[IndexTest]] = {}
        self._tested: dict[Loop, list[LoopId]] = {}
        """The loops whose indexes the guards within each loop read."""
        self._kinds: dict[Loop, set[EventKind]] = {}
        self._strides: dict[Hashable, State | None] = {}
        self._is_quiet = False
        """Whether this pass only measures, and leaves no moments."""
        self._is_recovering = False
        self._is_accident = False
        self._repeats: Loop | None = None
        self._sweeps = False
        self._outer_stride: int | None = None
        self._passed_through: list[State] = []
        """For each `try` under way, the join of all states since it began."""
        self._assumed = _assumptions(history, ("create", "start"))
        self._thread: Thread | None = None

    def run(self, body: list[Node]) -> None:
        history = self._history
        flows: Flows = {None: State()}
        last = history.occurrences[-1].position
        for position in range(history.occurrences[0].position, len(body)):
            state = flows.pop(None)
            if position > last and body[position].profilers and not state.status & Status.RUNNING:
                flows[None] = state
                break
            if None not in _add(flows, self._block([body[position]], state)):
                break
        history.endings += [flows[label] for label in (None, EXITED) if label in flows and flows[label].status]

    def _setting(self, **settings: object) -> Overriding:
        return Overriding(self, settings)

    def _block(self, nodes: list[Node], state: State) -> Flows:
        flows: Flows = {}
        self._visits_left -= len(nodes)
        if self._visits_left < 0:
            raise _TooTangled
        for node in nodes:
            is_own = self._profiler in node.profilers
            if not is_own:
                if self._passed_through and (node.work or RAISED in node.jumps):
                    self._may_raise_at(state)
                if node.work and not self._is_quiet:
                    self._note_work(node, state)
                if not node.jumps and not (node.profilers and state.status is Status.RUNNING):
                    continue
            result = self._node(node, state, is_own)
            following = result.pop(None, None)
            flows = _add(flows, result) if flows else result
            if following is None:
                return flows
            state = following
        flows[None] = state
        return flows

    def _node(self, node: Node, state: State, is_own: bool) -> Flows:
        match node:
            case Event():
                return {None: self._event(node, state) if is_own else self._foreign_event(node, state)}
            case Jump():
                skips = node.kind in ("return", "break") and state.status == Status.RUNNING and not self._is_recovering
                # Outside a loop, a guarded start and an early return may be one decision spelled in two ways.
                skips = skips and (bool(self._indexes) or not self._assumed)
                return {node.label: replace(state, leaving_by=node) if skips else state}
            case Maybe():
                return self._maybe(node, state)
            case Landing():
                return self._landing(node, state)
            case Protected():
                return self._protected(node, state)
            case Attempt():
                return self._attempt(node, state)
            case OnThread():
                with self._setting(_thread=node.thread, _indexes=self._indexes if is_own else {}):
                    return {None: self._block(node.body, state).get(None, state)}
            case Loop() if not is_own:
                return self._unrelated_loop(node, state)
            case Loop():
                return self._any_order(node, state) if node.role == "any-order" else self._loop(node, state)
        raise AssertionError(node)

    def _note_work(self, node: Node, state: State) -> None:
        if state.status == ABSENT:
            return
        history, status = self._history, state.status
        work = node.work if self._thread is history.thread else WorkKind.ELSEWHERE
        history.work_by_status[status] = history.work_by_status.get(status, WorkKind.NONE) | work
        if node.has_loop:
            self._note_loops(node, state)
        # One that is either stopped or, after an exception, was never started records nothing more.
        if status & Status.RUNNING or not status & Status.STOPPED:
            is_call = bool(node.work & WorkKind.CALL)
            if is_call and status == Status.RUNNING and history.moments_before_work is None:
                history.moments_before_work = len(history.moments)
            step = math.inf if state.steps.high is None else state.steps.high
            is_call |= bool(node.work & (WorkKind.ELSEWHERE | WorkKind.FEEDING))
            history.last_work[is_call] = max(history.last_work.get(is_call, 0), step)

    def _note_loops(self, node: Node, state: State) -> None:
        known = self._history.loops_by_status.setdefault(state.status, [])
        if node.has_loop and len(known) < MOST_LOOPS_NOTED and not self._is_quiet:
            known.extend(loop for loop in outermost_loops([node]) if loop not in known)

    def _event(self, event: Event, state: State) -> State:
        if state.status == ABSENT and event.kind != "create":
            return state
        if not self._is_quiet:
            self._history.moments.append(self._moment(event, state))
            if event.kind == "create" and state.status:
                self._history.endings.append(state)
        delivered_by = state.delivered_by  # An export that raises has written nothing.
        if event.kind != "renumber" or self._history.events("step"):  # A number takes effect with the next step.
            state = state.after(event)
        if event.kind == "create" and self._history.elsewhere:
            state = state.after(self._history.elsewhere)
        if event.kind != "start":  # What follows a start may well be the `try` that protects it.
            self._may_raise_at(replace(state, delivered_by=delivered_by))
        return state

    def _may_raise_at(self, state: State) -> None:
        self._passed_through[:] = [each.join(state) for each in self._passed_through]

    def _moment(self, event: Event, state: State) -> Moment:
        guards = (
            leaf
            for condition, _ in event.constraints
            if varies(condition)
            for leaf in leaves(condition)
            if varies(leaf)
        )
        is_certain = all(
            isinstance(guard, IndexTest) and indexes.holds(guard, self._indexes) is not None for guard in guards
        )
        sweeps = self._sweeps and is_certain
        return Moment(event, state, self._repeats, sweeps, self._is_accident, is_certain, self._indexes)

    def _foreign_event(self, event: Event, state: State) -> State:
        if event.kind in ("start", "stop") and not self._is_quiet:
            self._history.others.append(self._moment(event, state))
        return state

    def _maybe(self, node: Maybe, state: State) -> Flows:
        is_own = self._profiler in node.profilers
        ends_loop = bool(node.jumps and self._indexes and not is_own)

        def known(condition: Condition) -> bool | None:
            if isinstance(condition, IndexTest):
                return indexes.holds(condition, self._indexes)
            usual = condition.usual if ends_loop and isinstance(condition, Atom) else None
            return self._assumed.get(condition, usual)

        guard = decide(node.guard, known)
        if (is_own or ends_loop) and self._indexes:
            self._history.defaults = self._history.defaults.union(
                *(leaf.defaults for leaf in leaves(node.guard) if isinstance(leaf, IndexTest) or ends_loop)
            )
        if not isinstance(guard, bool) and is_own and not varies(guard) and not node.jumps:
            guard = self._side_that_steps(node, guard)
        if isinstance(guard, bool):
            return self._block(node.body if guard else node.otherwise, state)
        flows = _add(self._block(node.body, state), self._block(node.otherwise, state))
        if is_own and None in flows and flows[None].stop_skipped_by is state.stop_skipped_by is not None:
            flows[None] = replace(flows[None], stop_skipped_by=None)  # A guarded stop catches what was skipped.
        return flows

    def _side_that_steps(self, node: Maybe, guard: Condition) -> Condition | bool:
        """A fixed guard around nothing but `step()` is one more way to spell "profiling is on"."""
        kinds = [{e.kind for e in events_in(side) if e.profiler is self._profiler} for side in node.blocks()]
        if kinds not in ([{"step"}, set()], [set(), {"step"}]):
            return guard
        self._history.steps_behind_a_switch += [e for e in events_in([node]) if e.profiler is self._profiler]
        return bool(kinds[0])

    def _landing(self, node: Landing, state: State) -> Flows:
        flows = self._block(node.body, state)
        arrived, finished = flows.pop(node.label, None), flows.get(None)
        if arrived is not None:
            jump = arrived.leaving_by
            was_to_stop = finished is not None and finished.status == Status.STOPPED
            does_the_work = node.has_loop or state.status != Status.RUNNING
            skipped = jump if jump and jump.label is node.label and was_to_stop and does_the_work else None
            _add(flows, {None: replace(arrived, leaving_by=None, stop_skipped_by=skipped or arrived.stop_skipped_by)})
        return flows

    def _protected(self, node: Protected, state: State) -> Flows:
        flows: Flows = {}
        with self._setting(_passed_through=(interrupted := [state])):
            ways_out = self._block(node.body, state)
        is_endless = not ways_out.keys() - {RAISED}
        if not node.survives_raising:
            self._may_raise_at(interrupted[0] if RAISED not in ways_out else ways_out[RAISED])
        elif self._passed_through or is_endless:
            # An exception may come at any point, and it is the only way out of an endless loop.
            with self._setting(_is_quiet=self._is_quiet or bool(ways_out), _passed_through=[]):
                tidied_up = self._block(node.cleanup, interrupted[0]).get(None)
            self._may_raise_at(tidied_up or interrupted[0])
        for label, leaving in ways_out.items():
            if label is not None and (label.suspends or (label is RAISED and not node.survives_raising)):
                _add(flows, {label: leaving})
                continue
            # What follows an exception is left out only if the cleanup is also reached in another way.
            is_an_accident = label is RAISED and not is_endless
            with self._setting(_is_quiet=self._is_quiet or is_an_accident, _passed_through=[]):
                tidied = self._block(node.cleanup, leaving)
            _add(flows, {label if way is None else way: each for way, each in tidied.items()})
        return flows

    def _attempt(self, node: Attempt, state: State) -> Flows:
        self._passed_through.append(state)
        flows = self._block(node.body, state)
        is_accident = None in flows and RAISED not in flows and any(loop.count for loop in outermost_loops(node.body))
        failed = self._passed_through.pop().join(flows.pop(RAISED, None))
        with self._setting(_is_recovering=True, _is_accident=is_accident):
            return _add(flows, self._block(node.recovery, failed))

    def _unrelated_loop(self, loop: Loop, state: State) -> Flows:
        with self._setting(_indexes={**self._indexes, loop.index: ANY}):
            flows = self._block(loop.body, state)
        flows.pop(None, None)
        return flows if loop.count is None else _add(flows, {None: state})

    def _any_order(self, loop: Loop, state: State) -> Flows:
        self._history.is_in_any_order = True
        for _ in range(3):
            with self._setting(_is_quiet=True):
                widened = state.join(self._block(loop.body, state).get(None))
            state = widened if widened.steps == state.steps else replace(widened, steps=ANY)
        return _add(self._block(loop.body, state), {None: state})

    def _loop(self, loop: Loop, state: State) -> Flows:
        if loop not in self._tests:
            tests = indexes.tests_in(loop)
            self._tests[loop] = [test for test in tests if loop.index in test.taint]
            self._tested[loop] = list({index for test in tests for index, _ in test.terms})
            self._kinds[loop] = {
                occurrence.event.kind for occurrence in self._history.occurrences if loop in occurrence.all_loops
            }
        kinds = self._kinds[loop]
        if "step" in kinds and "create" not in kinds:
            self._history.defaults |= loop.defaults
        if kinds <= {"step", "inspect"}:
            self._note_loops(loop, state)
        if state.is_lost and "create" not in kinds:
            return self._lost_in(loop, state)
        count = loop.count or Count(0, None)
        ends = [*indexes.cuts(loop, self._tests[loop], self._indexes), count.high]
        flows: Flows = {}
        index = 0
        for end in ends:
            while end is None or index < end:
                # The first iteration of a stretch goes alone, and so does a last one that is left over.
                is_alone = index == 0 or index in ends or end == index + 1
                length = ONE if is_alone else Count(1, None if end is None else end - index)
                after = self._iterations(loop, state, index, length, flows)
                if after is None:
                    if count.high is None and self._indexes:
                        flows.pop(None, None)  # A loop of unknown length is long enough to reach its exit.
                    return flows
                if loop.count is not None and (length.high is None or count.low <= index + length.high):
                    _add(flows, {None: after(Count(max(count.low - index, 1), length.high))})
                if length.high is None:
                    return flows
                state = after(Count.exactly(length.high))
                index += length.high
        return flows

    def _lost_in(self, loop: Loop, state: State) -> Flows:
        with self._setting(_indexes={**self._indexes, loop.index: ANY}, _repeats=loop):
            flows = self._block(loop.body, state)
        end = flows.pop(None, None)
        return flows if loop.count is None else _add(flows, {None: state.join(end)})

    def _iterations(
        self, loop: Loop, state: State, first: int, length: Count, flows: Flows
    ) -> Callable[[Count], State] | None:
        """Replays up to `length` iterations, adding their jumps to `flows`. The result gives the state after some."""
        span = Count(first, None if length.high is None else first + length.high - 1)
        repeats = loop if first else self._repeats
        with self._setting(_indexes={**self._indexes, loop.index: span}, _repeats=repeats):
            stride = None if length == ONE else self._measure(loop, state)
            start = state
            if stride is not None:
                start = replace(
                    state.join(replace(stride, rebuilt=state.rebuilt)),
                    steps=_advance(state, stride, length.shifted(-1)),
                )
            sweeps, outer_stride = self._sweeps, self._outer_stride
            # An inner loop that makes all of an outer loop's steps goes through every step number too.
            makes_all_steps = (loop.sure_count or -1) == outer_stride
            if stride is not None:
                is_seamless = state.steps.exact is not None or makes_all_steps
                sweeps, outer_stride = stride.steps == ONE and is_seamless, stride.steps.exact
            elif first and makes_all_steps and not self._tests[loop]:
                # So does one of two iterations, of which each is replayed by itself.
                sweeps = (last := self._measure(loop, state)) is not None and last.steps == ONE
            with self._setting(_sweeps=sweeps, _outer_stride=outer_stride):
                result = self._block(loop.body, start)
        end = result.pop(None, None)
        _add(flows, result)
        if end is None:
            return None
        if stride is None or True in stride.rebuilt:
            return lambda done: end
        return lambda done: replace(end, steps=state.steps + stride.steps * done)

    def _measure(self, loop: Loop, state: State) -> State | None:
        """The state after one iteration, with the steps that it adds in place of the total."""
        start = replace(state, steps=ZERO, rebuilt=frozenset({False}))
        key = loop, start, self._is_recovering, *map(self._indexes.get, self._tested[loop])
        if key not in self._strides:
            with self._setting(_is_quiet=True, _passed_through=[]):
                self._strides[key] = self._block(loop.body, start).get(None)
        return self._strides[key]


def _advance(state: State, stride: State, iterations: Count) -> Count:
    if True not in stride.rebuilt:
        return state.steps + stride.steps * iterations
    return ANY if False in stride.rebuilt else state.steps.hull(stride.steps)
