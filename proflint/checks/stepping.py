"""Rules about whether a schedule gets the steps that it needs."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from proflint.checks import repairs
from proflint.checks.problem import Problem, beside, guard_around
from proflint.checks.wording import counted, held_as, schedule_note, shorter_schedule, times, with_defaults
from proflint.finding import Severity
from proflint.flow.domain.conditions import IndexTest, leaves, varies
from proflint.flow.domain.hints import is_accumulation_name
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import is_none
from proflint.flow.domain.work import WorkKind
from proflint.flow.replay.history import History, Occurrence, is_batch_loop, outermost_loops, work_outside_loops
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Loop, Maybe, Timeline, walk
from proflint.flow.timeline.tracked import Plan
from proflint.model.count import Count
from proflint.model.schedule import Schedule
from proflint.syntax import ir

_LIVE = Status.NEW | Status.RUNNING
_STEP_IN_A_HOOK = (
    "call step() from a callback: in `on_train_batch_end` for Lightning, in `on_step_end` for Transformers"
)
_STEP_IN_THE_LOOP = (
    "call the profiler's step() at the end of each iteration, or remove the schedule to record everything"
)


def check(history: History, timeline: Timeline) -> Iterator[Problem | None]:
    plan = history.profiler.plan
    if plan is None or history.profiler.api != "profile" or timeline.interrupted:
        return
    starts, steps = history.at("start"), history.at("step")
    if history.is_lost_in_use or not (starts or steps):
        yield _missing_step(history, plan) if _is_meant_to_run(history) and not timeline.observed else None
        return
    if (
        starts
        and any(map(history.own_loops, history.events("step")))
        and not any(m.state.status & Status.RUNNING for m in steps)
    ):
        return  # It is the start or the stop that is misplaced.
    for rule in (_profiler_in_loop, _missing_step, _step_in_outer_loop, _step_outside_loop, _schedule_exceeds_loop):
        if problem := rule(history, plan):
            yield problem
            return


def _is_meant_to_run(history: History) -> bool:
    """For a profiler of which no order is known. One that is only built and offered is its users' to drive."""
    if "offered" in history.possible:
        return history.possible >= {"start", "stop"}
    is_ruled_out = any(each.event.method == "ruled out" for each in history.events("inspect"))
    is_unused = not history.possible and not history.events("read", "export") and not is_ruled_out
    return "start" in history.possible or (is_unused and not is_none(history.profiler.handler))


def _records_nothing(history: History, plan: Plan) -> bool:
    return (0 if history.steps.high == 0 else history.last_working_step) < plan.least.first_recorded


def _falls_short(history: History, plan: Plan) -> bool:
    """Whether the first window is not filled or, where the numbers are unknown, hardly can be."""
    return history.last_working_step < plan.least.steps_to_fill(1) - 1 or bool(
        plan.unknown - {"repeat"} and history.steps.is_below(2)
    )


def _severity(history: History, plan: Plan) -> Severity:
    return "error" if _records_nothing(history, plan) and not (history.defaults | plan.defaults) else "warning"


def _outcome(history: History, plan: Plan) -> str:
    """What a run leaves behind when its first window is not filled."""
    schedule, steps = plan.least, history.steps.high or 0
    if plan.unknown - {"repeat"} and not _records_nothing(history, plan):
        return "no trace is written or, if the schedule records from its first step, the whole run is one step"
    if steps >= schedule.first_warmup and "stop" not in history.possible and history.events("start"):
        return "nothing closes the window, so no trace is written and the process can end in a segmentation fault"
    if not _records_nothing(history, plan):
        filled = int(min(history.last_working_step, steps)) - schedule.first_recorded + 1
        return f"the trace holds {filled} of the {counted(schedule.active, 'step')} asked for"
    if steps == schedule.first_recorded:
        return "the trace is empty, and nothing is raised"
    if not history.events("read", "export"):
        return "no trace is written, and nothing is raised"
    if steps < schedule.first_warmup:
        return "no trace is written, and reading or exporting the results raises AssertionError"
    return "nothing is recorded, so the table and the exported trace are empty"


def _drawing(history: History, plan: Plan) -> str:
    return plan.exact.draw(history.steps.high) if plan.exact and history.steps.high is not None else ""


def _working_loops(history: History) -> list[Loop]:
    return history.loops_while(Status.RUNNING if history.events("start") else _LIVE)


def _profiler_in_loop(history: History, plan: Plan) -> Problem | None:
    creation, steps = history.creation, history.events("step")
    if not creation.loops or any(map(history.own_loops, steps)) or not _falls_short(history, plan):
        return None
    rebuilt = history.surely(("create",), lambda moment: moment.repeats is not None and not moment.is_guarded)
    loop, inner = creation.loops[-1], _working_loops(history)
    is_the_batch_loop = not any(map(is_batch_loop, inner)) and (loop.role in ("loader", "batch") or not inner)
    is_one_step = bool(steps) or is_batch_loop(loop) or bool(loop.work & WorkKind.BACKWARD)
    if rebuilt is None or not is_the_batch_loop or not is_one_step or not history.steps.is_below(2):
        return None
    in_hook = loop.role not in ("plain", "loader")
    return Problem(
        rule="profiler-in-loop",
        severity=_severity(history, plan),
        site=beside(creation.event.site, loop.site) if not in_hook else creation.event.site,
        message=f"each {'batch' if in_hook else 'iteration'} builds a new profiler, "
        "so its schedule starts over every time",
        effect=f"each one sees {counted(history.steps, 'step')}: {_outcome(history, plan)}"
        + with_defaults(plan.defaults),
        help="build and start one profiler when training starts, step it after each batch, "
        "and stop it when training ends"
        if in_hook
        else "build and start the profiler once, before the loop, and call step() at the end of each iteration",
        label="built again and again",
        related=[schedule_note(plan), *([] if in_hook else [(loop.site, "once in each iteration of this")])],
    )


def _missing_step(history: History, plan: Plan) -> Problem | None:
    if history.events("step") or (history.is_lost_in_use and "step" in history.possible):
        return None
    starts, is_offered = history.events("start"), "offered" in history.possible
    start = history.at("start")[0].event if history.at("start") else (starts[0] if starts else history.creation).event
    loops, schedule = [] if history.is_lost_in_use else _working_loops(history), plan.least
    if plan.exact and schedule.first_recorded == 0 and schedule.active == 1:
        return None  # One step was asked for, and that is what there is.
    is_whole_run = plan.exact is not None and schedule.first_recorded == 0
    mentions = [each.event for each in history.events("mention") if each.event.method == "step"]
    own_loop = loops[0] if loops and loops[0].role in ("plain", "loader") else None
    related, repair = [schedule_note(plan)], None
    if mentions:
        help, repair = f"call it: `{mentions[0].site.text}()`", repairs.call_it(mentions[0].site)
        related.append((mentions[0].site, "this is not a call"))
    elif own_loop and (idle := repairs.idle_step(start, own_loop)):
        help = f"make `{idle.text}` act on this profiler in every iteration: pass it in, and mind guards and `continue`"
        related.append((idle, "this never reaches it"))
    else:
        help = _STEP_IN_A_HOOK if loops and own_loop is None else _STEP_IN_THE_LOOP
        repair = repairs.add_step(start, loops)
        if is_offered:
            help = f"nothing in the project steps `{held_as(history)}`: call its step() after each iteration"
        if own_loop:
            related.append((own_loop.site, "nothing in this loop steps it"))
    effect = (
        f"the whole run is recorded as one step, not the {schedule.active} asked for"
        if is_whole_run
        else _outcome(history, plan)
    )
    return Problem(
        rule="missing-step",
        severity="error"
        if schedule.first_recorded > 0 and "start" in history.possible and not is_offered
        else "warning",
        site=beside(start.site, own_loop.site) if own_loop else start.site,
        message="this profiler has a schedule, but step() is never called",
        effect=effect,
        help=help,
        label="never stepped",
        related=related,
        repair=repair,
    )


def _step_outside_loop(history: History, plan: Plan) -> Problem | None:
    steps, loops = history.events("step"), _working_loops(history)
    if (
        any(map(history.own_loops, steps))
        or not loops
        or not history.steps.is_below(3)
        or not _falls_short(history, plan)
    ):
        return None
    step, loop = steps[0].event, loops[0]
    in_hook = loop.role not in ("plain", "loader")
    return Problem(
        rule="step-outside-loop",
        severity="error" if _records_nothing(history, plan) else "warning",
        site=step.site,
        message="step() is outside the loop that does the work",
        effect=f"the profiler is stepped {times(history.steps)} in all: {_outcome(history, plan)}",
        help="call step() from the hook that ends each batch"
        if in_hook
        else "move step() into the loop, as its last statement"
        if loop.site.text.startswith(("for", "while", "async"))
        else "write this as a `for` loop, with step() as its last statement",
        label="not once for each iteration",
        steps=_drawing(history, plan),
        related=[schedule_note(plan), (loop.site, "the work is done here")],
        repair=repairs.move_step(step, loops) if len(steps) == 1 else None,
    )


def _batch_loops_within(loop: Loop) -> list[Loop]:
    """The batch loops that make up one iteration of `loop`, unless `loop` is the batch loop itself."""
    if loop.role in ("loader", "batch", "action") or work_outside_loops(loop.body) & WorkKind.BACKWARD:
        return []
    found = []
    for inner in outermost_loops(loop.body, every_time=True):
        # Batches that only add up gradients for one update are parts of one step.
        accumulates = inner.work & WorkKind.BACKWARD and not inner.work & WorkKind.OPTIMIZER
        if not accumulates:
            found += [inner] if is_batch_loop(inner) else _batch_loops_within(inner)
    return found


def _step_in_outer_loop(history: History, plan: Plan) -> Problem | None:
    steps = history.events("step")
    nests = [[loop for loop in each.all_loops if loop not in history.creation.all_loops] for each in steps]
    stepped = {loops[-1] for loops in nests if loops}
    if len(stepped) != 1 or any(loop.role in ("loader", "batch") for loops in nests for loop in loops):
        return None
    (outer,) = stepped
    inner = _batch_loops_within(outer)
    if not inner:
        return None
    step = next(each.event for each in steps if outer in each.all_loops)
    in_hook = outer.role == "epoch"
    if _records_nothing(history, plan):
        defaults = with_defaults(history.defaults | plan.defaults)
        effect = f"it is called {times(history.steps)}{defaults}: {_outcome(history, plan)}"
    elif plan.exact:
        first, active = plan.exact.first_recorded, plan.exact.active
        recorded = int(min(active, history.last_working_step - first + 1))
        skipped = f"nothing is recorded for {counted(first, 'whole epoch')}, and then " if first else ""
        effect = f"the schedule counts epochs: {skipped}one trace holds {counted(recorded, 'whole epoch')}"
    else:
        effect = "the schedule counts epochs, so a trace comes late or never, and holds whole epochs"
    remedy = "call step() from the hook that ends each batch" if in_hook else "move step() into the batch loop"
    return Problem(
        rule="step-in-outer-loop",
        severity=_severity(history, plan),
        site=step.site,
        message="step() runs once an epoch, not once a batch",
        effect=effect,
        help=f"{remedy}; to record whole epochs on purpose, add `# proflint: ignore[step-in-outer-loop]`",
        label="once an epoch",
        related=[schedule_note(plan), *([] if in_hook else [(inner[0].site, "the batches run here")])],
        repair=repairs.move_step(step, inner, safe=False) if len(steps) == 1 else None,
    )


def _schedule_exceeds_loop(history: History, plan: Plan) -> Problem | None:
    schedule, steps, last = plan.least, history.steps, history.last_working_step
    if steps.high is None or math.isinf(last) or not history.events("step"):
        return None
    calls = history.events("step")
    is_once_an_iteration = (
        len(calls) == 1
        and len(history.own_loops(calls[0])) == 1
        and not any(each.is_guarded for each in history.at("step"))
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
    if _records_nothing(history, plan):
        message, effect = "the loop ends before the profiler starts recording", _outcome(history, plan)
    elif last < schedule.steps_to_fill(1) - 1:
        message, effect = "the loop ends before the first window is full", _outcome(history, plan)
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
        severity=_severity(history, plan),
        site=loop.site if loop else step.event.site,
        message=message + with_defaults(history.defaults | plan.defaults),
        effect=effect,
        help=help,
        label=counted(steps, "step"),
        steps=_drawing(history, plan),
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
    varying = [leaf for condition, _ in step.event.facts for leaf in leaves(condition) if varies(leaf)]
    if guard is None or not varying or not isinstance(guard.statement, ir.If):
        return None
    only = varying[0] if len(varying) == 1 else None
    named = any(is_accumulation_name(ir.last_name(each)) for each in ir.within(guard.statement.test))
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
    if budget := history.budget:
        yield step.loops[-1].site.narrowed(budget.test.start, budget.test.header_end), "this ends the run"


def _saves_empty_trace(history: History, schedule: Schedule | None) -> bool:
    steps = history.steps.exact
    if schedule is None or steps is None or is_none(history.profiler.handler) or not history.at("stop"):
        return False
    return schedule.opens_window(steps) and history.last_working_step < steps
