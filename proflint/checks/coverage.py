"""Describes each profiler in a timeline, with whatever a rule could not tell of it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

from proflint.checks.registry import CannotTell
from proflint.checks.wording import TRY_A_RUN
from proflint.coverage import ProfilerCoverage
from proflint.finding import Location, Related
from proflint.flow.domain.conditions import Doubt, Taint
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import NONE, Value, is_none
from proflint.flow.replay.histories import histories
from proflint.flow.replay.history import History
from proflint.flow.timeline.events import EventKind, Stage, Timeline, Use, profilers_of
from proflint.flow.timeline.tracked import KINDS, Plan, Profiler
from proflint.model.count import ANY, Count


def judged(timeline: Timeline, answers: Iterable[CannotTell]) -> Iterator[ProfilerCoverage]:
    by_profiler: dict[Value | None, list[CannotTell]] = {}
    for answer in (each for each in answers if each.reason):
        by_profiler.setdefault(answer.about, []).append(answer)
    for history in histories(timeline):
        if history.profiler.api != "lightning":
            yield _of_history(history, by_profiler.get(history.profiler, []) + by_profiler.get(None, []))
    for profiler in timeline.too_tangled:
        yield _partly(
            profiler.site,
            KINDS[profiler.api],
            f"too many calls and loops lead to it for proflint to follow; {TRY_A_RUN}",
        )
    stages = (record for record in timeline.records if isinstance(record, Stage))
    for stage in stages:
        # Lightning opens a profiler of torch's for each stage, and a clash with another one is found on that.
        own = (inner for inner in by_profiler if isinstance(inner, Profiler) and inner.site is stage.site)
        clashes = [answer for inner in own for answer in by_profiler[inner] if answer.may_crash]
        yield _of_stage(stage, by_profiler.get(stage.profiler, []) + clashes)


def only_built(timeline: Timeline) -> Iterator[ProfilerCoverage]:
    """What there is to say of its profilers if no timeline judges them."""
    for profiler in profilers_of(timeline):
        if profiler.api != "lightning":
            reason = f"proflint found no code that uses it, so only its arguments are checked; {TRY_A_RUN}"
            yield _partly(profiler.site, KINDS[profiler.api], reason)
    for use in timeline.records:
        if isinstance(use, Use) and use.kind == "PyTorchProfiler":
            reason = f"proflint found no Trainer that runs it, so only its arguments are checked; {TRY_A_RUN}"
            yield _partly(use.arguments.site, KINDS["lightning"], reason)


def not_reached(site: Site, kind: str) -> ProfilerCoverage:
    return _partly(site, kind, f"the analysis found no way to this call, so nothing is checked; {TRY_A_RUN}")


def not_surely_on(site: Site, kind: str, lacks: Taint) -> ProfilerCoverage:
    reason = "it is not known whether this launch turns it on; `proflint run --dry-run` judges it as if it did"
    return ProfilerCoverage(site.location, kind, reasons=_reasons([CannotTell(site, reason, lacks)])[0])


def not_read(site: Site, reason: str) -> ProfilerCoverage:
    return _partly(site, "a profiler in YAML", reason)


def _partly(site: Site, kind: str, reason: str) -> ProfilerCoverage:
    return ProfilerCoverage(site.location, kind, reasons=(Related(site.location, reason),))


def _of_history(history: History, answers: list[CannotTell]) -> ProfilerCoverage:
    profiler = history.profiler

    def places(kind: EventKind) -> tuple[Location, ...]:
        return tuple(occurrence.event.site.location for occurrence in history.events(kind))

    is_uncounted = (history.is_lost_in_use or history.is_in_any_order) and "step" in history.possible
    return ProfilerCoverage(
        profiler.site.location,
        KINDS[profiler.api],
        *_describe(profiler.schedule, ANY if is_uncounted else history.steps),
        places("start"),
        places("step"),
        places("stop"),
        *_reasons(answers),
    )


def _of_stage(stage: Stage, answers: list[CannotTell]) -> ProfilerCoverage:
    built, place = stage.profiler.arguments, (stage.site.location,)
    schedules, drawings, steps = _describe(built.get_or("schedule", None, NONE), stage.batches)
    if "schedule" not in built.keywords and not built.more_keywords:
        schedules = ("Lightning's default",)
    return ProfilerCoverage(
        built.site.location, KINDS["lightning"], schedules, drawings, steps, place, place, place, *_reasons(answers)
    )


def _reasons(answers: list[CannotTell]) -> tuple[tuple[Related, ...], int | None]:
    """Each reason followed by those of the settings that it lacks, and the steps that would settle them all."""
    reasons = []
    for answer in answers:
        doubts = (Related(source.location, source.reason) for source in answer.lacks if isinstance(source, Doubt))
        reasons += [Related(answer.site.location, answer.reason)] if answer.site else []
        reasons += sorted(doubts, key=lambda each: (each.location.path, each.location.line, each.message))
    needed = [answer.sound_with for answer in answers if answer.sound_with]
    return tuple(reasons), max(needed) if needed and len(needed) == len(answers) else None


def _describe(schedule: Value, steps: Count) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    if is_none(schedule):
        return (), (), ()
    count = ("unknown" if steps == ANY else str(steps),)
    if not isinstance(schedule, Plan):
        return ("?",), (), count
    numbers = {name: "?" if name in schedule.unknown else each for name, each in asdict(schedule.least).items()}
    shown = (f"{name}={each}" for name, each in numbers.items() if each or name in ("wait", "warmup"))
    return (", ".join(shown),), (schedule.exact.draw(steps.exact),) if schedule.exact else (), count
