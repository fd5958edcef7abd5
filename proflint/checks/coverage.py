"""Says of each profiler in a timeline what the rules could see of it."""

from collections.abc import Iterator
from dataclasses import asdict

from proflint.checks.wording import counted, listed
from proflint.coverage import ProfilerCoverage
from proflint.finding import Location, Related
from proflint.flow.domain.conditions import Doubt, Taint
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import NONE, Value, is_none, taint
from proflint.flow.replay.histories import histories
from proflint.flow.replay.history import History
from proflint.flow.timeline.events import (
    Event,
    EventKind,
    Loop,
    Stage,
    Timeline,
    Use,
    profilers_of,
    walk,
    walk_with_effects,
)
from proflint.flow.timeline.tracked import KINDS, Plan
from proflint.model.count import ANY, Count
from proflint.syntax import ir

_RUN = "`proflint run`"


def judged(timeline: Timeline) -> Iterator[ProfilerCoverage]:
    for history in histories(timeline):
        if history.profiler.api != "lightning":
            yield _of_history(history, timeline)
    for profiler in timeline.too_tangled:
        yield _partly(profiler.site, KINDS[profiler.api], f"the limit on effort was reached; {_RUN} has no such limit")
    yield from (_of_stage(each, timeline) for each in timeline.records if isinstance(each, Stage))


def only_built(timeline: Timeline) -> Iterator[ProfilerCoverage]:
    """What there is to say of its profilers if no timeline judges them."""
    for profiler in profilers_of(timeline):
        if profiler.api != "lightning":
            reason = f"no run of the code in sight shows it in use, so only its arguments are checked; try {_RUN}"
            yield _partly(profiler.site, KINDS[profiler.api], reason)
    for use in timeline.records:
        if isinstance(use, Use) and use.kind == "PyTorchProfiler":
            reason = f"no `fit`, `test` or `predict` in sight uses it, so only its arguments are checked; try {_RUN}"
            yield _partly(use.arguments.site, KINDS["lightning"], reason)


def not_reached(site: Site, kind: str) -> ProfilerCoverage:
    return _partly(site, kind, f"the analysis found no way to this call, so nothing is checked; try {_RUN}")


def not_read(site: Site, reason: str) -> ProfilerCoverage:
    return _partly(site, "a profiler in YAML", reason)


def _partly(site: Site, kind: str, reason: str) -> ProfilerCoverage:
    return ProfilerCoverage(site.location, kind, reasons=(Related(site.location, reason),))


def _of_history(history: History, timeline: Timeline) -> ProfilerCoverage:
    profiler = history.profiler

    def places(kind: EventKind) -> tuple[Location, ...]:
        return tuple(each.event.site.location for each in history.events(kind))

    reasons = list(_lost_sight(history, timeline))
    steps = ANY if reasons and "step" in history.possible else history.steps
    if profiler.plan and not reasons and not _is_decided(steps, profiler.plan):
        reasons += _unknown_length(history, profiler.plan)
    reasons += _unknown_schedule(profiler.schedule, profiler.arguments.site_of("schedule"))
    return ProfilerCoverage(
        profiler.site.location,
        KINDS[profiler.api],
        *_describe(profiler.schedule, steps),
        places("start"),
        places("step"),
        places("stop"),
        tuple(reasons),
    )


def _of_stage(stage: Stage, timeline: Timeline) -> ProfilerCoverage:
    built, plan, place = stage.profiler.arguments, stage.profiler.plan, (stage.site.location,)
    schedule = built.get_or("schedule", None, NONE)
    reasons = list(_unknown_schedule(schedule, built.site_of("schedule")))
    if plan and not _is_decided(stage.batches, plan):
        needed = counted(plan.least.steps_to_fill(1), "batch", "batches")
        reason = (
            f"the length of `{stage.name}` is not known, and it needs at least {needed}; {_RUN} sees the real length"
        )
        reasons.append(Related(stage.site.location, reason))
        loops = (each for each in walk(timeline.body) if isinstance(each, Loop) and each.site is stage.site)
        reasons += _doubts(frozenset().union(*(each.gaps for each in loops)))
    schedules, drawings, steps = _describe(schedule, stage.batches)
    if "schedule" not in built.keywords and not built.more_keywords:
        schedules = ("Lightning's default",)
    return ProfilerCoverage(
        built.site.location, KINDS["lightning"], schedules, drawings, steps, place, place, place, tuple(reasons)
    )


def _describe(schedule: Value, steps: Count) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    if is_none(schedule):
        return (), (), ()
    count = ("unknown" if steps == ANY else str(steps),)
    if not isinstance(schedule, Plan):
        return ("?",), (), count
    numbers = {name: "?" if name in schedule.unknown else each for name, each in asdict(schedule.least).items()}
    shown = (f"{name}={each}" for name, each in numbers.items() if each or name in ("wait", "warmup"))
    return (", ".join(shown),), (schedule.exact.draw(steps.exact),) if schedule.exact else (), count


def _is_decided(steps: Count, plan: Plan) -> bool:
    """Whether the steps are surely enough, or surely too few."""
    return steps.low >= plan.least.steps_needed or steps.is_below(plan.least.steps_needed) or steps.exact is not None


def _doubts(sources: Taint) -> list[Related]:
    found = (Related(each.location, each.reason) for each in sources if isinstance(each, Doubt))
    return sorted(found, key=lambda each: (each.location.path, each.location.line, each.message))


def _unknown_schedule(schedule: Value, site: Site) -> Iterator[Related]:
    if isinstance(schedule, Plan):
        arguments = schedule.arguments
        if names := [name for name in asdict(schedule.least) if name in schedule.unknown]:
            place = arguments.site_of(names[0]).location
            subject = f"{listed(f'`{name}`' for name in names)} {'is' if len(names) == 1 else 'are'}"
            yield Related(
                place, f"the schedule's {subject} not known; `proflint schedule` draws it from the real numbers"
            )
            yield from _doubts(arguments.gaps | taint(*arguments.values()))
    elif not is_none(schedule):
        yield Related(site.location, f"it is not known whether it has a schedule, or which; {_RUN} sees the real one")
        yield from _doubts(taint(schedule))


def _unknown_length(history: History, plan: Plan) -> Iterator[Related]:
    steps = history.events("step")
    loops = [loop for each in steps for loop in history.own_loops(each)]
    loop = next((each for each in reversed(loops) if each.sure_count is None), None)
    needed = counted(plan.least.steps_needed, "step")
    if loop is None:
        site = (history.events("renumber") or steps or [history.creation])[0].event.site
        subject = "it is not known how often this runs"
    else:
        site, statement = loop.site, loop.site.statement
        subject = "the loop's length is not known"
        if isinstance(statement, ir.For) and loop.role in ("plain", "loader"):
            source = " ".join(site.narrowed(statement.iterable.start, statement.iterable.end).text.split())
            subject = f"the loop's length comes from `{source}`"
    yield Related(site.location, f"{subject}, and the schedule needs at least {needed}; {_RUN} sees the real number")
    yield from _doubts(frozenset().union(*(each.gaps for each in loops)))


def _lost_sight(history: History, timeline: Timeline) -> Iterator[Related]:
    if history.elsewhere is not None:
        yield _lost(history.elsewhere, "code whose order is not known reaches it through a shared name")
    elif history.is_lost_in_use:
        escape = history.at("escape")[0].event if history.at("escape") else history.events("escape")[0].event
        yield _lost(escape, "another thread gets hold of it" if escape.thread else "unseen code gets hold of it")
    for loop in walk_with_effects(timeline.body):
        if isinstance(loop, Loop) and loop.role == "any-order" and history.profiler in loop.profilers:
            reason = f"the order in which these methods are called is not known; {_RUN} sees the real order"
            yield Related(loop.site.location, reason)


def _lost(escape: Event, how: str) -> Related:
    verbs = [each for each in ("start", "step", "stop") if each in escape.possible]
    return Related(
        escape.site.location, f"{how}, and may {listed(verbs) if verbs else 'use'} it; {_RUN} sees what really happens"
    )
