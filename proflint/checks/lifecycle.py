"""Rules about a profiler that is started, stopped or entered once too often."""

from collections.abc import Iterator
from functools import partial

from proflint.checks.problem import Problem, names_in
from proflint.checks.registry import Context, Verdict, rule
from proflint.checks.sight import on_some_paths
from proflint.checks.starting import (
    FIRST_HOOK,
    is_in_hooks,
)
from proflint.checks.wording import counted, schedule_note, with_defaults
from proflint.finding import Severity
from proflint.flow.domain.conditions import Atom, IndexTest, leaves, varies
from proflint.flow.domain.settings import is_certain
from proflint.flow.replay.history import History, Moment
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Event, Timeline
from proflint.model.schedule import COLLECTING
from proflint.syntax import ir


@rule(History)
def done_twice(history: History, context: Context) -> Iterator[Verdict]:
    if not history.has_a_life_cycle:
        return

    def may_be(status: Status, moment: Moment) -> bool:
        return not history.is_bracketed and bool(
            moment.state.status & status and history.phases(moment.state) & COLLECTING
        )

    running = history.possibly(("start",), partial(may_be, Status.RUNNING))
    stopped = history.possibly(("stop",), partial(may_be, Status.STOPPED))
    yield _started_twice(history) or on_some_paths(running, "it is already running")
    yield _stopped_twice(history, context.timeline) or on_some_paths(stopped, "it is already stopped")
    yield _reentered(history)
    yield (
        _stepped_after_stop(history) or _stepped_after_an_untimed_stop(history) or _stepped_into_another_window(history)
    )


def is_collecting(history: History, moment: Moment) -> bool:
    """Whether the schedule is surely warming up or recording, in at least one iteration."""
    phases = history.phases(moment.state)
    return phases <= COLLECTING or bool(moment.sweeps and history.profiler.exact_schedule and phases & COLLECTING)


def _is_unconditional(history: History, event: Event) -> bool:
    """Guards on the loop's index do not count: the replay decides those."""
    own = set(event.constraints) - set(history.creation.event.constraints)
    return all(isinstance(leaf, IndexTest) for guard, _ in own for leaf in leaves(guard))


def _bounds_the_loop(start: Event, loop: ir.For) -> bool:
    """Whether a guard on it reads the loop's length, as one for the last iteration does."""
    tests = (outer.test for outer in ir.enclosing(start.site.statement) if isinstance(outer, ir.If))
    return bool(names_in(*tests) & names_in(loop.iterable))


def _start_behind_a_lasting_guard(history: History) -> Moment | None:
    """Which iteration first passes `step >= args.first` is not known, but every later one passes too."""
    starts = history.events("start")
    loops = history.own_loops(starts[0]) if len(starts) == 1 and history.profiler.is_unscheduled else ()
    if (
        not loops
        or any(loop.jumps for loop in loops)
        or any(loops[0] in occurrence.loops for occurrence in history.events("stop"))
    ):
        return None
    if isinstance(header := loops[-1].site.statement, ir.For) and _bounds_the_loop(starts[0].event, header):
        return None
    start = starts[0].event
    own = [
        constraint
        for constraint in set(start.constraints) - set(history.creation.event.constraints)
        if varies(constraint[0])
    ]
    if not own or not all(isinstance(guard, Atom) and guard.settles_on is holds for guard, holds in own):
        return None
    return next((moment for moment in history.at("start") if moment.state.started_by is start), None)


def _started_twice(history: History) -> Problem | None:
    def is_wrong(moment: Moment) -> bool:
        state = moment.state
        if state.status != Status.RUNNING or not moment.is_certain or not is_collecting(history, moment):
            return False
        if moment.event.kind == "create":
            return state.started_by is not None and _is_unconditional(history, state.started_by)
        return state.started_by is not moment.event or _is_unconditional(history, moment.event)

    moment = history.surely(("start", "create"), is_wrong) or _start_behind_a_lasting_guard(history)
    first = moment.state.started_by if moment else None
    if moment is None or first is None:
        return None
    is_in_loop = first is moment.event or moment.event.kind == "create"
    if history.profiler.api != "profile" and moment.event.kind == "start":
        severity: Severity = "error"
        effect = "it raises RuntimeError"
    else:
        severity = "warning"
        kept = "the last iteration" if is_in_loop else "the work after it"
        effect = f"each start discards what was recorded so far, so only {kept} is kept"
    return Problem(
        rule="started-twice",
        raises=severity == "error",
        severity=severity,
        site=first.site if is_in_loop else moment.event.site,
        message="the profiler is started in every iteration, while it is still recording"
        if is_in_loop
        else "the profiler is started while it is already recording",
        effect=effect,
        help="start it in one iteration only: test the step number with `==`"
        if is_in_loop and moment.is_guarded
        else f"start it once, {FIRST_HOOK if is_in_hooks(history) else 'before the loop'}"
        if is_in_loop
        else f"remove the {'earlier' if moment.event.method == '__enter__' else 'second'} call of start()",
        label="started again",
        related=[
            (first.site, "the `with` block has started it" if first.method == "__enter__" else "first started here")
        ],
    )


def _stopped_twice(history: History, timeline: Timeline) -> Problem | None:
    moment = history.surely(
        ("stop",), lambda each: each.state.status == Status.STOPPED and is_collecting(history, each)
    )
    first = moment.state.stopped_by if moment else None
    if moment is None or first is None:
        return None
    handled = {event.kind for run in history.handler_runs for event in run.events}
    is_delivered = "read" in handled and "export" not in handled and not history.events("read", "export")
    in_block = moment.event.method == "__exit__" and first is not moment.event
    if first is moment.event:
        message = "the profiler is stopped again in each later iteration"
        help = f"stop it once, {'in `on_train_end`' if is_in_hooks(history) else 'after the loop'}"
    elif in_block:
        message, help = (
            "the profiler is stopped here, and again when its `with` block ends",
            "remove this stop, and end the block here",
        )
    else:
        message, help = "the profiler is stopped a second time", "remove this second stop"
    in_helpers = any(call.may_end_by_raising and call.is_profiled for call in timeline.skipped)
    in_loops = any(loop.may_end_by_raising for loop in history.loops_while(Status.RUNNING))
    may_be_skipped = first is not moment.event and (in_helpers or in_loops)
    message += ", unless an exception ends the loop" * may_be_skipped
    return Problem(
        rule="stopped-twice",
        raises=True,
        severity="warning" if is_delivered or may_be_skipped else "error",
        site=first.site if in_block else moment.event.site,
        message=message,
        effect="the second stop wipes the results, and an export after it is a segmentation fault "
        "(older torch raises RuntimeError)",
        help=help,
        label="first stop" if in_block else "already stopped",
        related=[(moment.event.site, "stops it again") if in_block else (first.site, "first stopped here")],
    )


def _stepped_after_stop(history: History) -> Problem | None:
    schedule = history.profiler.exact_schedule
    cuts = {
        each.event: each.state.steps
        for each in reversed(history.at("stop"))
        if each.state.status == Status.RUNNING and history.phases(each.state) <= COLLECTING
    }

    def goes_on(moment: Moment) -> bool:
        state = moment.state
        return (
            state.status == Status.STOPPED
            and state.stopped_by in cuts
            and state.steps.low >= cuts[state.stopped_by].low
        )

    moment = history.surely(("step",), goes_on)
    if schedule is None or moment is None or (stop := moment.state.stopped_by) is None:
        return None
    cut = cuts[stop].low
    closing = schedule.steps_to_fill(max(cut - schedule.first_warmup, 0) // schedule.cycle + 1)
    if all(each.state.steps.is_below(closing - 1) for each in history.at("step") if goes_on(each)):
        return None  # Until the schedule closes the window, a step does nothing.
    assert history.profiler.plan is not None
    return Problem(
        rule="stepped-after-stop",
        raises=True,
        severity="error" if is_certain(history.defaults | history.profiler.plan.defaults) else "warning",
        site=stop.site,
        message=f"the profiler is stopped inside a window, after {counted(cuts[stop], 'step')}, and is then stepped on"
        + with_defaults(history.defaults | history.profiler.plan.defaults),
        effect=f"at step {closing} the schedule closes that window a second time, "
        "and the process can end in a segmentation fault",
        help="stop it once, after the last step(): the schedule ends the recording by itself",
        label="stopped too early",
        related=[(moment.event.site, "this goes on"), schedule_note(history.profiler.plan)],
    )


def _stepped_after_an_untimed_stop(history: History) -> Problem | None:
    """Where the numbers do not show that the schedule is over by then, a stop that no guard times may cut a window."""
    plan = history.profiler.plan
    if plan is None or (plan.exact and (plan.exact.repeat or history.steps.exact is not None)):
        return None

    def goes_on(moment: Moment) -> bool:
        stop = moment.state.stopped_by
        is_untimed = stop is not None and not any(varies(guard) for guard, _ in stop.constraints)
        return is_untimed and moment.state.status == Status.STOPPED and moment.repeats is not None

    moment = history.possibly(("step",), goes_on)
    if moment is None or moment.state.stopped_by is None or not history.is_repeated(moment.state.stopped_by):
        return None
    return Problem(
        rule="stepped-after-stop",
        severity="warning",
        site=moment.state.stopped_by.site,
        message="the profiler is stopped in the loop, and is stepped and stopped again if there is a second iteration",
        effect="if the first stop falls inside a window, the schedule closes that window a second time, "
        "and the process can end in a segmentation fault",
        raises=True,
        help="stop it once, after the last step(): the schedule ends the recording by itself",
        label="stopped too early",
        related=[(moment.event.site, "this goes on"), schedule_note(plan)],
    )


def _stepped_into_another_window(history: History) -> Problem | None:
    """An endless schedule goes on after the last stop, which may itself have fallen between two windows."""
    plan, stops = history.profiler.plan, history.events("stop")
    if plan is None or plan.least.repeat or "repeat" in plan.unknown or len(stops) != 1 or stops[0].loops:
        return None
    moment = history.surely(("step",), lambda each: each.state.status == Status.STOPPED)
    if moment is None or not any(history.phases(ending) & COLLECTING for ending in history.endings):
        return None
    return Problem(
        rule="stepped-after-stop",
        severity="warning",
        site=stops[0].event.site,
        message="the profiler is stopped and then stepped on, and its schedule repeats for ever",
        effect="further windows open; if the run ends in one, the process can end in a segmentation fault",
        raises=True,
        help="stop it once, after the last step(), or step it only until it stops",
        label="stopped too early",
        related=[(moment.event.site, "this goes on"), schedule_note(plan)],
    )


def _reentered(history: History) -> Problem | None:
    plan = history.profiler.plan
    if plan is None:
        return None
    moment = history.surely(("start",), lambda each: each.state.status == Status.STOPPED and each.state.steps.high != 0)
    if moment is None:
        return None
    used_up = f"after {counted(plan.exact.steps_needed, 'step')} in all" if plan.exact else "once the schedule is over"
    ending = f"{used_up} it records nothing more, and " if plan.least.repeat else ""
    return Problem(
        rule="profiler-reentered",
        severity="warning",
        site=moment.event.site,
        message="this profiler is entered again, but its schedule does not start over",
        effect=f"its step counter runs on: {ending}a window that spans two entries is split",
        help="build a new profiler each time, or enter this one once, around the whole run",
        label="entered again",
        related=[schedule_note(plan), (history.profiler.site, "built only once")],
    )
