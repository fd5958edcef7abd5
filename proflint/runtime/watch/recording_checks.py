"""The rules that go by what a profiler really recorded, which only a run can show."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from proflint.checks.problem import Problem
from proflint.checks.threads import all_threads_remedy
from proflint.flow.domain.site import Site
from proflint.flow.timeline.tracked import Profiler
from proflint.model.schedule import COLLECTING
from proflint.report.places import describe
from proflint.runtime.diagnosis import compile_in_window
from proflint.runtime.trace import Trace
from proflint.runtime.watch.guards import loop_that_never_ran, unreached_start
from proflint.runtime.watch.log import Entry, ProcessLog
from proflint.runtime.watch.outcome import Outcome
from proflint.runtime.watch.recording import Contents, Window
from proflint.runtime.watch.sites import Sites, enclosing_loop
from proflint.runtime.watch.skipped_stops import SkippedStop
from proflint.runtime.watch.source_check import SourceCheck
from proflint.runtime.wording import counted, duration

# Half a million events make a trace of 130 MB, and a table that takes a minute.
_TOO_MANY_EVENTS = 500_000
_MANY_EVENTS, _MANY_ITERATIONS = 100_000, 1000
_UPDATES_WITHOUT_STEP, _UPDATES_BETWEEN_RARE_STEPS = 50, 1000
_MANY_PYTHON_CALLS = 500
"""An empty block with `with_stack=True` holds about a hundred."""
_LEAST_THREAD_WORK = 100e-6
_ONE_THREAD = "it sees only its own thread: start and stop it on the one that runs the model, or "
_SILENT_ON_EMPTINESS = frozenset(
    {"missing-folder", "trace-overwritten", "exported-twice", "missing-option", "metadata-dropped", "last-cycle-only"}
)
"""Rules that say nothing on why a recording is empty."""
_EXPLAIN_A_SECOND_START = frozenset({"profiler-reentered", "started-twice", "wrong-thread"})
_FOLLOW_FROM_REENTRY = frozenset(
    {"schedule-exceeds-loop", "trace-overwritten", "last-cycle-only", "stepped-after-stop", "stopped-twice"}
)


@dataclass(frozen=True)
class Process:
    """What the checks of one profiler need to know of the rest of the run."""

    log: ProcessLog
    sites: Sites
    command: Sequence[str]
    fruitful: Set[object]
    """The `origin` of each profiler that recorded work, in any process."""
    ended_well: bool
    interrupted: bool
    source_check: SourceCheck

    def site(self, entry: Entry) -> Site:
        return self.sites.place(entry.stack, entry.fields.get("method", "")).site

    def start_of(self, outcome: Outcome) -> Site:
        return self.site(next(iter(outcome.calls("start")), outcome.creation))


def check(outcome: Outcome, profiler: Profiler, process: Process, known: Sequence[Problem]) -> Iterator[Problem]:
    """`known` is what the timeline has shown of this profiler."""
    if outcome.emits_only:
        return
    rules = {problem.rule for problem in known}
    empty = _closed_on_another_thread(outcome, profiler, process) or _empty_recording(outcome, profiler, process)
    if empty is not None:
        is_crossed = any(window.is_crossed for window in outcome.windows)
        empty.causes = frozenset(rules & {"nested-profiler"} if is_crossed else rules - _SILENT_ON_EMPTINESS)
    no_iteration = _no_iteration(profiler, process) if "missing-step" in rules else None
    reentered = None if rules & _EXPLAIN_A_SECOND_START else _reentered(outcome, profiler, process)
    for problem in known:
        if no_iteration and problem.rule == "missing-step":
            problem.causes |= {no_iteration.rule}
        if reentered and problem.rule in _FOLLOW_FROM_REENTRY:
            problem.causes |= {reentered.rule}
    if reentered and empty:
        empty.causes |= {reentered.rule}
    problems = [
        reentered,
        no_iteration,
        _kernels_of_another_thread(outcome, profiler, process),
        _compile_in_window(outcome, process),
        None if profiler.is_toggled or "unbounded-capture" in rules else _unbounded_capture(outcome, process),
        _no_step_so_far(outcome, profiler, process) if process.interrupted else None,
        empty,
    ]
    yield from filter(None, problems)


def never_stopped(skipped: Sequence[SkippedStop], process: Process) -> Iterator[Problem]:
    """One finding for each start whose stop was skipped while it recorded."""
    by_place: dict[object, list[SkippedStop]] = {}
    for skip in skipped:
        if any(window.is_open for window in process.log.windows.get(skip.start.fields["profiler"], ())):
            by_place.setdefault(process.site(skip.start).location, []).append(skip)
    for skips in by_place.values():
        times = "once" if len(skips) == 1 else f"{len(skips):,} times"
        yield Problem(
            rule="never-stopped",
            severity="warning",
            site=process.site(skips[0].start),
            message=f"an exception or an early exit skipped this profiler's stop {times}",
            effect="it records on until the next start, which discards that recording; "
            "if none follows, the process can end in a segmentation fault",
            help="put the work in a `with` block, or stop the profiler in a `finally`",
            label="left running",
            related=[(skips[0].stop, "this stop was skipped")],
        )


def _reentered(outcome: Outcome, profiler: Profiler, process: Process) -> Problem | None:
    """For a schedule that has no end. To enter it again does harm where that cuts into a window."""
    schedule, starts = profiler.exact_schedule, outcome.calls("start")
    if schedule is None or outcome.api != "profile" or outcome.calls("renumber", "escape"):
        return None
    steps, cuts = 0, []
    for entry in outcome.calls("start", "step"):
        if entry.kind == "step":
            steps += entry.times
        elif steps and entry is not starts[0] and schedule.phase(steps) in COLLECTING:
            is_a_fresh_cycle = (steps - schedule.first_warmup) % schedule.cycle == 0
            cuts += [] if is_a_fresh_cycle and schedule.warmup else [entry]
    if not cuts:
        return None
    return Problem(
        rule="profiler-reentered",
        severity="warning",
        site=process.site(cuts[0]),
        message=f"this profiler was entered {len(starts):,} times in {counted(steps, 'step')}, "
        "but its schedule does not start over",
        effect=f"{len(cuts):,} of the entries cut into a window or its warm-up, so traces are split or empty",
        help="enter it once, around the whole loop, and call step() at the end of each iteration",
        label="entered again",
        related=[(profiler.site, "built only once")],
    )


def _compile_in_window(outcome: Outcome, process: Process) -> Problem | None:
    compiled = [each for each in outcome.contents if each.compile_us]
    totals = sum(each.duration_us for each in compiled), sum(each.compile_us for each in compiled)
    diagnosis = compile_in_window(Trace(Path(), duration_us=totals[0], compile_us=totals[1]))
    if diagnosis is None:
        return None
    windows = len(outcome.windows)
    return Problem(
        rule="compile-in-window",
        severity="warning",
        site=process.start_of(outcome),
        message=diagnosis.message + (f", in {len(compiled)} of {windows} windows" if windows > 1 else ""),
        effect="times and operator counts are the compiler's as well as the model's",
        help="call the compiled code once with each input shape and grad mode "
        + (
            "before the profiler starts" if outcome.is_unscheduled else "before the window opens, or raise `skip_first`"
        ),
        label="records the compiler",
    )


def _is_too_large(contents: Contents) -> bool:
    events = contents.operators + contents.kernels
    return events >= _TOO_MANY_EVENTS or (events >= _MANY_EVENTS and contents.repeats >= _MANY_ITERATIONS)


def _unbounded_capture(outcome: Outcome, process: Process) -> Problem | None:
    if not outcome.is_unscheduled:
        return None
    if large := next(filter(_is_too_large, outcome.contents), None):
        kernels = f" and {counted(large.kernels, 'GPU kernel')}" if large.kernels else ""
        message = f"one recording holds {counted(large.operators, 'operator')}{kernels}"
    elif growth := max((window.growth for window in outcome.windows if window.contents is None), default=0):
        message = f"this recording keeps growing: the process has taken {growth / 1e6:,.0f} MB more since it began"
    else:
        return None
    remedy = "pass `schedule=schedule(wait=1, warmup=1, active=3, repeat=1)` and call step() in each iteration"
    return Problem(
        rule="unbounded-capture",
        severity="warning",
        site=process.start_of(outcome),
        message=message,
        effect="every event stays in memory until the end, and the trace may be too large to save or open",
        help=remedy if outcome.api == "profile" else f"use torch.profiler.profile, {remedy}",
        label="no schedule",
    )


def _no_step_so_far(outcome: Outcome, profiler: Profiler, process: Process) -> Problem | None:
    """For a run that is still going on, or was cut short. At its proper end the timeline tells."""
    count, schedule = process.log.unstepped.get(outcome.number), profiler.exact_schedule
    if count is None or outcome.steps or schedule is None or schedule.steps_to_fill(1) == 1:
        return None
    updates = count.fields["updates"]
    built, started = (
        [site.location for site in call.call_stack()] for call in (profiler.site, process.start_of(outcome))
    )
    stepping = process.source_check.stepping(process.sites.own_documents(), built, started)
    if stepping.is_called and stepping.misplaced is None:
        return None  # The step is still to come, however rare it is.
    if updates < (_UPDATES_WITHOUT_STEP if stepping.is_never_called else _UPDATES_BETWEEN_RARE_STEPS):
        return None
    loop, misplaced = enclosing_loop(process.site(count)), stepping.misplaced
    return Problem(
        rule="missing-step",
        severity="error" if schedule.first_recorded and stepping.is_never_called else "warning",
        site=process.start_of(outcome),
        message=f"this profiler has a schedule, but has seen no step() in {updates:,} optimizer steps",
        effect=misplaced.effect
        if misplaced
        else f"recording starts after {counted(schedule.first_recorded, 'step')}, so no trace is written"
        if schedule.first_recorded
        else f"the whole run is recorded as one step, not the {schedule.active} asked for",
        help=f"at {describe(misplaced.location)}, {misplaced.message}: {misplaced.help}"
        if misplaced
        else "call the profiler's step() at the end of each iteration",
        label="not stepped",
        related=[(loop, "nothing in this loop has stepped it")] if loop else [],
    )


def _no_iteration(profiler: Profiler, process: Process) -> Problem | None:
    """To a run, a loop over nothing looks like a missing step. It is what resuming a finished job does."""
    loop, schedule = loop_that_never_ran(profiler.site, process.sites), profiler.exact_schedule
    if loop is None or schedule is None:
        return None
    return Problem(
        rule="schedule-exceeds-loop",
        severity="error" if schedule.first_recorded else "warning",
        site=loop,
        message="the loop ends before its first step()",
        effect="no step is recorded",
        help=f"run at least {counted(schedule.steps_needed, 'iteration')}; "
        "look for an empty loader, or a checkpoint that is already at the last step",
        label="0 steps",
        steps=schedule.draw(0),
    )


def _closed_on_another_thread(outcome: Outcome, profiler: Profiler, process: Process) -> Problem | None:
    window = next((each for each in outcome.windows if each.is_crossed and not each.may_hold_work), None)
    if window is None or window.closed_on is None:
        return None
    start, stops = process.start_of(outcome), outcome.calls("stop")
    return Problem(
        rule="wrong-thread",
        severity="error",
        site=process.site(stops[-1]) if stops and outcome.is_unscheduled else start,
        message=f"the recording was opened on thread `{window.opened_on.name}`, "
        f"and closed on another, `{window.closed_on.name}`",
        effect="the stop finds no recording: the results are empty, and an export can be a segmentation fault",
        help=f"{'start' if outcome.is_unscheduled else 'start, step'} and stop it on the thread that runs the model, "
        f"or {all_threads_remedy(profiler)}",
        label="another thread",
        related=[(start, "started here")],
    )


def _kernels_of_another_thread(outcome: Outcome, profiler: Profiler, process: Process) -> Problem | None:
    """Kernels are recorded from every thread, so on a GPU such a recording is not empty."""
    windows = [window for window in outcome.windows if window.contents and window.contents.launches_elsewhere]
    thread = _working_thread(windows)
    if thread is None or any(held.operators for held in outcome.contents):
        return None
    kernels = counted(sum(held.kernels for held in outcome.contents), "GPU kernel")
    return Problem(
        rule="wrong-thread",
        severity="warning",
        site=process.start_of(outcome),
        message=f"this profiler recorded {kernels} but no operators, "
        f"while thread `{thread[0]}` worked for {duration(thread[1] * 1e6)}",
        effect="nothing shows which operator launched which kernel, or where the host's time went",
        help=_ONE_THREAD + all_threads_remedy(profiler),
        label="recorded no operators",
    )


def _empty_recording(outcome: Outcome, profiler: Profiler, process: Process) -> Problem | None:
    if outcome.recorded_work or any(entry.fields["cut_short"] for entry in outcome.calls("stop")):
        return None
    if outcome.api == "lightning" and not outcome.steps:
        return None  # Lightning also opens its profiler outside any stage.
    if outcome.windows:
        return None if outcome.windows[-1].is_open else _empty_windows(outcome, profiler, process)
    if not process.ended_well or outcome.origin in process.fruitful or outcome.calls("escape"):
        return None
    return _no_window(outcome, process) if outcome.is_started else _never_reached(profiler, process)


def _never_reached(profiler: Profiler, process: Process) -> Problem | None:
    start = unreached_start(profiler.site, process.sites, process.command)
    if start is None:
        return None
    return Problem(
        rule="empty-recording",
        severity="warning",
        site=start.test,
        message="the run ended before the step that starts this profiler"
        if start.is_ahead
        else "the run never passed through the step that starts this profiler: "
        "it was resumed past that step, or ended short of it",
        effect="nothing was recorded, no trace was written, and nothing was raised",
        help="start it at an earlier step, or run more iterations"
        if start.is_ahead
        else "choose a step between this run's first and its last, or count the steps from where it resumed",
        label="never led to start()",
        related=[(profiler.site, "built, but never started")],
    )


def _no_window(outcome: Outcome, process: Process) -> Problem | None:
    if any(entry.fields["is_switch"] for entry in outcome.calls("start")):
        return None
    assigned = [entry.fields["after"] for entry in outcome.calls("renumber")]
    if assigned:
        cause = f", with `step_num` set to {assigned[0]}"
        help = "add the first step number to the schedule's `skip_first`, or leave `step_num` alone"
    else:
        cause = ""
        help = "use a schedule that records sooner, or run more iterations"
        help = help if outcome.steps else "call the profiler's step() at the end of each iteration"
    return Problem(
        rule="empty-recording",
        severity="warning",
        site=process.start_of(outcome),
        message=f"this profiler's schedule opened no window in {counted(outcome.steps, 'step')}{cause}",
        effect="nothing was recorded",
        help=help,
        label="never recorded",
    )


def _working_thread(windows: Sequence[Window]) -> tuple[str, float] | None:
    busy = (window.busiest for window in windows if window.busiest and window.busiest[1] >= _LEAST_THREAD_WORK)
    return max(busy, key=lambda each: each[1], default=None)


def _empty_windows(outcome: Outcome, profiler: Profiler, process: Process) -> Problem | None:
    is_saved = bool(outcome.files or outcome.calls("handler"))
    is_one_of_several = outcome.origin in process.fruitful
    if not is_saved and (is_one_of_several or not outcome.calls("read", "table", "inspect")):
        return None  # An empty block is a known way to warm the profiler up.
    thread = _working_thread(outcome.windows)
    if thread is None and any(each.labels or each.python_calls >= _MANY_PYTHON_CALLS for each in outcome.contents):
        return None  # It times plain Python.
    start, stops = process.start_of(outcome), [process.site(entry) for entry in outcome.calls("stop")[-1:]]
    extent = f" in {counted(len(outcome.windows), 'window')}" if not outcome.is_unscheduled else ""
    message = f"this profiler recorded no operators and no kernels{extent}"
    if queued := sum(held.kernels for held in outcome.contents):
        message += f", except {queued:,} that had been queued before it began"
    if profiler.is_toggled:
        help = "switch collection back on with `toggle_collection_dynamic(True, ...)` before the work"
    elif thread is not None:
        message += f", while thread `{thread[0]}` worked for {duration(thread[1] * 1e6)}"
        help = _ONE_THREAD + all_threads_remedy(profiler)
    elif outcome.is_unscheduled:
        help = "run the model between its start and its stop, in the same process and on the same thread"
    else:
        help = "run the model in the steps that it records, in the same process and on the same thread"
    return Problem(
        rule="wrong-thread" if thread and not profiler.is_toggled else "empty-recording",
        severity="warning" if is_one_of_several or outcome.contents[0].labels else "error",
        site=start,
        message=message,
        effect=f"the {'trace' if is_saved else 'table'} holds no work, and nothing is raised",
        help=help,
        label="recorded nothing",
        related=[(stop, "stopped here") for stop in stops],
    )
