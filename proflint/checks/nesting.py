"""The rule about two profilers at once."""

from collections.abc import Iterator
from functools import partial

from proflint.checks.lifecycle import is_collecting
from proflint.checks.problem import Problem, beside
from proflint.checks.registry import CannotTell, Context, Verdict, look_into, rule
from proflint.checks.wording import TRY_A_RUN, code_of, counted
from proflint.flow.domain.conditions import Origin, decide, depends_on, go_together, varies
from proflint.flow.domain.limits import LONGEST_LOCKSTEP
from proflint.flow.domain.work import WorkKind
from proflint.flow.replay.history import History, Moment, first_sure
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Event, SkippedCall, Timeline
from proflint.flow.timeline.tracked import Profiler
from proflint.model.schedule import COLLECTING, Phase

_MOST_SHOWN = 5


@rule(Timeline)
def nested_profiler(timeline: Timeline, context: Context) -> Iterator[Verdict]:
    by_profiler = {history.profiler: history for history in context.histories}
    for outer in context.histories:
        openings: dict[Event, list[Moment]] = {}
        for moment in outer.others:
            if (
                moment.event.kind == "start"
                and moment.event.profiler in by_profiler
                and not moment.event.is_expected_to_fail
            ):
                openings.setdefault(moment.event, []).append(moment)
        clashes: dict[Event, list[Event]] = {}
        for event, moments in openings.items():
            inner = by_profiler[event.profiler]
            clash = first_sure([moments], partial(_clashes, outer, inner))
            if clash is not None and clash.state.started_by is not None:
                clashes.setdefault(clash.state.started_by, []).append(event)
            elif any(_may_clash(outer, inner, moment) for moment in moments):
                reason = f"`{code_of(event.site)}` may open another profiler while this one records; {TRY_A_RUN}"
                yield CannotTell(event.site, reason, about=outer.profiler, may_crash=True)
                yield CannotTell(
                    event.site, f"it may open while another one records; {TRY_A_RUN}", about=inner.profiler
                )
        yield from (_problem(outer.profiler, opened_by, *events) for opened_by, events in clashes.items())


@rule(History)
def profiler_in_a_callee(history: History, context: Context) -> Iterator[Verdict]:
    timeline = context.timeline
    if history.elsewhere is None:
        yield CannotTell(searches=[call.function for call in timeline.skipped if call.is_profiled])
    if history.elsewhere is None and timeline.other_profilers and history.work_while(Status.RUNNING) & WorkKind.CALL:
        models = (call for call in timeline.skipped if call.is_profiled and _may_run_a_model(call))
        yield look_into([*timeline.unknown_callees, *(call.gap for call in models)])
        other = timeline.other_profilers[0]
        reason = f"`{other.qualified_name}` opens a profiler too, and it is not known whether this one's work calls it"
        yield CannotTell(history.profiler.site, f"{reason}; {TRY_A_RUN}")


def _may_run_a_model(call: SkippedCall) -> bool:
    return call.function.name == "forward" or bool(call.work & (WorkKind.FORWARD | WorkKind.BACKWARD))


def _may_clash(outer: History, inner: History, opening: Moment) -> bool:
    state, opened_by = opening.state, opening.state.started_by
    is_decided = outer.profiler.exact_schedule and inner.profiler.exact_schedule and state.steps.exact is not None
    if state.is_lost or not state.status & Status.RUNNING or opened_by is None or is_decided:
        return False
    return bool(outer.phases(state) & COLLECTING) and not _is_off_by_default(opening.event, opened_by)


def _is_off_by_default(opening: Event, opened_by: Event) -> bool:
    own = set(opening.constraints) - set(opened_by.constraints)
    return any(decide(guard, lambda leaf: getattr(leaf, "usual", None)) is (not holds) for guard, holds in own)


def _has_its_own_switch(opening: Event, opened_by: Event) -> bool:
    """Whether the settings can leave the inner one off. Some rank does pass a guard on the rank."""
    own = set(opening.constraints) - set(opened_by.constraints)
    return any(not varies(guard) and Origin.RANK not in guard.taint for guard, _ in own)


def _clashes(outer: History, inner: History, opening: Moment) -> bool:
    opened_by = opening.state.started_by
    if (
        opening.state.status != Status.RUNNING
        or opened_by is None
        or not go_together(opened_by.constraints, opening.event.constraints)
    ):
        return False
    if _is_off_by_default(opening.event, opened_by):
        return False
    if depends_on(tuple(set(opening.event.constraints) - set(opened_by.constraints)), Origin.UNSEEN):
        return False  # The guard may be asking whether a profiler is running.
    if inner.profiler.is_unscheduled:
        return is_collecting(outer, opening) or _opens_meanwhile(outer, opening)
    if inner.profiler.exact_schedule is None:
        return False
    outer_loops, inner_loops = (
        [occurrence.loops[-1:] for occurrence in history.events("step")] for history in (outer, inner)
    )
    if not outer.profiler.is_unscheduled and set(outer_loops) & set(inner_loops):
        return len(outer_loops) == 1 and outer_loops == inner_loops and _windows_overlap(outer, inner, opening)
    leaves_waiting = not inner.steps.is_below(inner.profiler.exact_schedule.first_warmup)
    return leaves_waiting and bool(inner_loops or inner.steps.high == 0) and is_collecting(outer, opening)


def _opens_meanwhile(outer: History, opening: Moment) -> bool:
    """Whether the outer schedule is stepped into a window while the inner profiler is open."""
    schedule, first = outer.profiler.exact_schedule, opening.state.steps.exact
    closings = [
        other for other in outer.others if other.event.kind == "stop" and other.event.profiler is opening.event.profiler
    ]
    if schedule is None or first is None or len(closings) != 1:
        return False
    steps = closings[0].state.steps
    return steps.low > first and bool(schedule.phases(first, steps.high) & COLLECTING)


def _windows_overlap(outer: History, inner: History, opening: Moment) -> bool:
    """For two schedules that one loop steps side by side."""
    first, second, lead = outer.profiler.exact_schedule, inner.profiler.exact_schedule, opening.state.steps.exact
    if first is None or second is None or lead is None:
        return False
    for step in range(min(inner.steps.high or LONGEST_LOCKSTEP, LONGEST_LOCKSTEP)):
        phases = {first.phase(lead + step), second.phase(step)}
        if phases <= COLLECTING or Phase.DONE in phases:
            return phases <= COLLECTING
    return False


def _problem(outer: Profiler, opened_by: Event, opening: Event, *later: Event) -> Problem:
    inner = opening.profiler
    if {outer.api, inner.api} & {"emit_nvtx", "emit_itt", "legacy"}:
        effect = 'entering it raises RuntimeError: "Profiler is already enabled on this thread"'
    elif outer.api == "lightning" or (inner.api == "lightning" and not outer.is_unscheduled):
        effect = (
            "torch has one recorder for both, so the run ends in a segmentation fault, or in RuntimeError: "
            '"Profiler is already enabled on this thread" (in older torch, "Can\'t disable Kineto profiler")'
        )
    else:
        effect = (
            "torch has one recorder, and the inner profiler takes it over: the outer one's table is empty, "
            "and its export is a segmentation fault "
            "(older torch raises \"Can't disable Kineto profiler when it's not running\")"
        )
    if "lightning" in (outer.api, inner.api):
        help = "keep one of the two: remove `profiler=` from the Trainer, or remove your own profiler"
    else:
        help = 'keep one profiler, and mark the inner part with `with torch.profiler.record_function("name"):`'
    related = [(opened_by.site, "the outer profiler starts here")]
    route = beside(opening.site, opened_by.site)
    if route is not opening.site and route.location != opened_by.site.location:
        related.append((route, "and this leads to the inner one"))
    others = {each.site.location: each.site for each in later if each.site.location != opening.site.location}
    related += [(site, "and so does this one") for site in list(others.values())[:_MOST_SHOWN]]
    subject = "Lightning's profiler" if inner.api == "lightning" else "this profiler"
    is_a_choice = all(_has_its_own_switch(event, opened_by) for event in (opening, *later))
    return Problem(
        rule="nested-profiler",
        raises=True,
        severity="warning" if is_a_choice else "error",
        rests_on_a_choice=is_a_choice,
        site=opening.site,
        message=f"{subject} opens while another one is recording"
        + ", when both are turned on" * is_a_choice
        + (f"; the same in {counted(len(others), 'more place')}" if others else ""),
        effect=effect,
        help=help,
        label="the inner profiler",
        related=related,
        about=[outer, inner, *(each.profiler for each in later)],
    )
