"""Short functions from a timeline to findings, one module for each family of rules."""

from collections.abc import Iterator

from proflint.checks import (
    absence,
    arguments,
    deprecations,
    dropped,
    frameworks,
    lifecycle,
    losses,
    nesting,
    options,
    overwriting,
    pickling,
    results,
    starting,
    stepping,
    threads,
)
from proflint.checks.precedence import drop_false_comfort, note_causes
from proflint.checks.problem import Problem
from proflint.checks.settings import with_settings
from proflint.flow.replay.histories import with_unreached
from proflint.flow.timeline.events import Dropped, Timeline, Use
from proflint.flow.timeline.tracked import Profiler
from proflint.model.signatures import Version


def check_timeline(timeline: Timeline, torch_version: Version | None = None) -> list[Problem]:
    """Consequences too: each names the rules that hide it."""
    problems = with_settings([each for each in _problems(timeline, torch_version) if each is not None], timeline)
    note_causes(problems)
    drop_false_comfort(problems)
    return problems


def _is_up_to_the_caller(problem: Problem, profiler: Profiler) -> bool:
    """A helper may offer a schedule or none, to a caller that knows which one it asked for."""
    return profiler.is_one_of_several and problem.site.caller is not profiler.site.caller


def _problems(timeline: Timeline, torch_version: Version | None) -> Iterator[Problem | None]:
    every = with_unreached(timeline)
    replayed = [each for each in every if each.moments]
    yield from (starting.start_out_of_reach(each) for each in every if not each.moments)
    for history in replayed:
        for problem in (
            *stepping.check(history, timeline),
            *lifecycle.check(history, timeline),
            *results.check(history, timeline),
            *losses.check(history, timeline),
            threads.wrong_thread(history, timeline),
            absence.check(history, timeline),
            frameworks.per_action_profiler(history),
        ):
            if problem is not None and not _is_up_to_the_caller(problem, history.profiler):
                problem.about = [history.profiler]
                if history.profiler.is_one_of_several:
                    problem.severity = "warning"
                    problem.message += ", for one of the two values that `schedule=` can have"
                yield problem
    yield from nesting.check(replayed)
    yield from threads.overlapping_profilers(timeline)
    yield from pickling.check(timeline)
    yield from overwriting.check(replayed, timeline)
    yield from frameworks.check_stages(timeline)
    yield from frameworks.unknown_hooks(timeline)
    for record in timeline.records:
        if isinstance(record, Dropped):
            yield dropped.unentered_context(record)
        elif isinstance(record, Use):
            yield arguments.check(record, torch_version) or options.check(record)
            yield deprecations.check(record, torch_version)
            yield dropped.handler_not_applied(record)
            yield dropped.ignored_argument(record)
