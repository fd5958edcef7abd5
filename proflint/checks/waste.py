"""Rules about recording what nobody reads, or more than anybody can."""

from collections.abc import Iterable, Iterator

from proflint.checks.fates import fates_of
from proflint.checks.problem import Problem
from proflint.checks.registry import CannotTell, Context, Verdict, look_into, rule
from proflint.checks.wording import TRY_A_RUN, counted, with_defaults
from proflint.flow.domain.conditions import Source
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import is_none
from proflint.flow.domain.work import WorkKind
from proflint.flow.replay.history import History, Moment, Occurrence, is_batch_loop, outermost_loops
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import EventKind, Loop, Timeline, Use, all_events, events_in
from proflint.flow.timeline.tracked import Profiler, Results
from proflint.syntax import ir

_MANY_ITERATIONS = 1000
_OUTLETS: tuple[EventKind, ...] = ("read", "export", "escape")


def _keeps_results(moment: Moment) -> bool:
    """A factory returns a profiler for use. Only one that has finished, or is about to, is returned for its results."""
    state = moment.state
    is_finishing = state.started_by is not None and state.started_by.method == "__enter__"
    return moment.event.method != "returned" or bool(state.status & Status.STOPPED) or is_finishing


def _warms_up_for_another(history: History, timeline: Timeline) -> bool:
    """Whether a later profiler's results are wanted, and this one is nameless or has the very same block."""
    if any(map(is_batch_loop, history.loops_while(Status.RUNNING))):
        return False
    site, later = history.profiler.site, events_in(timeline.body[history.creation.position :])
    wanted = {event.profiler for event in later if event.kind in _OUTLETS or not is_none(event.profiler.handler)}
    if not isinstance(site.statement, ir.With):
        return False
    is_nameless = all(ir.dotted(item.target) == "_" for item in site.statement.items if item.target)
    return any(is_nameless or _block_of(profiler.site) == _block_of(site) for profiler in wanted)


def _block_of(site: Site) -> list[str]:
    """The words in the body of a `with` statement."""
    statement = site.statement
    return site.document.text[statement.header_end : statement.end].split() if isinstance(statement, ir.With) else []


@rule(History)
def results_unused(history: History, context: Context) -> Verdict:
    profiler, starts, timeline = history.profiler, history.at("start"), context.timeline
    if not profiler.has_results or timeline.interrupted:
        return None
    has_outlet = not is_none(profiler.handler) or not is_none(profiler.option("execution_trace_observer"))
    if not starts or has_outlet or profiler.site.document.is_interactive or profiler.is_in_test:
        return None
    if kept := [moment for moment in history.at("inspect") if _keeps_results(moment)]:
        return None if history.events(*_OUTLETS) or history.is_lost_in_use else _left_to_others(kept[0])
    if history.events(*_OUTLETS):
        return None if history.is_lost_in_use else _doubtful_outlets(history)
    if not history.works_while(Status.RUNNING) or _warms_up_for_another(history, timeline):
        return None  # An empty block is a known way to warm the profiler up.
    save = "pass `on_trace_ready=tensorboard_trace_handler(folder)`, or " if profiler.api == "profile" else ""
    return Problem(
        rule="results-unused",
        severity="warning",
        site=starts[0].event.site,
        message="this profile is recorded, but never read or saved",
        effect="the code runs slower, and no table or trace comes of it",
        help=f"{save}call `key_averages().table()` or `export_chrome_trace(path)` once it has stopped",
        label="results are dropped",
    )


def _doubtful_outlets(history: History) -> Verdict:
    """For a profiler that the code may read, if it never gets there or only hands it on while it still records."""
    reached, first = history.at(*_OUTLETS), history.events(*_OUTLETS)[0]
    if not reached:
        return _never_reached(history, first) if history.at("stop") and not first.loops else None
    is_open = all(moment.event.kind == "escape" and _is_early(moment) for moment in reached)
    return _left_to_others(reached[0]) if is_open else None


def _is_early(moment: Moment) -> bool:
    """Whether it still records, so that what is done with it need not be about its results."""
    return not moment.state.status & Status.STOPPED


def _left_to_others(moment: Moment) -> CannotTell:
    reason = "proflint sees nothing read or save its results, but code that it does not follow may"
    return CannotTell(moment.event.site, f"{reason}; {TRY_A_RUN}")


def _never_reached(history: History, outlet: Occurrence) -> Problem:
    return Problem(
        rule="results-unused",
        severity="warning",
        site=outlet.event.site,
        message="the program ends before this line, so the profile is never read or saved"
        + with_defaults(history.defaults),
        effect="the code runs slower, and no table or trace comes of it",
        help="move this line to just after the profiler has stopped",
        label="never reached",
        related=[(history.at("stop")[0].event.site, "stopped here")],
    )


@rule(Use)
def table_dropped(use: Use, context: Context) -> Verdict:
    profiler = use.subject.profiler if isinstance(use.subject, Results) else use.subject
    if use.kind != "table" or not isinstance(profiler, Profiler) or context.timeline.observed:
        return None
    site = use.arguments.site
    if site.document.is_interactive or profiler.is_in_test or use.is_hedged:
        return None
    if use.arguments.is_statement:
        return _unshown_table(site)
    # A helper may return a table for those callers that want it, beside what else it does.
    events = all_events(context.timeline.body, context.timeline.records)
    outlets = {event.site.location for event in events if event.profiler is profiler and event.kind in _OUTLETS}
    is_for_torch = site.caller and site.caller.location == profiler.arguments.site_of("on_trace_ready").location
    if len(outlets) > 1 or fates_of(site) != {"returned" if is_for_torch else "dropped"}:
        return None
    return None if any(call.document.is_interactive for call in site.call_stack()) else _unshown_table(site)


def _unshown_table(site: Site) -> Problem:
    return Problem(
        rule="results-unused",
        severity="warning",
        site=site,
        message="this table is built, and then dropped",
        effect="`table()` only returns a string, so nothing is shown",
        help="pass it to `print(...)`, or write it to a file",
        label="never printed",
    )


def _training_iterations(loop: Loop) -> int:
    if not loop.work & WorkKind.BACKWARD or not loop.sure_count:
        return 0
    return loop.sure_count * max(1, sum(map(_training_iterations, outermost_loops(loop.body, every_time=True))))


def is_too_long_to_record(loop: Loop) -> bool:
    return _training_iterations(loop) >= _MANY_ITERATIONS


def _recorded_lengths(loops: Iterable[Loop]) -> Iterator[Source]:
    """The gaps in the lengths of training loops. Within one whose length can never be known, no other's matters."""
    for loop in loops:
        if loop.work & WorkKind.BACKWARD and (loop.sure_count or loop.gaps):
            yield from loop.gaps
            yield from _recorded_lengths(outermost_loops(loop.body, every_time=True))


@rule(History)
def unbounded_capture(history: History, context: Context) -> Verdict:
    profiler, starts = history.profiler, history.at("start")
    loops = history.loops_by_status.get(Status.RUNNING)
    if not (profiler.has_results and profiler.is_unscheduled) or profiler.is_toggled or not starts or not loops:
        return None
    loop = max(loops, key=_training_iterations)
    if not is_too_long_to_record(loop):
        counted_loops = {loop.index for loop in loops if loop.sure_count}
        epochs = (
            call for call in context.timeline.skipped if call.has_loop and not counted_loops.isdisjoint(call.loops)
        )
        return look_into([*_recorded_lengths(loops), *(call.gap for call in epochs if call.work & WorkKind.CALL)])
    iterations = _training_iterations(loop)
    remedy = "pass `schedule=schedule(wait=1, warmup=1, active=3, repeat=1)` and call step() in each iteration"
    return Problem(
        rule="unbounded-capture",
        severity="warning",
        site=starts[0].event.site,
        message=f"all {iterations:,} training iterations are recorded{with_defaults(loop.defaults)}",
        effect="every event stays in memory until the end, and the trace may be too large to save or open",
        help=remedy if profiler.api == "profile" else f"use torch.profiler.profile, {remedy}",
        label="no schedule",
        related=[(loop.site, counted(iterations, "iteration"))],
    )
