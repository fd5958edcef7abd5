"""What comes of a schedule that gets too few steps, whatever the cause."""

from proflint.checks.wording import UNNOTICED, counted
from proflint.finding import Severity
from proflint.flow.domain.settings import is_certain
from proflint.flow.replay.history import History
from proflint.flow.timeline.tracked import Plan

_NO_TRACE_OR_ONE_STEP = "no trace is written or, if the schedule records from its first step, the whole run is one step"


def records_nothing(history: History, plan: Plan) -> bool:
    return (0 if history.steps.high == 0 else history.last_working_step) < plan.least.first_recorded


def falls_short(history: History, plan: Plan) -> bool:
    """Whether the first window is not filled or, where the numbers are unknown, hardly can be."""
    return history.last_working_step < plan.least.steps_to_fill(1) - 1 or bool(
        plan.unknown - {"repeat"} and history.steps.is_below(2)
    )


def shortfall_severity(history: History, plan: Plan) -> Severity:
    return "error" if records_nothing(history, plan) and is_certain(history.defaults | plan.defaults) else "warning"


def outcome(history: History, plan: Plan) -> str:
    """What a run leaves behind when its first window is not filled."""
    schedule, steps = plan.least, history.steps.high or 0
    if plan.unknown - {"repeat"} and not records_nothing(history, plan):
        return _NO_TRACE_OR_ONE_STEP
    if steps >= schedule.first_warmup and "stop" not in history.possible and history.events("start"):
        return "nothing closes the window, so no trace is written and the process can end in a segmentation fault"
    if not records_nothing(history, plan):
        filled = int(min(history.last_working_step, steps)) - schedule.first_recorded + 1
        return f"the trace holds {filled} of the {counted(schedule.active, 'step')} asked for"
    if steps == schedule.first_recorded:
        return f"the trace is empty{UNNOTICED}"
    if not history.events("read", "export"):
        return f"no trace is written{UNNOTICED}"
    if steps < schedule.first_warmup:
        return "no trace is written, and reading or exporting the results raises AssertionError"
    return "nothing is recorded, so the table and the exported trace are empty"


def without_steps(plan: Plan | None) -> tuple[Severity, str]:
    """What comes of a profiler that is started and stopped, but never stepped. None is for an unknown schedule."""
    if plan and plan.least.first_recorded > 0:
        return "error", "no trace is written"
    if plan and plan.exact:
        return "warning", f"the whole run is recorded as one step, not the {plan.least.active} asked for"
    return "warning", _NO_TRACE_OR_ONE_STEP


def drawing(history: History, plan: Plan) -> str:
    return plan.exact.draw(history.steps.high) if plan.exact and history.steps.high is not None else ""
