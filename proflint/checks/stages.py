"""Rules about the length of a Lightning stage, each of which starts the profiler's schedule over."""

from collections.abc import Iterator

from proflint.checks.options import is_off
from proflint.checks.problem import Problem
from proflint.checks.registry import LOOK_AT_CALLERS, CannotTell, Context, Verdict, rule
from proflint.checks.step_counts import is_decided, unknown_schedule
from proflint.checks.wording import UNNOTICED, counted, listed, schedule_note, shorter_schedule, with_defaults
from proflint.flow.domain.conditions import go_together, varies
from proflint.flow.domain.settings import is_certain
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import NONE
from proflint.flow.timeline.events import Loop, Stage, Timeline, walk
from proflint.flow.timeline.tracked import Plan
from proflint.model.count import ZERO, Count

_DEFAULT_SCHEDULE_ENDS = 5
_CRASH = "AssertionError after its last batch, and its result is lost"


def stages_beside(stage: Stage, timeline: Timeline) -> list[Stage]:
    """All the stages that its profiler serves in a run that reaches it, itself included, in their order."""
    stages = (record for record in timeline.records if isinstance(record, Stage) and record.profiler is stage.profiler)
    return [other for other in stages if go_together(other.constraints, stage.constraints)]


@rule(Stage)
def length_of_a_stage(stage: Stage, context: Context) -> Iterator[Verdict]:
    built, timeline = stage.profiler.arguments, context.timeline
    yield LOOK_AT_CALLERS if timeline.has_defaults else None
    yield unknown_schedule(built.get_or("schedule", None, NONE), built.site_of("schedule"))
    if _is_in_doubt(stage):
        yield _unknown_length(stage, timeline)
    if is_off(built.get("emit_nvtx", 3) or NONE):
        others = [other for other in stages_beside(stage, timeline) if other is not stage]
        yield (
            _only_step_zero(stage)
            or _nothing_left(stage, timeline)
            or _too_short(stage, others)
            or _stage_reuse(stage, others)
        )


def _is_in_doubt(stage: Stage) -> bool:
    plan, batches = stage.profiler.plan, stage.batches
    if stage.sure_batches is not None:
        batches = Count(min(batches.low, stage.sure_batches), batches.high)
    if plan is not None:
        return not is_decided(batches, plan)
    # The default schedule gives way in a short loop, but not in one that has nothing left to run.
    return stage.profiler.has_default_schedule and stage.resumed is not None and batches.low == 0 and batches != ZERO


def _only_step_zero(stage: Stage) -> Problem | None:
    """Lightning first asks the schedule after one batch, so it never records step 0."""
    plan = stage.profiler.plan
    if plan is None or plan.exact is None or plan.exact.end != 1:
        return None
    return _step_zero_problem(stage, plan)


def _nothing_left(stage: Stage, timeline: Timeline) -> Problem | None:
    if stage.profiler.plan is None and not stage.profiler.has_default_schedule:
        return None
    if stage.is_used_up and stage.resumed:
        note = "training reaches the limit here" if stage.resumed.steps.exact is None else stage.resumed.note
        return _used_up_problem(stage, stage.resumed.is_checkpoint, (stage.resumed.site, note))
    if stage.repeated_by is None or any(varies(guard) for guard, _ in stage.constraints):
        return None
    loop = next(
        (node for node in walk(timeline.body) if isinstance(node, Loop) and node.index is stage.repeated_by), None
    )
    if loop is None or not _goes_round(loop):
        return None
    return _used_up_problem(stage, False, (loop.site, "every iteration uses the same Trainer"))


def _goes_round(loop: Loop) -> bool:
    """Whether it has a second iteration. One that a jump may end, such as a retry, need not."""
    return loop.sure_count > 1 if loop.sure_count is not None else loop.count is not None and not loop.jumps


def _too_short(stage: Stage, others: list[Stage]) -> Problem | None:
    plan, batches = stage.profiler.plan or stage.default_plan, stage.batches.high
    if plan is None or batches is None or batches >= plan.least.steps_to_fill(1):
        return None
    if plan is stage.default_plan and batches > plan.least.first_recorded:
        return None  # Nobody has asked for a full window.
    return _short_stage_problem(stage, plan, batches, others)


def _stage_reuse(stage: Stage, others: list[Stage]) -> Problem | None:
    plan, fit = stage.profiler.plan, next((other for other in others if other.name == "fit"), None)
    if plan is None or fit is None or stage.name == "fit" or plan.least.first_recorded <= _DEFAULT_SCHEDULE_ENDS:
        return None
    if stage.batches.low >= plan.least.steps_to_fill(1):
        return None
    return _reuse_problem(stage, plan, fit)


def _batches(number: int | Count) -> str:
    return counted(number, "batch", "batches")


def _unknown_length(stage: Stage, timeline: Timeline) -> CannotTell:
    plan = stage.profiler.plan
    needed = plan.least.steps_to_fill(1) if plan else _DEFAULT_SCHEDULE_ENDS
    reason = f"the length of `{stage.name}` is not known, and it needs at least {_batches(needed)}"
    loops = (node for node in walk(timeline.body) if isinstance(node, Loop) and node.site is stage.site)
    lacks = frozenset().union(*(loop.gaps for loop in loops))
    sound_with = None if plan and not plan.exact else needed
    return CannotTell(stage.site, f"{reason}; `proflint run` sees the real length", lacks, sound_with)


def _step_zero_problem(stage: Stage, plan: Plan) -> Problem:
    return Problem(
        rule="schedule-exceeds-loop",
        severity="error" if is_certain(plan.defaults) else "warning",
        site=plan.arguments.site,
        message=f"this schedule records only step 0, which Lightning never records{with_defaults(plan.defaults)}",
        effect=f"no trace is written, and `{stage.name}` raises {_CRASH}",
        help="use warmup=1, which records the second batch",
        label="over after one batch",
        related=[(stage.site, "it serves this")],
    )


def _used_up_problem(stage: Stage, is_checkpoint: bool, cause: tuple[Site, str]) -> Problem:
    plan, defaults = stage.profiler.plan, stage.defaults if stage.is_used_up else frozenset()
    checked = stage.batches.high if stage.is_used_up else None if stage.has_validation else 0
    raises = checked is not None and checked < max(plan.least.first_warmup if plan else 0, 1)
    when = "" if stage.is_used_up else "from the second iteration on, "
    return Problem(
        rule="schedule-exceeds-loop",
        raises=raises,
        severity="error" if is_certain(defaults) else "warning",
        site=stage.site,
        message=f"{when}`fit` has no steps left, since the {'checkpoint' if is_checkpoint else 'Trainer'} has already "
        f"reached the limit{with_defaults(defaults)}",
        effect="no training batch runs or is recorded" + ", and the profiler raises AssertionError" * raises,
        help="raise `max_epochs` or `max_steps` beyond the checkpoint, or load its weights and leave out `ckpt_path`"
        if is_checkpoint
        else "build a new Trainer for each `fit`",
        label="no steps left",
        related=[cause],
    )


def _short_stage_problem(stage: Stage, plan: Plan, batches: int, others: list[Stage]) -> Problem:
    schedule, defaults, needed = plan.least, stage.defaults | plan.defaults, plan.least.steps_to_fill(1)
    is_lost = batches <= schedule.first_recorded
    if batches < schedule.first_warmup or batches == 0:
        effect = f"`{stage.name}` raises {_CRASH}"
    elif is_lost:
        effect = f"no batch is recorded{UNNOTICED}"
    else:
        effect = f"the trace holds {batches - schedule.first_recorded} of the {_batches(schedule.active)} asked for"
    if plan is stage.default_plan:
        other_way = "use `PyTorchProfiler(schedule=None)`, which records the whole stage"
    elif shorter := plan.exact and shorter_schedule(schedule, batches):
        other_way = f"use {shorter}"
    else:
        other_way = "run it with a Trainer that has no profiler"
    later = sorted({f"`{other.name}`" for other in others if other.name != stage.name and other.batches.low < needed})
    unless = ", unless it has several loaders" if stage.is_taken_for_one_loader and batches else ""
    return Problem(
        rule="schedule-exceeds-loop",
        severity="error" if is_lost and is_certain(defaults) and not unless else "warning",
        site=stage.site,
        message=f"`{stage.name}` ends before the profiler {'starts recording' if is_lost else 'fills its window'}"
        f"{with_defaults(defaults)}{unless}",
        effect=f"every stage starts the schedule over: {effect}",
        help=f"run at least {_batches(needed)} in this stage, or {other_way}"
        + (f"; {listed(later)} starts the schedule over, and needs as many batches of its own" if later else ""),
        label=_batches(stage.batches),
        steps=schedule.draw(batches) if plan.exact else "",
        related=[schedule_note(plan), *([(stage.resumed.site, stage.resumed.note)] if stage.resumed else [])],
    )


def _reuse_problem(stage: Stage, plan: Plan, fit: Stage) -> Problem:
    schedule = plan.least
    crash = f"with fewer than {_batches(schedule.first_warmup)}, `{stage.name}` raises {_CRASH}; "
    return Problem(
        rule="stage-reuse",
        severity="warning",
        site=stage.site,
        message=f"`{stage.name}` starts the long schedule of `fit` {'too' if stage.name == 'lr_find' else 'over'}, "
        "and may be too short for it",
        effect=f"{crash if schedule.first_warmup else ''}"
        f"with up to {_batches(schedule.first_recorded)} it records nothing",
        help="run this stage with a Trainer that has no profiler, or with a short schedule such as "
        "`schedule(wait=1, warmup=1, active=3)`; a new profiler with the same schedule fails in the same way",
        label=f"needs {_batches(schedule.steps_to_fill(1))}",
        related=[schedule_note(plan), (fit.site, "the same profiler serves this")],
    )
