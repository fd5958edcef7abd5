"""Rules about starting and stopping."""

from collections.abc import Iterator

from proflint.checks import repairs
from proflint.checks.problem import Problem, guard_around
from proflint.checks.wording import counted, held_as, schedule_note, with_defaults
from proflint.finding import Severity
from proflint.flow.domain.conditions import IndexTest, leaves
from proflint.flow.domain.hints import words
from proflint.flow.domain.values import is_none
from proflint.flow.domain.work import WorkKind
from proflint.flow.replay.history import History, Moment
from proflint.flow.replay.state import State, Status
from proflint.flow.timeline.events import Event, Timeline
from proflint.flow.timeline.tracked import Plan
from proflint.model.schedule import COLLECTING, IDLE, Phase

_REMEDY = "call start() before the work and stop() after it, or put the work in a `with` block"
_SWITCHED_OFF = 10**6
_FIRST_HOOK = "in `on_train_start` for Lightning or `on_train_begin` for Transformers"


def check(history: History, timeline: Timeline) -> Iterator[Problem | None]:
    if history.profiler.api == "lightning" or (history.profiler.is_emitter and not history.events("start")):
        return  # An emitter keeps no state, and can end a session that another began.
    yield _started_twice(history)
    yield _stopped_twice(history)
    yield _reentered(history)
    yield _stepped_after_stop(history)
    if not history.is_lost_in_use:
        yield (
            _start_out_of_reach(history) or _started_out_of_turn(history)
            if history.events("start")
            else _never_started(history)
        )
        yield None if timeline.interrupted else _never_stopped(history)
    elif "start" not in history.possible and "stop" in history.possible and history.profiler.is_unscheduled:
        yield _nothing_starts_it(history)


def is_collecting(history: History, moment: Moment) -> bool:
    """Whether the schedule is surely warming up or recording, in at least one iteration."""
    phases = history.phases(moment.state)
    return phases <= COLLECTING or bool(moment.sweeps and history.profiler.exact_schedule and phases & COLLECTING)


def _is_in_hooks(history: History) -> bool:
    """Whether a framework runs the loop, so that the user has no place before or after it but a hook."""
    return any(loop.role in ("batch", "epoch") for each in history.occurrences for loop in each.all_loops)


def steps_alone_drive_it(plan: Plan | None) -> tuple[Severity, str]:
    if plan is not None and plan.exact is not None and plan.exact.first_warmup == 0:
        return "error", "the schedule has no wait phase in which torch could catch up, so step() raises AssertionError"
    return "warning", "this works only because step() drives the schedule; with wait=0 it raises AssertionError"


def _never_started(history: History) -> Problem | None:
    use = history.surely(("step", "read", "export", "stop"), lambda moment: moment.state.status == Status.NEW)
    if use is None:
        return None
    severity: Severity = "error"
    if history.events("step") and not history.profiler.is_unscheduled:
        if history.profiler.plan is None:
            return None
        severity, effect = steps_alone_drive_it(history.profiler.plan)
    elif history.profiler.api != "profile":
        effect = "nothing is recorded: its table is empty, and an export raises AttributeError"
    elif history.events("read", "export") or (history.events("stop") and history.profiler.is_unscheduled):
        effect = "nothing is recorded, and stopping it or reading its results raises an exception"
    else:
        effect = "nothing is recorded, and nothing is raised"
    mentions = [each.event.site for each in history.events("mention") if each.event.method == "start"][:1]
    if mentions:
        help = f"call it: `{mentions[0].text}()`"
    elif history.profiler.api != "profile":
        help = "put the work in a `with` block"
    else:
        help = f"call start() {_FIRST_HOOK}" if _is_in_hooks(history) else _REMEDY
    return Problem(
        rule="never-started",
        severity=severity,
        site=use.event.site,
        message="this profiler is used, but never started",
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
    return Problem(
        rule="never-started",
        severity="warning" if "offered" in history.possible else "error",
        site=stop.site,
        message=f"`{held_as(history)}` is stopped, but nothing in the project starts it",
        effect="nothing is recorded, and stopping it or reading its results raises an exception",
        help=_REMEDY,
        label="not running",
        related=[(history.profiler.site, "building a profiler does not start it")],
    )


def _start_out_of_reach(history: History) -> Problem | None:
    starts = history.events("start")
    if any(each.event.kind == "start" for each in history.moments) or not all(map(history.own_loops, starts)):
        return None
    start, loop = starts[0].event, history.own_loops(starts[0])[-1]
    tests = [leaf for guard, _ in start.facts for leaf in leaves(guard) if isinstance(leaf, IndexTest)]
    if not any(loop.index in each.taint for each in tests) or history.at("step"):
        return None
    defaults = history.defaults.union(loop.defaults, *(each.defaults for each in tests))
    guard = guard_around(start.site, loop.site)
    # A negative number, or one far past the end, is a known way to switch profiling off.
    if not all(each.constant * each.terms[0][1] < 0 and abs(each.constant) < _SWITCHED_OFF for each in tests):
        return None
    is_used = bool(history.at("stop", "read", "export"))
    return Problem(
        rule="never-started",
        severity="warning" if defaults else "error",
        site=start.site,
        message=f"the loop ends before the iteration that starts the profiler{with_defaults(defaults)}",
        effect="nothing is recorded, and "
        + ("stopping it or reading its results raises an exception" if is_used else "nothing is raised"),
        help="start it at an earlier iteration, or run more iterations",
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


def _works_before_reading(history: History) -> bool:
    return bool(history.work_by_status.get(Status.STOPPED, WorkKind.NONE) & WorkKind.BACKWARD)


def _never_stopped(history: History) -> Problem | None:
    profiler = history.profiler
    if profiler.plan is None and not profiler.is_unscheduled:
        return None
    endings = [state for state in history.endings if state.status & Status.RUNNING and not state.is_lost]
    ending = next((state for state in endings if not history.phases(state) <= IDLE), None)
    if ending is None or ending.started_by is None or ending.started_by.is_expected_to_fail:
        return None
    closes_itself = profiler.plan is not None and profiler.plan.least.repeat > 0
    if closes_itself and ending.steps.high is None and not history.events("stop") and history.steps.high is None:
        return None  # A loop of unknown length is long enough.
    problem = _unstopped(history, ending, ending.started_by)
    if problem and not closes_itself:
        problem.outlasts = words("missing-step step-outside-loop step-in-outer-loop")
    return problem


def _unstopped(history: History, ending: State, start: Event) -> Problem | None:
    effect, stops = _effect_of_not_stopping(history, ending), history.events("stop")
    started = (start.site, "started here")
    if not stops or (history.at("stop") and all(moment.is_recovery for moment in history.at("stop"))):
        is_sure = not stops and history.phases(ending) == {Phase.RECORD}
        return Problem(
            rule="never-stopped",
            severity="error" if is_sure else "warning",
            site=start.site,
            message="this profiler is started, but "
            + ("stopped only if there is an exception" if stops else "never stopped"),
            effect=effect,
            help=f"call {_stop_of(history)} {'in a `finally`' if stops else 'after the work'}, or put the work in a "
            "`with` block",
            label="never stopped",
            related=[(each.event.site, "only after an exception") for each in stops[:1]],
        )
    if not history.at("stop") and ending.status == Status.RUNNING:
        return Problem(
            rule="never-stopped",
            severity="warning",
            site=stops[0].event.site,
            message="the loop ends before the iteration that stops the profiler",
            effect=effect,
            help="stop it at an earlier iteration, or after the loop",
            label="never reached",
            related=[started],
        )
    if (jump := ending.stop_skipped_by) is not None:
        return Problem(
            rule="never-stopped",
            severity="warning",
            site=jump.site,
            message=f"this `{jump.kind}` skips stopping the profiler",
            effect=f"when it is taken, {effect}",
            help=f"put the work in a `with` block, or call {_stop_of(history)} in a `finally`",
            label="leaves it running",
            related=[started, (stops[-1].event.site, "this stop is skipped")],
        )
    return None


def _stop_of(history: History) -> str:
    return "stop()" if history.profiler.api == "profile" else "`__exit__(None, None, None)`"


def _effect_of_not_stopping(history: History, ending: State) -> str:
    if history.profiler.is_emitter:
        return "every operator is marked until the process ends, and no other profiler can be opened"
    if history.profiler.is_unscheduled:
        return "no trace is written, and the process can end in a segmentation fault"
    if history.phases(ending) == {Phase.RECORD}:
        return "the open window is lost, and the process can end in a segmentation fault"
    schedule = history.profiler.exact_schedule
    when = f"before step {schedule.end}" if schedule and schedule.end else "inside a window"
    return f"if the run ends {when}, the open window is lost and the process can end in a segmentation fault"


def _is_unconditional(history: History, event: Event) -> bool:
    """Guards on the loop's index do not count: the replay decides those."""
    own = set(event.facts) - set(history.creation.event.facts)
    return all(isinstance(leaf, IndexTest) for guard, _ in own for leaf in leaves(guard))


def _started_twice(history: History) -> Problem | None:
    def is_wrong(moment: Moment) -> bool:
        state = moment.state
        if state.status != Status.RUNNING or not moment.is_certain or not is_collecting(history, moment):
            return False
        if moment.event.kind == "create":
            return state.started_by is not None and _is_unconditional(history, state.started_by)
        return state.started_by is not moment.event or _is_unconditional(history, moment.event)

    moment = history.surely(("start", "create"), is_wrong)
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
        severity=severity,
        site=first.site if is_in_loop else moment.event.site,
        message="the profiler is started in every iteration, while it is still recording"
        if is_in_loop
        else "the profiler is started while it is already recording",
        effect=effect,
        help="start it in one iteration only: test the step number with `==`"
        if is_in_loop and moment.is_guarded
        else f"start it once, {_FIRST_HOOK if _is_in_hooks(history) else 'before the loop'}"
        if is_in_loop
        else f"remove the {'earlier' if moment.event.method == '__enter__' else 'second'} call of start()",
        label="started again",
        related=[
            (first.site, "the `with` block has started it" if first.method == "__enter__" else "first started here")
        ],
    )


def _stopped_twice(history: History) -> Problem | None:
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
        help = f"stop it once, {'in `on_train_end`' if _is_in_hooks(history) else 'after the loop'}"
    elif in_block:
        message, help = (
            "the profiler is stopped here, and again when its `with` block ends",
            "remove this stop, and end the block here",
        )
    else:
        message, help = "the profiler is stopped a second time", "remove this second stop"
    return Problem(
        rule="stopped-twice",
        severity="warning" if is_delivered else "error",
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
        severity="warning" if history.defaults | history.profiler.plan.defaults else "error",
        site=stop.site,
        message=f"the profiler is stopped inside a window, after {counted(cuts[stop], 'step')}, and is then stepped on"
        + with_defaults(history.defaults | history.profiler.plan.defaults),
        effect=f"at step {closing} the schedule closes that window a second time, "
        "and the process can end in a segmentation fault",
        help="stop it once, after the last step(): the schedule ends the recording by itself",
        label="stopped too early",
        related=[(moment.event.site, "this goes on"), schedule_note(history.profiler.plan)],
    )


def _reentered(history: History) -> Problem | None:
    plan = history.profiler.plan
    if plan is None or not plan.least.repeat:
        return None
    moment = history.surely(("start",), lambda each: each.state.status == Status.STOPPED and each.state.steps.high != 0)
    if moment is None:
        return None
    used_up = f"after {counted(plan.exact.steps_needed, 'step')} in all" if plan.exact else "once the schedule is over"
    return Problem(
        rule="profiler-reentered",
        severity="warning",
        site=moment.event.site,
        message="this profiler is entered again, but its schedule does not start over",
        effect=f"its step counter runs on: {used_up} it records nothing more, "
        "and a window that spans two entries is split",
        help="build a new profiler each time, or enter this one once, around the whole run",
        label="entered again",
        related=[schedule_note(plan), (history.profiler.site, "built only once")],
    )
