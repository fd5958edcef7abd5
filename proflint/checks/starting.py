"""The rule about a profiler that is not running when the work is done: `never-started`."""

from collections.abc import Iterator

from proflint.checks import repairs
from proflint.checks.problem import Problem, guard_around
from proflint.checks.registry import CannotTell, Context, Verdict, rule
from proflint.checks.sight import on_some_paths
from proflint.checks.wording import TRY_A_RUN, UNNOTICED, counted, held_as, with_defaults
from proflint.finding import Severity
from proflint.flow.domain.conditions import IndexTest, leaves
from proflint.flow.domain.settings import is_certain
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import is_none
from proflint.flow.domain.work import WorkKind
from proflint.flow.replay.histories import with_unreached
from proflint.flow.replay.history import History
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Event, IdleWrapper, Timeline
from proflint.flow.timeline.tracked import Plan

_REMEDY = "call start() before the work and stop() after it, or put the work in a `with` block"
_SWITCHED_OFF = 10**6
FIRST_HOOK = "in `on_train_start` for Lightning or `on_train_begin` for Transformers"


def is_in_hooks(history: History) -> bool:
    """Whether a framework runs the loop, so that the user has no place before or after it but a hook."""
    return any(loop.role in ("batch", "epoch") for occurrence in history.occurrences for loop in occurrence.all_loops)


def steps_alone_drive_it(plan: Plan | None) -> tuple[Severity, str]:
    if plan is not None and plan.exact is not None and plan.exact.first_warmup == 0:
        return "error", "the schedule has no wait phase in which torch could catch up, so step() raises AssertionError"
    if plan is None:
        return "warning", "unless its schedule begins by waiting, nothing is recorded, and step() or stop() raises"
    return "warning", "this works only because step() drives the schedule; with wait=0 it raises AssertionError"


@rule(History)
def never_started(history: History, context: Context) -> Verdict:
    if not history.has_a_life_cycle:
        return None
    if history.is_lost_in_use:
        is_only_stopped = "start" not in history.possible and "stop" in history.possible
        is_driven = history.profiler.is_unscheduled or "step" in history.possible
        return _nothing_starts_it(history) if is_only_stopped and is_driven else None
    if not history.events("start"):
        return _used_without_a_start(history)
    unstarted = history.possibly(("stop", "read", "export"), lambda moment: bool(moment.state.status & Status.NEW))
    return (
        _start_out_of_reach(history)
        or _started_out_of_turn(history)
        or _stopped_first(history)
        or on_some_paths(None if history.is_bracketed else unstarted, "it has been started")
    )


@rule(Timeline)
def never_built(timeline: Timeline, context: Context) -> Iterator[Verdict]:
    """For the profilers whose constructor no iteration reaches."""
    return (_start_out_of_reach(history) for history in with_unreached(timeline) if not history.moments)


@rule(IdleWrapper)
def wrapper_never_started(wrapper: IdleWrapper, context: Context) -> Verdict:
    return Problem(
        rule="never-started",
        severity="warning",
        site=wrapper.site,
        message=f"this object starts its profiler in `{wrapper.method}`, which nothing calls",
        effect=f"nothing is recorded{UNNOTICED}",
        help=f"call its `{wrapper.method}()` before the work",
        label="never started",
        related=[(wrapper.start, "never reached for this object")],
    )


def _used_without_a_start(history: History) -> Problem | None:
    """For a profiler without any start, which is not running whatever else has been done to it."""
    use = history.surely(("step", "read", "export", "stop"), lambda moment: True)
    if use is None:
        return None
    severity: Severity = "error"
    if history.events("step") and not history.profiler.is_unscheduled:
        severity, effect = steps_alone_drive_it(history.profiler.plan)
    elif history.profiler.is_emitter:
        effect = f"no ranges are emitted{UNNOTICED}"
    elif history.profiler.api != "profile":
        effect = "nothing is recorded: its table is empty, and an export raises AttributeError"
    elif history.events("read", "export") or (history.events("stop") and history.profiler.is_unscheduled):
        effect = "nothing is recorded, and stopping it or reading its results raises an exception"
    else:
        effect = f"nothing is recorded{UNNOTICED}"
    mentions = [
        occurrence.event.site for occurrence in history.events("mention") if occurrence.event.method == "start"
    ][:1]
    if mentions:
        help = f"call it: `{mentions[0].text}()`"
    elif history.profiler.api != "profile":
        help = "put the work in a `with` block"
    else:
        help = f"call start() {FIRST_HOOK}" if is_in_hooks(history) else _REMEDY
    return Problem(
        rule="never-started",
        severity=severity,
        site=use.event.site,
        message="this profiler is used, but never started",
        raises=not history.profiler.is_emitter,
        effect=effect,
        help=help,
        label="not running",
        related=[(each, "this is not a call") for each in mentions]
        or [(history.profiler.site, "building a profiler does not start it")],
        repair=repairs.call_it(mentions[0]) if mentions else repairs.add_start(history),
    )


def _nothing_starts_it(history: History) -> Problem:
    """This needs no order, so it holds however the methods of its owner are called."""
    stop = (history.events("stop") or [history.creation])[0].event
    severity: Severity = "error"
    effect = "nothing is recorded, and stopping it or reading its results raises an exception"
    if not history.profiler.is_unscheduled:
        severity, effect = steps_alone_drive_it(history.profiler.plan)
    return Problem(
        rule="never-started",
        severity="warning" if "offered" in history.possible else severity,
        site=stop.site,
        message=f"`{held_as(history)}` is stopped, but nothing in the project starts it",
        effect=effect,
        help=_REMEDY,
        label="not running",
        related=[(history.profiler.site, "building a profiler does not start it")],
    )


def _start_out_of_reach(history: History) -> Problem | None:
    starts = history.events("start")
    if (
        not starts
        or any(moment.event.kind == "start" for moment in history.moments)
        or not all(s.loops for s in starts)
    ):
        return None
    start, loop = starts[0].event, starts[0].loops[-1]
    tests = [leaf for guard, _ in start.constraints for leaf in leaves(guard) if isinstance(leaf, IndexTest)]
    if not any(loop.index in test.taint for test in tests) or history.at("step") or history.profiler.is_in_test:
        return None
    defaults = history.defaults.union(loop.defaults, *(test.defaults for test in tests))
    guard = guard_around(start.site, loop.site)
    # A negative number, or one far past the end, is a known way to switch profiling off.
    if not all(0 <= test.bound < _SWITCHED_OFF for test in tests):
        return None
    is_used = bool(history.at("stop", "read", "export"))
    is_past = all(test.constant * test.terms[0][1] > 0 for test in tests)
    return Problem(
        rule="never-started",
        severity="error" if is_certain(defaults) else "warning",
        site=start.site,
        message=f"the loop {'begins after' if is_past else 'ends before'} the iteration that starts the profiler"
        + with_defaults(defaults),
        effect="nothing is recorded"
        + (", and stopping it or reading its results raises an exception" if is_used else UNNOTICED),
        help="count the iterations from the first one of this run"
        if is_past
        else "start it at an earlier iteration, or run more iterations",
        label="never reached",
        related=[
            (loop.site, counted(loop.count, "iteration") if loop.count and loop.count.high else "this loop"),
            *([(guard, "never true in this loop")] if guard else []),
        ],
    )


def _started_out_of_turn(history: History) -> Problem | None:
    starts, stops = history.at("start"), history.at("stop")
    if not starts:
        return None
    severity: Severity = "error"
    if history.profiler.plan is not None:
        steps = history.at("step")
        if any(each.state.status & Status.RUNNING for each in steps) or not any(
            map(history.own_loops, history.events("step"))
        ):
            return None
        is_late = bool(steps) and steps[0].state.status == Status.NEW
        severity, effect = steps_alone_drive_it(history.profiler.plan)
    else:
        is_wanted = history.events("read", "export") or not is_none(history.profiler.handler)
        if not history.profiler.is_unscheduled or history.works_while(Status.RUNNING) or not is_wanted or not stops:
            return None
        is_late = bool(history.work_by_status.get(Status.NEW, WorkKind.NONE) & WorkKind.CALL)
        if not is_late and not history.loops_while(Status.STOPPED) and not _works_before_reading(history):
            return None
        effect = "nothing runs between its start and its stop, so the profile is empty"
        if not is_late and not history.work_while(Status.STOPPED) & (WorkKind.CALL | WorkKind.ARITHMETIC):
            return _with_no_work(starts[0].event.site, effect)
    if not is_late and not stops:
        return None
    return Problem(
        rule="never-started",
        severity=severity,
        site=(starts if is_late else stops)[0].event.site,
        message="the profiler is started after the work" if is_late else "the profiler is stopped before the work",
        effect=effect,
        help="do the work inside this `with` block: leaving it, also by a `return`, stops the profiler"
        if stops and stops[0].event.method == "__exit__"
        else _REMEDY,
        label="too late" if is_late else "too early",
        related=[
            (loop.site, "the work is done here")
            for loop in history.loops_while(Status.NEW if is_late else Status.STOPPED)[:1]
        ],
    )


@rule(History)
def records_no_work(history: History, context: Context) -> Verdict:
    """An empty recording whose results are used. The loop that it was meant for may be in a helper."""
    profiler, starts = history.profiler, history.at("start")
    is_wanted = history.events("read", "export") or not is_none(profiler.handler)
    if not (starts and is_wanted and profiler.is_unscheduled and history.at("stop")) or history.is_lost_in_use:
        return None
    if history.works_while(Status.RUNNING) or context.timeline.observed:
        return None
    loops = frozenset(call.gap for call in context.timeline.skipped if call.has_profiler and call.has_loop)
    return CannotTell(starts[0].event.site, f"proflint sees no work while it records; {TRY_A_RUN}", loops)


def _with_no_work(start: Site, effect: str) -> Problem:
    return Problem(
        rule="never-started",
        severity="error",
        site=start,
        message="no work is done while the profiler records",
        effect=effect,
        help="run the model while it records; a loop with no iterations, or a `fit` with no steps left, does not",
        label="records nothing",
    )


def _stopped_first(history: History) -> Problem | None:
    """For a loop that gets to the iteration with the stop before it gets to the one with the start."""
    stop = history.surely(("stop",), lambda moment: moment.state.status == Status.NEW and moment.is_certain)
    is_one_pair = len(history.events("start")) == len(history.events("stop")) == 1
    if stop is None or not is_one_pair or not history.profiler.is_unscheduled or history.profiler.api != "profile":
        return None
    start = history.events("start")[0]
    if not set(start.loops) & set(history.events("stop")[0].loops) or not _is_by_index(stop.event):
        return None
    return Problem(
        rule="never-started",
        severity="error" if is_certain(history.defaults) else "warning",
        site=stop.event.site,
        message="the loop stops the profiler before the iteration that starts it" + with_defaults(history.defaults),
        raises=True,
        effect="it raises AssertionError",
        help="stop it at a later iteration than the one that starts it",
        label="not running yet",
        related=[(start.event.site, "started here")],
    )


def _is_by_index(event: Event) -> bool:
    return any(isinstance(leaf, IndexTest) for guard, _ in event.constraints for leaf in leaves(guard))


def _works_before_reading(history: History) -> bool:
    return bool(history.work_by_status.get(Status.STOPPED, WorkKind.NONE) & WorkKind.BACKWARD)
