"""The rule about a loop that ends too soon for its schedule: `schedule-exceeds-loop`."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from proflint.checks.problem import Problem, guard_around
from proflint.checks.shortfall import drawing, outcome, records_nothing, shortfall_severity
from proflint.checks.wording import counted, schedule_note, shorter_schedule, times, with_defaults
from proflint.flow.domain.conditions import IndexTest, leaves, varies
from proflint.flow.domain.hints import is_accumulation_name
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import is_none
from proflint.flow.domain.work import WorkKind
from proflint.flow.replay.history import History, Occurrence
from proflint.flow.timeline.events import Maybe, walk
from proflint.flow.timeline.tracked import Plan
from proflint.model.count import Count
from proflint.model.schedule import Schedule
from proflint.syntax import ir


def schedule_exceeds_loop(history: History, plan: Plan) -> Problem | None:
    schedule, steps, last = plan.least, history.steps, history.last_working_step
    if steps.high is None or math.isinf(last) or not history.events("step"):
        return None
    if schedule.first_recorded == 0 and schedule.repeat <= 1 and last < schedule.active and history.at("stop"):
        return None  # The window is longer than the loop, and records all of it.
    if steps.low >= schedule.steps_needed and last < schedule.steps_needed - 1:
        return None  # It is not the loop that is too short.
    calls = history.events("step")
    is_once_an_iteration = (
        len(calls) == 1
        and len(history.own_loops(calls[0])) == 1
        and not any(moment.is_guarded for moment in history.at("step"))
    )
    needed = counted(schedule.steps_needed, "iteration" if is_once_an_iteration else "time")
    help = f"run at least {needed}" if is_once_an_iteration else f"run long enough to call step() {needed} in all"
    if not plan.exact:
        help = "run more iterations"
    thinning = _thinning(history, calls[0])
    if plan.exact and thinning:
        help = thinning.remedy(schedule.steps_needed)
    if shorter := plan.exact and shorter_schedule(schedule, steps.high):
        help += f", or use {shorter}"
    if records_nothing(history, plan):
        message, effect = "the loop ends before the profiler starts recording", outcome(history, plan)
    elif last < schedule.steps_to_fill(1) - 1:
        message, effect = "the loop ends before the first window is full", outcome(history, plan)
    elif schedule.repeat > 1 and last < schedule.steps_needed - 1:
        filled = schedule.recorded(int(last) + 1) // schedule.active
        message = f"the loop ends before all {schedule.repeat} windows are recorded"
        effect = f"only {filled} of the {schedule.repeat} windows {'is' if filled == 1 else 'are'} filled"
    elif _saves_empty_trace(history, plan.exact):
        full = schedule.traces(steps.high) - 1
        message = "the loop ends just as another window opens"
        effect = f"after {counted(full, 'full trace')}, one more is written that is empty"
        help = (
            f"use repeat={full}, or run {counted(schedule.steps_to_fill(full + 1), 'iteration')} with repeat={full + 1}"
        )
    else:
        return None
    step = calls[0]
    loop = next(reversed(history.own_loops(step)), None)
    loop = loop or next((each for each in reversed(step.all_loops) if each not in history.creation.all_loops), None)
    if loop is None:
        message = f"step() is called {times(steps)}, which is too few for the schedule"
        help = f"call step() after each iteration, at least {needed}, or remove the schedule"
    return Problem(
        rule="schedule-exceeds-loop",
        severity=shortfall_severity(history, plan),
        site=loop.site if loop else step.event.site,
        message=message + with_defaults(history.defaults | plan.defaults),
        effect=effect,
        help=help,
        label=counted(steps, "step"),
        steps=drawing(history, plan),
        related=[schedule_note(plan), *_limits(history, step, thinning)],
    )


class _Thinning(NamedTuple):
    """A guard that lets only some iterations step the profiler."""

    guard: Site
    period: int | None
    is_accumulation: bool

    def remedy(self, steps: int) -> str:
        how_often = f"once in {self.period} iterations" if self.period else "only in some iterations"
        enough = (
            f"at least {counted(steps * self.period, 'iteration')}"
            if self.period
            else f"until it has held {times(Count.exactly(steps))}"
        )
        cause = "gradient accumulation" if self.is_accumulation else "its guard"
        return f"under {cause}, step() runs {how_often}: move it out of `if {self.guard.text}`, run {enough}"


def _thinning(history: History, step: Occurrence) -> _Thinning | None:
    loops = history.own_loops(step)
    guard = guard_around(step.event.site, loops[-1].site) if loops else None
    varying = [leaf for condition, _ in step.event.constraints for leaf in leaves(condition) if varies(leaf)]
    if guard is None or not varying or not isinstance(guard.statement, ir.If):
        return None
    only = varying[0] if len(varying) == 1 else None
    named = any(is_accumulation_name(ir.last_name(node)) for node in ir.within(guard.statement.test))
    updates = (
        node.work
        for each in walk(loops[-1].body)
        if isinstance(each, Maybe) and each.guard in varying
        for node in each.body
    )
    is_accumulation = named or any(work & WorkKind.OPTIMIZER and not work & WorkKind.BACKWARD for work in updates)
    return _Thinning(guard, only.modulus if isinstance(only, IndexTest) else None, is_accumulation)


def _limits(history: History, step: Occurrence, thinning: _Thinning | None) -> Iterator[tuple[Site, str]]:
    if thinning:
        yield thinning.guard, "step() runs only when this holds"
    if resumed := next((loop.resumed for loop in step.all_loops if loop.resumed), None):
        yield resumed.site, resumed.note
    if budget := history.budget:
        yield step.loops[-1].site.narrowed(budget.test.start, budget.test.header_end), "this ends the run"


def _saves_empty_trace(history: History, schedule: Schedule | None) -> bool:
    steps = history.steps.exact
    if schedule is None or steps is None or is_none(history.profiler.handler) or not history.at("stop"):
        return False
    return schedule.opens_window(steps) and history.last_working_step < steps
