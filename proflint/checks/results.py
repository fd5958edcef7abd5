"""Rules about reading and saving what was recorded."""

from collections.abc import Iterator

from proflint.checks import repairs
from proflint.checks.options import is_off
from proflint.checks.problem import Problem, beside
from proflint.checks.wording import counted, with_defaults
from proflint.finding import Severity
from proflint.flow.domain.conditions import Atom, Condition, Facts, Origin, depends_on, taint_of, varies
from proflint.flow.domain.hints import words
from proflint.flow.domain.values import NONE, Unknown, is_none
from proflint.flow.domain.work import WorkKind
from proflint.flow.replay.history import History, Moment, is_batch_loop, outermost_loops
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Event, Loop, Timeline, events_in
from proflint.model.schedule import COLLECTING, Phase
from proflint.syntax import ir

_MANY_ITERATIONS = 1000
_TOO_FEW_STEPS = words("missing-step step-outside-loop step-in-outer-loop schedule-exceeds-loop")
_SAVED = 'it raises RuntimeError: "Trace is already saved."'


def check(history: History, timeline: Timeline) -> Iterator[Problem | None]:
    if history.profiler.api in ("profile", "autograd"):
        yield _read_too_early(history, timeline.observed)
        yield _exported_twice(history)
        yield _last_cycle_only(history)
        yield None if timeline.interrupted else _results_unused(history, timeline)
        yield _unbounded_capture(history)


def _is_written_in_the_step_loop(event: Event, history: History) -> bool:
    """A real run shows no loop around a call that was made once."""

    def loops_around(each: Event) -> set[ir.Stmt]:
        around = ir.enclosing(*(site.statement for site in each.site.call_stack()))
        return {statement for statement in around if isinstance(statement, ir.For | ir.While)}

    own = loops_around(event) - loops_around(history.creation.event)
    return any(own & loops_around(each.event) for each in history.events("step"))


def _read_too_early(history: History, is_observed: bool) -> Problem | None:
    schedule = history.profiler.exact_schedule

    def is_early(moment: Moment) -> bool:
        state = moment.state
        if state.status == Status.NEW:
            return state.steps.high == 0 and bool(history.events("start"))
        is_before_first_trace = schedule is not None and state.steps.is_below(schedule.steps_to_fill(1))
        return state.status == Status.RUNNING and (is_before_first_trace or history.phases(state) <= COLLECTING)

    moment = history.surely(("read", "export"), is_early)
    if moment is None:
        return None
    event, state = moment.event, moment.state
    is_unprepared = state.status == Status.NEW or (schedule and state.steps.is_below(schedule.first_warmup))
    if is_unprepared and history.profiler.api == "profile":
        message, effect = (
            "before the profiler has recorded anything",
            "it raises an exception, as there is no recording yet",
        )
    else:
        message = "before the profiler has started" if is_unprepared else "while the profiler is still recording"
        effect = (
            "it raises an exception, and no trace is written" if event.kind == "export" else "the results are empty"
        )
    # With enough steps the results are there after the loop, but still not in its first iteration.
    is_in_the_loop = any(each.event is event and history.own_loops(each) for each in history.occurrences)
    is_in_the_loop |= is_observed and _is_written_in_the_step_loop(event, history)
    started_by = state.started_by
    in_block = started_by is not None and started_by.method == "__enter__"
    site = beside(event.site, started_by.site) if started_by else event.site
    help = "move this after the `with` block" if in_block else "move this after stop()"
    related = [(event.site, "the results are used here")]
    related += [(started_by.site, "results exist only once this has ended")] if started_by else []
    return Problem(
        rule="read-too-early",
        severity="error",
        site=site,
        message=f"the results are {'exported' if event.kind == 'export' else 'read'} {message}",
        effect=effect,
        help=help if history.profiler.is_unscheduled else f"{help}, or into an `on_trace_ready` handler",
        label="too early",
        related=related,
        repair=repairs.move_after_block(event, started_by) if started_by and in_block else None,
        outlasts=_TOO_FEW_STEPS if is_in_the_loop else frozenset(),
    )


def uses_python_exporter(export: Event) -> bool:
    """Whether it may."""
    position = 3 if export.method == "tensorboard_trace_handler" else 1 if export.profiler.api == "profile" else 2
    return not is_off(export.arguments.get_or("use_python_export", position, NONE))


def _saves_once(event: Event) -> bool:
    return event.kind == "export" and not uses_python_exporter(event)


def _is_a_flag_turned_on(fact: tuple[Condition, bool]) -> bool:
    guard, holds = fact
    is_plain = isinstance(guard, Atom) and isinstance(guard.subject, Unknown) and not varies(guard)
    return (
        holds
        and is_plain
        and taint_of(guard).isdisjoint({Origin.COMPARISON, Origin.MEMBERSHIP, Origin.RANK, Origin.VERSION})
    )


def _export_behind_another_flag(history: History) -> tuple[Event, Event] | None:
    """The handler's export and a later one, which nothing keeps from both being turned on."""
    if not (history.profiler.is_unscheduled or history.profiler.plan):
        return None
    for run in history.handler_runs[-1:]:
        for moment in history.at("export"):
            later = moment.event
            own = set(later.facts) - set(run.facts)
            for first in filter(_saves_once, run.events):
                flags = own | set(first.facts) - set(run.facts)
                is_over = moment.state.status == Status.STOPPED and history.phases(moment.state) != {Phase.WARMUP}
                if is_over and _saves_once(later) and all(map(_is_a_flag_turned_on, flags)):
                    return first, later
    return None


def _handler_exports(history: History, given: Facts = ()) -> list[Event]:
    """The exports that every call of the handler makes, where the facts `given` hold."""
    for run in history.handler_runs[-1:]:
        return [event for event in run.events if _saves_once(event) and set(event.facts) <= {*run.facts, *given}]
    return []


def _exported_twice(history: History) -> Problem | None:
    def saved_by(moment: Moment) -> Event | None:
        if depends_on(tuple(set(moment.event.facts) - set(history.creation.event.facts)), Origin.FILES):
            return None  # It may be a fallback for when nothing was saved.
        by_handler = _handler_exports(history, moment.event.facts)
        if not _saves_once(moment.event) or moment.state.saved_by:
            return moment.state.saved_by if _saves_once(moment.event) else None
        phases = history.phases(moment.state)
        has_finished = moment.state.status == Status.STOPPED or phases == {Phase.DONE}
        # A run that ends in warm-up holds a fresh, empty recording, which can be saved.
        return by_handler[0] if by_handler and has_finished and phases != {Phase.WARMUP} else None

    severity: Severity = "error"
    if len(in_handler := _handler_exports(history)) > 1:
        first, second = in_handler[:2]
    elif (moment := history.surely(("export",), lambda each: saved_by(each) is not None)) and (
        earlier := saved_by(moment)
    ):
        first, second = earlier, moment.event
    elif pair := _export_behind_another_flag(history):
        (first, second), severity = pair, "warning"
    else:
        return None
    culprit = {"tensorboard_trace_handler": "the TensorBoard handler", "output_trace_dir": "Accelerate"}.get(
        first.method
    )
    return Problem(
        rule="exported-twice",
        severity=severity,
        site=second.site,
        message=f"this trace has already been saved{f' by {culprit}' if culprit else ''}"
        + ("" if severity == "error" else ", when both are turned on"),
        effect=_SAVED,
        help="save it once, and copy the file if you need two; the TensorBoard handler's file is a Chrome trace too"
        if "tensorboard_trace_handler" in (first.method, second.method)
        else "save it once, and copy the file if you need two",
        label="second export",
        related=[(first.site, "first saved here")],
    )


def may_run_several_cycles(history: History, second_cycle_begins: int) -> bool:
    plan = history.profiler.plan
    if plan is None or plan.least.repeat == 1 or "repeat" in plan.unknown or not history.events("step"):
        return False
    if plan.exact is not None:
        return not history.steps.is_below(second_cycle_begins)
    if "wait" not in plan.unknown and plan.least.wait == 0:
        return history.steps.high is None  # The step that closes a window begins the next cycle.
    # A count that cannot be seen may well be the sum of the schedule's numbers; a loader's length is not.
    loops = [loop for each in history.events("step") for loop in history.own_loops(each)]
    return history.steps.high is None and any(loop.role in ("loader", "batch") and not loop.jumps for loop in loops)


def _takes_one_cycle(event: Event) -> bool:
    """Whatever `acc_events` says."""
    return event.kind == "export" or event.method in ("export_memory_timeline", "profile_plot")


def _last_cycle_only(history: History) -> Problem | None:
    plan = history.profiler.plan
    if (
        plan is None
        or history.is_lost_in_use
        or not may_run_several_cycles(history, plan.least.first_warmup + plan.least.cycle)
    ):
        return None
    accumulates = not is_off(history.profiler.option("acc_events"))

    def loses_cycles(moment: Moment) -> bool:
        has_finished = moment.state.status == Status.STOPPED or history.phases(moment.state) == {Phase.DONE}
        return has_finished and (_takes_one_cycle(moment.event) or not accumulates)

    moment = history.surely(("read", "export"), loses_cycles)
    if moment is None:
        return None
    schedule, steps = plan.exact, history.steps.exact
    effect = "each cycle discards the one before, and if the run ends in a warm-up there is nothing left at all"
    is_empty = False
    if schedule is not None and steps is not None:
        is_empty = schedule.phase(steps) is Phase.WARMUP or (
            schedule.opens_window(steps) and history.last_working_step < steps
        )
        recorded = counted(schedule.recorded(steps), "recorded step")
        effect = f"of {recorded}, " + (
            "none is left: the run ends as a new cycle begins" if is_empty else "only the last cycle's are left"
        )
    is_export = _takes_one_cycle(moment.event)
    is_kept = not history.handler_runs or any(
        each.kind == "export" for run in history.handler_runs for each in run.events
    )
    if not is_none(history.profiler.handler) and is_kept and not is_export and not is_empty:
        return None  # Every cycle is saved, and a table of one is a summary.
    return Problem(
        rule="last-cycle-only",
        severity="warning",
        site=moment.event.site,
        message=f"only the schedule's last cycle is {'exported' if is_export else 'read'}"
        + with_defaults(plan.defaults),
        effect=effect,
        help="use repeat=1, or replace this export with an `on_trace_ready` handler that saves each cycle"
        if is_export
        else "use repeat=1, or pass acc_events=True to add the cycles up",
        label="last cycle only",
        steps=schedule.draw(steps) if schedule and steps is not None else "",
        related=[
            (plan.arguments.site, f"repeats {counted(plan.least.repeat, 'time') if plan.least.repeat else 'for ever'}")
        ],
    )


def _keeps_results(moment: Moment) -> bool:
    """A factory returns a profiler for use. Only one that has finished, or is about to, is returned for its results."""
    state = moment.state
    is_finishing = state.started_by is not None and state.started_by.method == "__enter__"
    return moment.event.method != "returned" or bool(state.status & Status.STOPPED) or is_finishing


def _warms_up_for_another(history: History, timeline: Timeline) -> bool:
    """A nameless profiler around a little work, before one whose results are wanted."""
    statement = history.profiler.site.statement
    names = (
        [ir.dotted(each.target) for each in statement.items if each.target]
        if isinstance(statement, ir.With)
        else ["it"]
    )
    if any(name != "_" for name in names) or any(map(is_batch_loop, history.loops_while(Status.RUNNING))):
        return False
    later = events_in(timeline.body[history.creation.position :])
    return any(each.kind in ("read", "export", "escape") or not is_none(each.profiler.handler) for each in later)


def _results_unused(history: History, timeline: Timeline) -> Problem | None:
    profiler, starts = history.profiler, history.at("start")
    has_outlet = not is_none(profiler.handler) or not is_none(profiler.option("execution_trace_observer"))
    if not starts or has_outlet or profiler.site.document.is_interactive or profiler.is_in_test:
        return None
    if history.events("read", "export", "escape") or any(map(_keeps_results, history.at("inspect"))):
        return None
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


def _training_iterations(loop: Loop) -> int:
    if not loop.work & WorkKind.BACKWARD or not loop.sure_count:
        return 0
    return loop.sure_count * max(1, sum(map(_training_iterations, outermost_loops(loop.body, every_time=True))))


def _unbounded_capture(history: History) -> Problem | None:
    profiler, starts = history.profiler, history.at("start")
    loops = history.loops_by_status.get(Status.RUNNING)
    if not profiler.is_unscheduled or profiler.is_toggled or not starts or not loops:
        return None
    loop = max(loops, key=_training_iterations)
    iterations = _training_iterations(loop)
    if iterations < _MANY_ITERATIONS:
        return None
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
