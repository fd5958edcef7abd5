"""The rule about results that are used before they exist: `read-too-early`."""

from proflint.checks import repairs
from proflint.checks.cycles import may_run_several_cycles, needs_a_single_cycle
from proflint.checks.exporting import handler_exports, saves_once
from proflint.checks.precedence import TOO_FEW_STEPS
from proflint.checks.problem import Problem, beside
from proflint.checks.registry import Context, Verdict, rule
from proflint.checks.sight import on_some_paths
from proflint.flow.replay.history import History, Moment
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Event
from proflint.model.schedule import COLLECTING
from proflint.syntax import ir


@rule(History)
def read_too_early(history: History, context: Context) -> Verdict:
    if not history.profiler.has_results:
        return None

    def may_be_early(moment: Moment) -> bool:
        return bool(moment.state.status & Status.RUNNING and history.phases(moment.state) & COLLECTING)

    problem = _read_too_early(history, context.timeline.observed)
    return problem or on_some_paths(history.possibly(("read", "export"), may_be_early), "it is still recording")


def _is_written_in_the_step_loop(event: Event, history: History) -> bool:
    """A real run shows no loop around a call that was made once."""

    def loops_around(each: Event) -> set[ir.Stmt]:
        around = ir.enclosing(*(site.statement for site in each.site.call_stack()))
        return {statement for statement in around if isinstance(statement, ir.For | ir.While)}

    own = loops_around(event) - loops_around(history.creation.event)
    return any(own & loops_around(occurrence.event) for occurrence in history.events("step"))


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
    is_early_anyway = history.is_repeated(event) or history.precedes_the_work(moment)
    is_early_anyway |= is_observed and _is_written_in_the_step_loop(event, history)
    is_in_the_window = schedule is not None and state.steps.low > schedule.first_recorded
    started_by = state.started_by
    in_block = started_by is not None and started_by.method == "__enter__"
    site = beside(event.site, started_by.site) if started_by else event.site
    help = "move this after the `with` block" if in_block else "move this after stop()"
    can_move, plan = True, history.profiler.plan
    if saves_once(event) and handler_exports(history):
        help, can_move = "remove this export: the handler saves the trace, which can be saved only once", False
    elif (
        plan
        and may_run_several_cycles(history, plan.least.first_warmup + plan.least.cycle)
        and needs_a_single_cycle(history, event)
    ):
        help, can_move = f"use repeat=1 and {help}, or do this in an `on_trace_ready` handler, for each cycle", False
    elif not history.profiler.is_unscheduled:
        help += ", or into an `on_trace_ready` handler"
    related = [(event.site, "the results are used here")]
    related += [(started_by.site, "results exist only once this has ended")] if started_by else []
    return Problem(
        rule="read-too-early",
        raises=bool(is_unprepared) or event.kind == "export",
        severity="error",
        site=site,
        message=f"the results are {'exported' if event.kind == 'export' else 'read'} {message}",
        effect=effect,
        help=help,
        label="too early",
        related=related,
        repair=repairs.move_after_block(event, started_by) if started_by and in_block and can_move else None,
        outlasts=TOO_FEW_STEPS if is_early_anyway else frozenset({"schedule-exceeds-loop"} if is_in_the_window else ()),
    )
