"""The rules. Each module here registers its own, and `judge` puts them all to a timeline."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from msgspec import Struct, field
from msgspec.structs import replace

from proflint.checks.assumptions import weaken
from proflint.checks.evidence import bearing_on, nearby
from proflint.checks.precedence import drop_false_comfort, note_causes
from proflint.checks.problem import Problem
from proflint.checks.registry import RULES, CannotTell, Context
from proflint.checks.settings import with_settings
from proflint.checks.side_effects import may_change_the_program
from proflint.flow.replay.histories import with_unreached
from proflint.flow.replay.history import History
from proflint.flow.timeline.events import Stage, Timeline
from proflint.model.signatures import Version

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


class Judgement(Struct):
    problems: list[Problem] = field(default_factory=list)
    """Consequences too: each names the rules that hide it."""
    open: list[CannotTell] = field(default_factory=list)


def judge(timeline: Timeline, torch_version: Version | None = None) -> Judgement:
    every = with_unreached(timeline)
    context = Context(timeline, [history for history in every if history.moments], torch_version)
    result = Judgement()
    for subject in (*context.histories, timeline, *timeline.records):
        for answer in _answers(subject, context):
            if isinstance(answer, CannotTell):
                if answer.is_about_guards:
                    answer = replace(answer, lacks=frozenset(nearby(set(answer.lacks), timeline)))
                is_implied = answer.about is None and isinstance(subject, (History, Stage))
                result.open.append(replace(answer, about=getattr(subject, "profiler", None)) if is_implied else answer)
            elif not isinstance(subject, History) or _stands(answer, subject):
                result.problems.append(answer)
    result.problems = with_settings(result.problems, timeline)
    for problem in result.problems:
        if problem.repair and may_change_the_program(problem, timeline):
            problem.repair = replace(problem.repair, safe=False)
    note_causes(result.problems)
    drop_false_comfort(result.problems)
    result.open += [] if timeline.observed else bearing_on(result.problems, context)
    return result


def check_timeline(timeline: Timeline, torch_version: Version | None = None) -> list[Problem]:
    return judge(timeline, torch_version).problems


def _answers(subject: object, context: Context) -> Iterator[Problem | CannotTell]:
    for rule in RULES.get(type(subject), ()):
        verdict = rule(subject, context)
        for answer in filter(
            None, [verdict] if verdict is None or isinstance(verdict, (Problem, CannotTell)) else verdict
        ):
            yield replace(answer, asked_by=rule.__name__) if isinstance(answer, CannotTell) else answer


def _stands(problem: Problem, history: History) -> bool:
    """Ties a problem to its profiler. A helper may offer a schedule or none to a caller that knows which it gets."""
    profiler = history.profiler
    problem.about = [profiler]
    weaken(problem, history)
    if profiler.is_one_of_several:
        problem.severity = "warning"
        problem.message += ", for one of the two values that `schedule=` can have"
    return not profiler.is_one_of_several or problem.site.caller is profiler.site.caller
