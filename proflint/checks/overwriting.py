"""The rule about several traces that share one path."""

import re
from collections.abc import Hashable, Iterator, Set
from functools import partial
from itertools import pairwise, takewhile
from operator import is_not
from typing import NamedTuple

from proflint.checks.cycles import may_run_several_cycles
from proflint.checks.evidence import joining_a_group, nearby
from proflint.checks.problem import Problem, beside
from proflint.checks.ranks import on_each_rank
from proflint.checks.registry import LOOK_AT_CALLERS, CannotTell, Context, Verdict, look_into, rule
from proflint.checks.trace_paths import unused_path
from proflint.checks.wording import TRY_A_RUN, counted, listed
from proflint.flow.domain.conditions import (
    NO_TAINT,
    SETTINGS,
    Atom,
    Constraint,
    Constraints,
    Doubt,
    LoopId,
    Origin,
    Source,
    depends_on,
    gaps_in,
    go_together,
    has_gap,
    leaves,
    opposite,
    taint_of,
    varies,
)
from proflint.flow.domain.limits import MOST_ALTERNATIVES
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Value, gaps, identity, taint, text
from proflint.flow.replay.history import History, Moment
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Attempt, Event, Jump, Loop, Maybe, Timeline, all_events, walk
from proflint.syntax import ir

_RANK = "the rank"
_GOES_ON = "the loop goes on after this export"
_ELSEWHERE_TOO = frozenset({"read-too-early", "stopped-twice"})
"""Moving an export or a stop does not help if each trace comes from a profiler of its own."""


class _Clash(NamedTuple):
    export: Event
    subject: str
    effect: str
    missing: str
    """What the name lacks."""
    placeholder: str = ""
    related: tuple[tuple[Site, str], ...] = ()
    site: Site | None = None
    outlasts: frozenset[str] = frozenset()
    doubt: str = ""
    """What is not known, if the path may be written only once."""


@rule(Timeline)
def unknown_paths(timeline: Timeline, context: Context) -> Iterator[Verdict]:
    """What could still show that a path is used twice: the functions that make it, the guards, and the callers."""
    judged = {history.profiler for history in context.histories}
    lost = {moment.event for history in context.histories for moment in history.moments if moment.state.is_lost}
    lost -= {moment.event for history in context.histories for moment in history.at("export", "read")}
    paths = {event: event.path for event in all_events(timeline.body, timeline.records) if event.path}
    knowable = {event: path for event, path in paths.items() if Origin.UNSEEN not in taint(path.as_text())}
    # A caller may call this in a loop, or hold a profiler that is lost here.
    is_up_to_callers = any(event.profiler in judged for event in knowable)
    is_up_to_callers |= Origin.CALLER in gaps(
        *(path for event, path in paths.items() if event in lost or event in knowable)
    )
    yield LOOK_AT_CALLERS if is_up_to_callers else None
    exports = {event: path for event, path in knowable.items() if event not in lost}
    is_for_ranks = timeline.is_written_for_ranks
    is_in_a_loop = any(isinstance(source, LoopId) for path in exports.values() for source in taint(path.as_text()))
    may_repeat = len({event.site.start for event in paths.keys() - lost}) > 1 or is_in_a_loop or is_for_ranks
    lacks = set(gaps(*exports.values()) if may_repeat else ())
    for event, path in exports.items() if is_for_ranks else ():
        if Origin.RANK not in taint(path.as_text()):
            lacks.update(gaps_in(event.constraints))
    yield look_into(nearby(lacks.union(joining_a_group(timeline) if exports else ()), timeline))


@rule(Timeline)
def trace_overwritten(timeline: Timeline, context: Context) -> Iterator[Verdict]:
    histories = context.histories
    writers: dict[Hashable, list[Event]] = {}
    for history in histories:
        clashes = [
            *_by_cycles(history, timeline),
            *_by_iterations(history, timeline),
            *_by_ranks(history, timeline),
            *_by_restarts(history, timeline),
        ]
        for event, path in dict.fromkeys((event, path) for event, path, _ in _saves(history, timeline)):
            earlier = writers.setdefault(identity(path), [])
            if rival := next((each for each in earlier[-MOST_ALTERNATIVES:] if _both_happen(each, event)), None):
                clashes.append(_pair(rival, event))
            earlier.append(event)
        clashes = [clash._replace(doubt=clash.doubt or _doubt_of_the_folder(clash, timeline)) for clash in clashes]
        for doubtful in [clash for clash in clashes if clash.doubt]:
            clashes.remove(doubtful)
            reason = f"it is not known whether {doubtful.doubt}, which would overwrite it; {TRY_A_RUN}"
            yield CannotTell(doubtful.export.site, reason, about=history.profiler)
        if clashes:
            yield _problem(
                clashes[0],
                [other for other in clashes if other.export.site.location == clashes[0].export.site.location],
            )


def _doubt_of_the_folder(clash: _Clash, timeline: Timeline) -> str:
    if timeline.changes_folder:
        return "the working folder is the same for each export"
    # Ranks write at the same time, so no move comes between them.
    return "the file is still there at the next export" if timeline.moves_files and clash.missing != _RANK else ""


def _pair(first: Event, second: Event) -> _Clash:
    site = beside(second.site, first.site) if second.site.location == first.site.location else second.site
    related = ((beside(first.site, second.site), "first written here"),)
    return _Clash(second, "two traces are", "only the second is left", "a word for each recording", "", related, site)


def _by_restarts(history: History, timeline: Timeline) -> Iterator[_Clash]:
    """One profiler that is started again, outside any loop."""
    saves = [each for each in _saves(history, timeline) if not each[2].repeats and history.profiler.is_unscheduled]
    for (first, one, before), (second, other, moment) in pairwise(saves):
        is_again = before.event in moment.state.delivered_by and before.state.started_by is not moment.state.started_by
        if (
            is_again
            and identity(one) == identity(other)
            and go_together(before.event.constraints, moment.event.constraints)
        ):
            yield _pair(first, second)


def _both_happen(first: Event, second: Event) -> bool:
    is_other_recording = first.profiler is not second.profiler
    is_guarded = any(varies(condition) for condition, _ in first.constraints + second.constraints)
    return is_other_recording and not is_guarded and go_together(first.constraints, second.constraints)


def _saves(history: History, timeline: Timeline, in_loops: bool = False) -> Iterator[tuple[Event, Value, Moment]]:
    """Each export with a path, and the moment that sets it off: its own or, in a handler, the profiler's stop."""
    for moment in history.at("export", "read"):
        if path := unused_path(moment.event, timeline, {moment.repeats.index} if in_loops and moment.repeats else None):
            yield moment.event, path, moment
    for run in history.handler_runs[-1:]:
        for event in run.events:
            path = unused_path(event, timeline)
            if path and run.each_call not in taint(path) and not depends_on(event.constraints, run.each_call):
                yield from ((event, path, moment) for moment in history.at("stop"))


def _problem(clash: _Clash, all_here: list[_Clash]) -> Problem:
    """The help names everything that varies, since a name that has only some of it is still shared."""
    event = clash.export
    name = text(event.path and event.path.as_text())
    missing = {other.missing: other.placeholder for other in all_here}
    help = f"add {listed(missing)} to the file name"
    if all(missing.values()):
        fields = "_".join("{" + each + "}" for each in missing.values())
        help += f', as in f"trace_{fields}.json"'
    if name and re.search(r"\{[\w.]+\}", name):
        help = "the braces in the name are plain text: put an `f` before the string"
    return Problem(
        rule="trace-overwritten",
        severity="warning",
        site=clash.site or event.site,
        message=f"{clash.subject} written to {f'the same file, {name!r}' if name else 'the same file'}",
        effect=clash.effect,
        help=help,
        label="one fixed path" if name else "the same path each time",
        related=list(clash.related),
        about=[event.profiler],
        outlasts=frozenset().union(*(other.outlasts for other in all_here)),
    )


def _by_cycles(history: History, timeline: Timeline) -> Iterator[_Clash]:
    plan = history.profiler.plan
    if plan is None or not may_run_several_cycles(history, plan.least.window(1).start):
        return
    stepping = {loop.index for occurrence in history.events("step") for loop in history.own_loops(occurrence)}
    for run in history.handler_runs[:1]:
        # A handler may read the program's own counters, which have moved on by the next cycle.
        changing = stepping | {run.each_call}
        for event in run.events:
            path = unused_path(event, timeline, changing | {each.each_call for each in history.handler_runs})
            if (
                path
                and not changing & taint(path)
                and not any(depends_on(event.constraints, each) for each in changing)
            ):
                steps = history.steps.exact
                traces = counted(plan.exact.traces(steps), "trace") if plan.exact and steps else "the traces"
                repeats = f"repeats {counted(plan.least.repeat, 'time') if plan.least.repeat else 'for ever'}"
                yield _Clash(
                    event,
                    "every cycle's trace is",
                    f"of {traces}, only the last is left, and it may be cut short or empty",
                    "the step",
                    "prof.step_num",
                    ((plan.arguments.site, repeats),),
                    doubt=_GOES_ON if _handler_may_end_the_loop(history) else "",
                )


def _handler_may_end_the_loop(history: History) -> bool:
    """Whether the handler raises, or may change what a test reads that ends the loop around the step."""
    runs = history.handler_runs
    loops = (loop for step in history.events("step") for loop in history.own_loops(step))
    exits = (node for loop in loops for node in walk(loop.body) if isinstance(node, Maybe) and node.jumps & loop.jumps)
    tested = NO_TAINT.union(*(node.guard.taint for node in exits))
    is_unseen = Origin.UNSEEN in tested or has_gap(tested)
    return not tested.isdisjoint((Origin.HANDLER, Origin.FILES)) or any(
        run.may_end_the_program or (run.changes_unseen_state and is_unseen) for run in runs
    )


def _by_iterations(history: History, timeline: Timeline) -> Iterator[_Clash]:
    around = {occurrence.event: occurrence.loops for occurrence in history.occurrences}
    for event, path, moment in _saves(history, timeline, in_loops=True):
        is_sure = moment.is_certain or _holds_again(moment.event.constraints)
        if moment.repeats is None or moment.event not in moment.state.delivered_by or not is_sure:
            continue
        # A name that follows an inner loop comes round again in the next iteration of an outer one.
        outer = takewhile(partial(is_not, moment.repeats), around[moment.event])
        unguarded = (loop for loop in outer if _repeats_alike(loop, event, timeline))
        loops = (loop for loop in (moment.repeats, *unguarded) if history.recurs_in(moment.event, loop))
        if loop := next((loop for loop in loops if loop.index not in taint(path)), None):
            is_counted = loop.sure_count and loop is moment.repeats
            traces = counted(loop.sure_count or 0, "trace") if is_counted else "the traces"
            yield _Clash(
                event,
                "every iteration's trace is",
                f"of {traces}{'' if loop is moment.repeats else ' of each name'}, only the last is left",
                "the loop's variable",
                _variable_of(loop),
                ((loop.site, "for each iteration of this"),),
                outlasts=_ELSEWHERE_TOO if loop in history.creation.loops else frozenset(),
                doubt=_GOES_ON if _is_a_retry(loop, event) else "",
            )


def _repeats_alike(loop: Loop, export: Event, timeline: Timeline) -> bool:
    """Whether each iteration of a loop gets to an export, with nothing in between that may move its file."""
    is_guarded = depends_on(export.constraints, loop.index) or bool(loop.jumps)
    return not is_guarded and unused_path(export, timeline, {loop.index}) is not None


def _is_a_retry(loop: Loop, export: Event) -> bool:
    """Whether the loop records in a `try`, and ends once that has succeeded or on a test that may well ask so."""
    attempts = [node for node in walk(loop.body) if isinstance(node, Attempt) and export.profiler in node.profilers]
    tests = (leaf for node in loop.body if isinstance(node, Maybe) and node.jumps for leaf in leaves(node.guard))
    guarded = {inner for node in walk(loop.body) if isinstance(node, Maybe) for inner in walk([node])}
    exits = (node for node in walk(loop.body) if isinstance(node, Jump) and node.jumps & loop.jumps)
    ends_on_success = any(jump.kind in ("break", "return") and jump not in guarded for jump in exits)
    return bool(attempts) and (ends_on_success or any(isinstance(test, Atom) for test in tests))


def _holds_again(constraints: Constraints) -> bool:
    """Whether each guard that varies is one that users mean to hold more than once, such as `step in steps`."""
    return all(Origin.MEMBERSHIP in taint_of(guard) and holds for guard, holds in constraints if varies(guard))


def _variable_of(loop: Loop) -> str:
    statement = loop.site.statement
    is_counted = (
        isinstance(statement, ir.For) and isinstance(statement.iterable, ir.Call) and statement.iterable.name == "range"
    )
    return ir.dotted(statement.target).strip("_") if is_counted and isinstance(statement, ir.For) else ""


def _may_pick_a_rank(event: Event, on_every_rank: Set[Constraint], timeline: Timeline) -> bool:
    constraints = tuple(constraint for constraint in event.constraints if constraint not in on_every_rank)
    ranked = [guard if holds else opposite(guard) for guard, holds in constraints if Origin.RANK in guard.taint]
    if timeline.ranks and len(ranked) == 1 and on_each_rank(ranked[0], timeline).count(True) > 1:
        constraints = tuple(constraint for constraint in constraints if Origin.RANK not in constraint[0].taint)
    return any(depends_on(constraints, origin) for origin in (Origin.RANK, Origin.UNSEEN, Origin.FILES))


def _constraints_of_training(history: History) -> set[Constraint]:
    """What holds wherever the model is trained, with profiling on or off, and so on every rank."""
    built = set(history.creation.event.constraints)
    stepping = (loop for occurrence in history.events("step") for loop in occurrence.all_loops)
    loops = (*stepping, *history.loops_while(Status.RUNNING))
    return set().union(*(loop.constraints for loop in loops if built - set(loop.constraints)))


def _rests_only_on(path: Value, sources: Set[Source]) -> bool:
    """A doubt about which configuration file is read leaves the path a setting all the same."""
    return all(source in sources or isinstance(source, Doubt) for source in taint(path))


def _by_ranks(history: History, timeline: Timeline) -> Iterator[_Clash]:
    if not (timeline.is_distributed or timeline.is_written_for_ranks or timeline.may_spawn_several):
        return
    if Origin.RANK in taint(history.profiler.schedule, history.profiler.handler):
        return
    on_every_rank = _constraints_of_training(history)
    if any(
        _may_pick_a_rank(occurrence.event, on_every_rank, timeline) for occurrence in history.events("create", "start")
    ):
        return
    loops = (loop for occurrence in history.occurrences for loop in occurrence.all_loops)
    # The environment, the settings and the numbers of steps are the same in every process.
    shared: set[Source] = {
        *SETTINGS,
        Origin.CALLER,
        Origin.HANDLER,
        *(run.each_call for run in history.handler_runs),
        *(loop.index for loop in loops if _variable_of(loop)),
    }
    exports = [
        *(moment.event for moment in history.at("export", "read")),
        *(each for run in history.handler_runs[-1:] for each in run.events),
    ]
    for event in exports:
        if (
            (path := unused_path(event, timeline))
            and _rests_only_on(path, shared)
            and not _may_pick_a_rank(event, on_every_rank, timeline)
        ):
            yield _Clash(
                event,
                "every rank's trace is" if timeline.is_distributed else "with a second rank, every rank's trace is",
                "unless each is launched with a path of its own, " * (text(path) is None)
                + "the processes overwrite each other, so one rank's file is left by chance, or none at all",
                _RANK,
                "dist.get_rank()",
                doubt=""
                if timeline.is_written_for_ranks or timeline.is_distributed
                else "several workers make this export",
                outlasts=_ELSEWHERE_TOO,
            )
