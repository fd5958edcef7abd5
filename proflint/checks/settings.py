"""What a finding owes to configuration files: it is a warning, and shows the line of each setting that it names."""

from collections.abc import Iterator

from proflint.checks.problem import Problem
from proflint.flow.domain.conditions import Facts, leaves
from proflint.flow.domain.settings import Setting, contradict_settings, settings_among
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import defaults_of
from proflint.flow.timeline.events import Loop, Maybe, Stage, Timeline, Use, events_in, walk


def with_settings(problems: list[Problem], timeline: Timeline) -> list[Problem]:
    settings = sorted(settings_among(_defaults_in(timeline)), key=_place) if problems else []
    kept = []
    for problem in problems:
        named: list[Setting] = [each for each in settings if f"`{each}`" in problem.message + problem.effect]
        if named:
            # Whoever switches the profiler on changes the settings, and may well change these too.
            if any(ways and all(map(contradict_settings, ways)) for ways in _ways_to(problem, timeline)):
                continue
            problem.severity = "warning"
            problem.related += [(each.site, f"`{each}` is set here") for each in named]
        kept.append(problem)
    return kept


def _place(setting: Setting) -> tuple[str, int, str]:
    return setting.site.document.path, setting.site.start, setting


def _defaults_in(timeline: Timeline) -> Iterator[str]:
    for node in walk(timeline.body):
        if isinstance(node, Loop):
            yield from node.defaults
        elif isinstance(node, Maybe):
            yield from (each for leaf in leaves(node.guard) for each in leaf.defaults)
    for record in timeline.records:
        if isinstance(record, Stage):
            yield from record.defaults
        elif isinstance(record, Use):
            yield from defaults_of(*record.arguments.values())


def _ways_to(problem: Problem, timeline: Timeline) -> Iterator[list[Facts]]:
    """For each thing that must happen for the problem to arise, what holds on each way there."""
    events = events_in(timeline.body)
    for kind in ("create", "start", "step"):
        yield [each.facts for each in events if each.kind == kind and each.profiler in problem.about]
    statements = {site.statement for site in problem.site.call_stack()} - {None}
    yield [each.facts for each in timeline.records if isinstance(each, Stage) and each.site is problem.site]
    uses = (each for each in timeline.records if isinstance(each, Use))
    yield [each.facts for each in uses if any(site.statement in statements for site in _innermost(each))]


def _innermost(use: Use) -> list[Site]:
    return [site for site in use.arguments.site.call_stack() if site.statement][:1]
