"""Rules about the module labels of Lightning's profiler, its subclasses, and hooks that no framework calls."""

from collections.abc import Iterator

from proflint.checks import repairs
from proflint.checks.options import is_on
from proflint.checks.problem import Problem
from proflint.checks.registry import Context, Verdict, rule
from proflint.checks.shortfall import without_steps
from proflint.checks.stages import stages_beside
from proflint.checks.starting import steps_alone_drive_it
from proflint.finding import Severity
from proflint.flow.domain.conditions import Origin, depends_on, varies
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Const, Instance, Unknown
from proflint.flow.replay.history import History
from proflint.flow.timeline.events import Event, EventKind, Stage, StrayHook, Timeline, events_in
from proflint.model import hooks
from proflint.model.schedule import Schedule


@rule(Stage)
def module_labels(stage: Stage, context: Context) -> Verdict:
    if not is_on(stage.profiler.arguments.get_or("record_module_names", 7, Const(True))):
        return None
    if stage.scripted is not None:
        return _scripted_module(stage, stage.scripted)
    stages = stages_beside(stage, context.timeline)
    previous = next(reversed(stages[: stages.index(stage)]), None)
    is_swapped = previous and _is_distinct(previous) and _is_distinct(stage) and previous.model is not stage.model
    if not is_swapped and not stage.model_is_new_each_time:
        return None
    return _model_swapped(stage, previous, bool(is_swapped))


def _is_distinct(stage: Stage) -> bool:
    return isinstance(stage.model, Instance) or (isinstance(stage.model, Unknown) and stage.model.is_new)


def _model_swapped(stage: Stage, previous: Stage | None, is_swapped: bool) -> Problem:
    return Problem(
        rule="model-swapped",
        severity="warning",
        site=stage.site,
        message="the profiler has already served another model object",
        effect="it hooks the earlier model: this stage's trace has no module labels or, if that model was freed, "
        "it raises ReferenceError",
        help='keep one model and pass `ckpt_path="best"`, build a new profiler for each model, '
        "or pass `record_module_names=False`",
        label="a different model" if is_swapped else "a new model in each iteration",
        related=[
            (previous.site, "the first model") if previous else (stage.profiler.arguments.site, "built only once")
        ],
    )


def _scripted_module(stage: Stage, scripted: Site) -> Problem:
    built = stage.profiler.arguments
    return Problem(
        rule="scripted-module",
        raises=True,
        severity="error",
        site=built.site,
        message="Lightning's profiler hooks every submodule, and one of them is TorchScript",
        effect=f'`{stage.name}` raises RuntimeError: "register_forward_pre_hook is not supported on ScriptModules"',
        help="use `PyTorchProfiler(record_module_names=False)`",
        related=[(scripted, "the scripted submodule")],
        repair=repairs.set_keywords(built, {"record_module_names": "False"}) if built.callee else None,
    )


def _happens_every_time(event: Event) -> bool:
    if event.kind == "create":  # All that is seen of a profiler that is put away at once, so any guard may be a flag.
        return not event.constraints
    return not any(varies(condition) for condition, _ in event.constraints)


@rule(History)
def per_action_profiler(history: History, context: Context) -> Verdict:
    unfiltered = [
        occurrence.event
        for occurrence in history.events("start", "step", "stop") or history.events("create")
        if any(loop.role == "action" for loop in occurrence.loops)
        and not depends_on(occurrence.event.constraints, Origin.ACTION)
    ]
    # A flag can make a start happen once. It cannot help if the stop comes with every action too.
    is_bracketing = {"start", "stop"} <= {event.kind for event in unfiltered}
    if history.profiler.api == "lightning" or not (is_bracketing or any(map(_happens_every_time, unfiltered))):
        return None
    return _per_action(unfiltered[0], history.profiler.exact_schedule)


def _per_action(event: Event, schedule: Schedule | None) -> Problem:
    return Problem(
        rule="per-action-profiler",
        # Fragments still hold the work, and a long enough window holds a batch.
        severity="error" if schedule and schedule.end and schedule.end <= hooks.ACTIONS_PER_BATCH else "warning",
        site=event.site,
        message=f"this runs for every Lightning action, about {hooks.ACTIONS_PER_BATCH} times a batch",
        effect="the schedule counts actions, so its window closes before a whole batch has run"
        if event.kind == "step"
        else "the actions nest, so the result is a heap of fragments, no trace at all, or a segmentation fault",
        help="use a Callback that starts the profiler in `on_train_start`, steps it in `on_train_batch_end` "
        "and stops it in `on_train_end`, or test `action_name`",
        label="not filtered on `action_name`",
    )


@rule(Timeline)
def unknown_hooks(timeline: Timeline, context: Context) -> Iterator[Verdict]:
    strays = [record for record in timeline.records if isinstance(record, StrayHook)]
    done = {(event.profiler, event.kind) for event in events_in(timeline.body)} if strays else set()

    def is_missed(event: Event) -> bool:
        is_needed = event.kind in ("start", "stop") or (event.kind == "step" and not event.profiler.is_unscheduled)
        return is_needed and not done & {(event.profiler, event.kind), (event.profiler, "escape")}

    for stray in strays:
        if event := next(filter(is_missed, stray.events), None):
            yield _unknown_hook(stray, event, {kind for profiler, kind in done if profiler is event.profiler})


def _unknown_hook(stray: StrayHook, event: Event, done: set[EventKind]) -> Problem:
    framework = stray.framework
    was_called = stray.name in framework.removed_hooks
    step_severity, step_outcome = without_steps(event.profiler.plan)
    verb, proper, loss = {
        "start": ("started", framework.start_hook, "the trace is missing"),
        "step": ("stepped", framework.step_hook, step_outcome),
        "stop": ("stopped", framework.stop_hook, "a window that is still open is lost"),
    }[event.kind]
    severity: Severity = "warning" if event.kind == "stop" else "error"
    effect = f"the profiler is never {verb}, so {loss}"
    if event.kind == "step":
        severity = step_severity
    elif event.kind == "start" and "step" in done and event.profiler.plan is not None:
        severity, outcome = steps_alone_drive_it(event.profiler.plan)
        effect = f"the profiler is never started: {outcome}"
    elif event.kind == "start" and "stop" in done and event.profiler.is_unscheduled:
        effect = "the profiler is never started, so nothing is recorded, and stop() raises an exception"
    return Problem(
        rule="unknown-hook",
        severity="warning" if was_called else severity,
        site=stray.site,
        message=f"{framework.framework} {'no longer' if was_called else 'never'} calls `{stray.name}`",
        effect=effect,
        help=f"use `{proper}`",
        label="not a hook",
        related=[(event.site, f"only here is the profiler {verb}")],
        about=[event.profiler],
    )
