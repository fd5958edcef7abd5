"""What must be looked into before a finding is believed, and which guards and lengths bear on a profiler's events."""

from collections.abc import Iterator, Sequence
from functools import cache

from proflint.checks.problem import Problem
from proflint.checks.registry import CannotTell, Context
from proflint.flow.domain.conditions import Gap, Origin, Source, gaps_in, leaves, only_gaps
from proflint.flow.domain.hints import is_rank_name, words
from proflint.flow.domain.values import DictObject, Unknown, Value, gaps
from proflint.flow.replay.history import History, loops_over_its_batches, may_be_over_epochs
from proflint.flow.timeline.events import (
    EXITED,
    Event,
    Landing,
    Loop,
    Maybe,
    Node,
    SkippedCall,
    Timeline,
    Use,
    all_events,
    events_in,
    walk,
    walk_with_effects,
)
from proflint.flow.timeline.tracked import Profiler, Results

WRONG_ANYWAY = words("invalid-argument deprecated-api ignored-argument unentered-context")
"""A wrong name or argument is wrong whatever the guards and loops around it turn out to be."""
_KEEPING_A_TRACE = words(
    "chdir copytree make_archive rename renames replace move copy copy2 copyfile symlink symlink_to system "
    "subprocess environ putenv"
)
"""Code that mentions none of these cannot move a file, or change what a path stands for."""
_OPTIONS = ("with_stack", "record_shapes", "profile_memory", "experimental_config")
_DECIDING = ("schedule", "on_trace_ready", "enabled", "schedule_option", "output_trace_dir")


def bearing_on(problems: Sequence[Problem], context: Context) -> list[CannotTell]:
    """A skipped function may decide a guard, a length, a path or an argument, and so undo a finding."""
    timeline = context.timeline
    if all(problem.rule in WRONG_ANYWAY for problem in problems):
        return []
    order = Order(timeline, [history for history in context.histories if history.elsewhere is None], is_faulty=True)
    exports = [event for event in all_events(timeline.body, timeline.records) if event.path]
    deciding = {*order.guards(), *gaps(*(event.path for event in exports if event.path))}
    deciding.update(*(gaps_in(event.constraints) for event in exports))
    deciding.update(joining_a_group(timeline) if exports else ())
    if any(problem.rule == "trace-overwritten" for problem in problems):
        deciding.update(call.gap for call in timeline.skipped if not _KEEPING_A_TRACE.isdisjoint(call.mentioned))
        deciding.update(
            call.gap for call in timeline.skipped if timeline.is_written_for_ranks and _may_refuse_ranks(call)
        )
    if any(problem.rule == "step-in-outer-loop" for problem in problems):  # A helper may hold a rollout.
        deciding.update(call.gap for call in timeline.skipped if call.has_loop and call.loops and call.is_profiled)
    values = [value for record in timeline.records if isinstance(record, Use) for value in checked_values(record)]
    lacks = gaps(*values).union(order.lengths(), nearby(deciding, timeline))
    if any(problem.rests_on_a_choice for problem in problems):
        lacks |= {call.gap for call in timeline.skipped if call.may_refuse_settings}
    return [CannotTell(lacks=lacks, asked_by="the proof of a finding")]


def _may_refuse_ranks(call: SkippedCall) -> bool:
    """Whether a call outside any loop may end some ranks, or refuse to run with several."""
    asks = any(is_rank_name(name) or name.endswith("world_size") for name in call.mentioned)
    return call.may_end_the_program and not call.loops and asks


def nearby(sources: set[Source], timeline: Timeline) -> Iterator[Source]:
    """A number is followed to its source. For a guard or a path, what a helper gets from elsewhere stays unseen."""
    return (source for source in sources if not isinstance(source, Gap) or not timeline.beyond_helpers(source))


def joining_a_group(timeline: Timeline) -> Iterator[Gap]:
    """The skipped functions that may join a process group."""
    return (call.gap for call in timeline.skipped if "init_process_group" in call.calls)


def checked_values(use: Use) -> list[Value]:
    """The values that the rules read of one call, with the entries of each dictionary among them."""
    arguments = use.arguments
    profiler = use.subject.profiler if isinstance(use.subject, Results) else use.subject
    if use.kind in ("schedule", "PyTorchProfiler"):
        values = [Unknown(arguments.gaps), *(each for name, each in arguments.keywords.items() if name != "dirpath")]
    elif use.kind in ("method", "table") and isinstance(profiler, Profiler):
        is_plain = use.name in ("export_chrome_trace", "table") or not arguments.values()
        values = [] if is_plain else list(filter(None, map(profiler.arguments.get, _OPTIONS)))
    else:
        values = [Unknown(arguments.gaps), *filter(None, map(arguments.get, _DECIDING))]
    return [
        *values,
        *(held for value in values if isinstance(value, DictObject) for held in value.cells.values.values()),
    ]


class Order:
    """The gaps in the guards and lengths that decide when events happen to some profilers, and how often."""

    def __init__(self, timeline: Timeline, histories: Sequence[History], is_faulty: bool = False) -> None:
        self._judged, self._is_faulty = {history.profiler for history in histories}, is_faulty
        positions = [occurrence.position for history in histories for occurrence in history.occurrences]
        self._nodes = list(walk_with_effects(timeline.body[min(positions, default=0) : max(positions, default=-1) + 1]))
        self._loops = [node for node in self._nodes if isinstance(node, Loop)]
        self._kinds_below = cache(self._kinds)

    def _events(self, node: Node) -> list[Event]:
        events = events_in([node]) if node.profilers & self._judged else ()
        return [event for event in events if event.profiler in self._judged]

    def _kinds(self, node: Node) -> set[str]:
        """The kinds of event there that happen to a profiler which is built before it, or that write a file."""
        events = self._events(node)
        built = {event.profiler for event in events if event.kind == "create"}
        kinds: set[str] = {
            event.kind
            for event in events
            if (event.profiler not in built or event.path) and (event.kind != "step" or event.profiler.plan)
        }
        return kinds - {"inspect", "escape"} if self._is_faulty else {"start", "step", "stop"}.intersection(kinds)

    def _can_skip(self, landing: Landing) -> bool:
        """Whether a jump to its end can skip a step or, for a finding, a stop."""
        return any(
            (self._is_faulty and event.method == "stop") or (event.kind == "step" and event.profiler.plan)
            for event in self._events(landing)
        )

    def guards(self) -> Iterator[Source]:
        labels = {node.label for node in self._nodes if isinstance(node, Landing) and self._can_skip(node)}
        loops = (loop for loop in self._loops if self._kinds_below(loop))
        exits = {node for loop in loops for node in walk(loop.body) if EXITED in node.jumps}
        for node in self._nodes:
            if isinstance(node, Maybe) and (self._kinds_below(node) or node.jumps & labels or node in exits):
                for leaf in leaves(node.guard):  # One that also hangs on unseen code stays undecided.
                    yield from leaf.taint & {Origin.CALLER} if Origin.UNSEEN in leaf.taint else only_gaps(leaf.taint)

    def lengths(self) -> Iterator[Source]:
        for loop in self._loops:
            if kinds := self._kinds_below(loop):
                yield from loop.gaps
            if "step" in kinds and may_be_over_epochs(loop):
                yield from (gap for inner in loops_over_its_batches(loop) for gap in inner.gaps)
