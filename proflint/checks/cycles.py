"""The rule about results that hold one cycle of several: `last-cycle-only`."""

from proflint.checks.options import is_off
from proflint.checks.problem import Problem, names_in
from proflint.checks.registry import Context, Verdict, rule
from proflint.checks.wording import counted, with_defaults
from proflint.flow.domain.values import is_none
from proflint.flow.replay.history import History, Moment
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Event, Loop
from proflint.flow.timeline.tracked import Plan
from proflint.model.schedule import Phase
from proflint.syntax import ir


def may_run_several_cycles(history: History, second_cycle_begins: int) -> bool:
    plan = history.profiler.plan
    if plan is None or plan.least.repeat == 1 or "repeat" in plan.unknown or not history.events("step"):
        return False
    loops = [loop for occurrence in history.events("step") for loop in history.own_loops(occurrence)]
    if any(loop.is_stopped_by_a_hook for loop in loops):
        return history.steps.low >= second_cycle_begins
    if plan.exact is not None:
        return not history.steps.is_below(second_cycle_begins)
    if _begins_each_cycle_at_once(plan):
        return history.steps.high is None and not any(_is_sized_with(loop, plan) for loop in loops)
    # A count that cannot be seen may well be the sum of the schedule's numbers; a loader's length is not.
    return history.steps.high is None and any(loop.role in ("loader", "batch") and not loop.jumps for loop in loops)


def _is_sized_with(loop: Loop, plan: Plan) -> bool:
    """Whether a loop's length and the schedule share a variable, and the length may be less than a whole cycle."""
    header = loop.site.statement
    length = names_in(header.iterable) if isinstance(header, ir.For) else set()
    numbers = [argument.value for name, argument in plan.arguments.written.items() if name in ("warmup", "active")]
    holds_them_all = all(ir.dotted(number) in length or getattr(number, "value", None) == 0 for number in numbers)
    return not length.isdisjoint(names_in(*numbers)) and not holds_them_all


def _begins_each_cycle_at_once(plan: Plan) -> bool:
    """Whether the step that closes a window begins the next cycle, whatever the unknown numbers are."""
    return "wait" not in plan.unknown and plan.least.wait == 0


def _takes_one_cycle(event: Event) -> bool:
    """Whatever `acc_events` says."""
    return event.kind == "export" or event.method in ("export_memory_timeline", "profile_plot")


def needs_a_single_cycle(history: History, use: Event) -> bool:
    """Whether this use of the results, if made after the stop, would miss all cycles but the last."""
    adds_up = not is_off(history.profiler.option("acc_events"))
    return _takes_one_cycle(use) or (not adds_up and is_none(history.profiler.handler))


@rule(History)
def last_cycle_only(history: History, context: Context) -> Verdict:
    plan = history.profiler.plan
    if (
        plan is None
        or not (plan.exact or _begins_each_cycle_at_once(plan))
        or not history.profiler.has_results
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
        event.kind == "export" for run in history.handler_runs for event in run.events
    )
    if not is_none(history.profiler.handler) and is_kept and not is_export and not is_empty:
        return None  # Every cycle is saved, and a table of one is a summary.
    is_read = any(event.kind == "read" for run in history.handler_runs for event in run.events)
    ends_full = schedule and steps is not None and not is_empty and schedule.recorded(steps) % schedule.active == 0
    if is_read and ends_full:
        return None  # Every cycle is read, and the last one is a full sample.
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
