"""Rules about a schedule whose step() is missing or misplaced."""

from collections.abc import Iterator

from proflint.checks import repairs
from proflint.checks.cycles import needs_a_single_cycle
from proflint.checks.problem import Problem, beside
from proflint.checks.registry import Context, Verdict, rule
from proflint.checks.short_loops import schedule_exceeds_loop
from proflint.checks.shortfall import drawing, falls_short, outcome, records_nothing, shortfall_severity, without_steps
from proflint.checks.step_counts import hidden_loops, unknown_count, unknown_schedule
from proflint.checks.waste import is_too_long_to_record
from proflint.checks.wording import counted, held_as, schedule_note, times, with_defaults
from proflint.flow.domain.values import is_none
from proflint.flow.domain.work import WorkKind
from proflint.flow.replay.history import (
    History,
    is_batch_loop,
    loops_over_its_batches,
)
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Loop, Timeline
from proflint.flow.timeline.tracked import Plan

_LIVE = Status.NEW | Status.RUNNING
_STEP_IN_A_HOOK = (
    "call step() from a callback: in `on_train_batch_end` for Lightning, in `on_step_end` for Transformers"
)
_STEP_IN_THE_LOOP = "call the profiler's step() at the end of each iteration"


@rule(History)
def enough_steps(history: History, context: Context) -> Iterator[Verdict]:
    profiler, timeline = history.profiler, context.timeline
    if profiler.api == "profile":
        yield unknown_schedule(profiler.schedule, profiler.arguments.site_of("schedule"))
    if profiler.plan:
        yield from _too_few_steps(history, timeline)
        yield from unknown_count(history, profiler.plan, timeline)
        yield from hidden_loops(history, timeline)


def _too_few_steps(history: History, timeline: Timeline) -> Iterator[Problem | None]:
    """The first cause that applies, since they all come to the same."""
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
    for cause in (_profiler_in_loop, _missing_step, _step_in_outer_loop, _step_outside_loop, schedule_exceeds_loop):
        if problem := cause(history, plan):
            if _would_lose_cycles(history, plan) and "repeat=" not in problem.help:
                problem.help += "; use repeat=1 as well, since the results hold only the last cycle"
            yield problem
            return


def _would_lose_cycles(history: History, plan: Plan) -> bool:
    """Once it gets its steps."""
    is_endless = plan.least.repeat == 0 and "repeat" not in plan.unknown
    return is_endless and any(
        needs_a_single_cycle(history, occurrence.event) for occurrence in history.events("read", "export")
    )


def _is_meant_to_run(history: History) -> bool:
    """For a profiler of which no order is known. One that is only built and offered is its users' to drive."""
    if "offered" in history.possible:
        return history.possible >= {"start", "stop"} or _runs_around_training(history)
    is_ruled_out = any(occurrence.event.method == "ruled out" for occurrence in history.events("inspect"))
    is_unused = not history.possible and not history.events("read", "export") and not is_ruled_out
    is_stopped = bool(history.at("stop")) and not history.is_lost_in_use and not is_ruled_out
    return "start" in history.possible or is_stopped or (is_unused and not is_none(history.profiler.handler))


def _runs_around_training(history: History) -> bool:
    return any(loop.work & WorkKind.BACKWARD for loop in history.loops_while(Status.RUNNING))


def _working_loops(history: History) -> list[Loop]:
    return history.loops_while(Status.RUNNING if history.events("start") else _LIVE)


def _profiler_in_loop(history: History, plan: Plan) -> Problem | None:
    creation, steps = history.creation, history.events("step")
    if not creation.loops or any(map(history.own_loops, steps)) or not falls_short(history, plan):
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
        severity=shortfall_severity(history, plan),
        site=beside(creation.event.site, loop.site) if not in_hook else creation.event.site,
        message=f"each {'batch' if in_hook else 'iteration'} builds a new profiler, "
        "so its schedule starts over every time",
        effect=f"each one sees {counted(history.steps, 'step')}: {outcome(history, plan)}"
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
    is_in_sight = not history.is_lost_in_use or (is_offered and _runs_around_training(history))
    loops, schedule = _working_loops(history) if is_in_sight else [], plan.least
    if plan.exact and schedule.first_recorded == 0 and schedule.active == 1:
        return None  # One step was asked for, and that is what there is.
    is_whole_run = plan.exact is not None and schedule.first_recorded == 0
    mentions = [occurrence.event for occurrence in history.events("mention") if occurrence.event.method == "step"]
    own_loop = loops[0] if loops and loops[0].role in ("plain", "loader") else None
    related, repair = [schedule_note(plan)], None
    if mentions:
        help, repair = f"call it: `{mentions[0].site.text}()`", repairs.call_it(mentions[0].site)
        related.append((mentions[0].site, "this is not a call"))
    elif late := [
        occurrence.event for occurrence in history.events("mention") if occurrence.event.method == "add_callback"
    ]:
        help = "add the callback before train() is called"
        related.append((late[0].site, "training is over by now"))
    elif loops and not own_loop and (idle := repairs.step_in_a_hook(start)):
        help = f"give the Trainer the callback with `{idle.text}` before training begins, and hand that this profiler"
        related.append((idle, "this never reaches it"))
    elif own_loop and (idle := repairs.idle_step(start, own_loop)):
        help = f"make `{idle.text}` act on this profiler in every iteration: pass it in, and mind guards and `continue`"
        related.append((idle, "this never reaches it"))
    else:
        may_record_all = not any(map(is_too_long_to_record, loops))
        in_the_loop = _STEP_IN_THE_LOOP + ", or remove the schedule to record everything" * may_record_all
        help = _STEP_IN_A_HOOK if loops and own_loop is None else in_the_loop
        repair = repairs.add_step(start, loops)
        if not is_in_sight and is_offered:
            help = f"nothing in the project steps `{held_as(history)}`: call its step() after each iteration"
        if own_loop:
            related.append((own_loop.site, "nothing in this loop steps it"))
    severity, effect = without_steps(plan)
    return Problem(
        rule="missing-step",
        severity=severity if "start" in history.possible and not is_offered else "warning",
        site=beside(start.site, own_loop.site) if own_loop else start.site,
        message="this profiler has a schedule, but step() is never called",
        effect=effect if is_whole_run else outcome(history, plan),
        help=help,
        label="never stepped",
        related=related,
        repair=repair,
    )


def _step_outside_loop(history: History, plan: Plan) -> Problem | None:
    steps, loops = history.events("step"), _working_loops(history)
    # A working loop of one iteration is too short, but the step in it is where it belongs.
    around = (loop for step in steps for loop in step.all_loops if loop not in history.creation.all_loops)
    if (
        any(map(history.own_loops, steps))
        or any(loop.work & WorkKind.CALL and not loop.has_loop for loop in around)
        or not loops
        or not history.steps.is_below(3)
        or not falls_short(history, plan)
    ):
        return None
    step, loop = steps[0].event, loops[0]
    in_hook = loop.role not in ("plain", "loader")
    return Problem(
        rule="step-outside-loop",
        severity="error" if records_nothing(history, plan) else "warning",
        site=step.site,
        message="step() is outside the loop that does the work",
        effect=f"the profiler is stepped {times(history.steps)} in all: {outcome(history, plan)}",
        help="call step() from the hook that ends each batch"
        if in_hook
        else "move step() into the loop, as its last statement"
        if loop.site.text.startswith(("for", "while", "async"))
        else "write this as a `for` loop, with step() as its last statement",
        label="not once for each iteration",
        steps=drawing(history, plan),
        related=[schedule_note(plan), (loop.site, "the work is done here")],
        repair=repairs.move_step(step, loops) if len(steps) == 1 else None,
    )


def _batch_loops_within(loop: Loop) -> list[Loop]:
    """The batch loops that make up one iteration of `loop`, unless `loop` is the batch loop itself."""
    inner = loops_over_its_batches(loop)
    return [found for each in inner for found in ([each] if is_batch_loop(each) else _batch_loops_within(each))]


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
    if records_nothing(history, plan):
        defaults = with_defaults(history.defaults | plan.defaults)
        effect = f"it is called {times(history.steps)}{defaults}: {outcome(history, plan)}"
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
        severity=shortfall_severity(history, plan),
        site=step.site,
        message="step() runs once an epoch, not once a batch",
        effect=effect,
        help=f"{remedy}; to record whole epochs on purpose, add `# proflint: ignore[step-in-outer-loop]`",
        label="once an epoch",
        related=[schedule_note(plan), *([] if in_hook else [(inner[0].site, "the batches run here")])],
        repair=repairs.move_step(step, inner, safe=False) if len(steps) == 1 else None,
    )
