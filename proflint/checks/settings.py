"""What a finding owes to configuration files: it shows the line of each setting that it names.

It is then a warning, unless a launch has made those settings certain.
"""

from collections.abc import Iterable, Iterator

from proflint.checks.problem import Problem
from proflint.flow.domain.conditions import Constraints, leaves
from proflint.flow.domain.settings import Given, Setting, contradict_settings, settings_among
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import defaults_of
from proflint.flow.timeline.events import Loop, Maybe, Stage, Timeline, Use, all_events, events_in, walk


def with_settings(problems: list[Problem], timeline: Timeline) -> list[Problem]:
    kept, settings = [], settings_in(timeline) if problems else ()
    for problem in problems:
        if timeline.flips and _needs_another_edit(problem, timeline):
            continue
        if named := named_in(problem, settings):
            # Whoever switches the profiler on changes the settings, and may well change these too.
            if any(ways and all(map(contradict_settings, ways)) for ways in _ways_to(problem, timeline)):
                continue
            if not all(isinstance(setting, Given) and not setting.is_default for setting in named):
                problem.severity = "warning"
            problem.related += [(each.site, f"`{each}` is set here") for each in named]
        kept.append(problem)
    return kept


def _needs_another_edit(problem: Problem, timeline: Timeline) -> bool:
    """Whether its line is reached only if a constant is changed that the profiler does not need in order to run."""
    events = [event for event in all_events(timeline.body, timeline.records) if event.profiler in problem.about]
    needed = {constraint for event in events if event.kind in ("create", "start") for constraint in event.constraints}
    ways = [event.constraints for event in events if event.site.location == problem.site.location]
    return bool(ways) and not any(timeline.flips.isdisjoint(set(constraints) - needed) for constraints in ways)


def settings_in(timeline: Timeline) -> frozenset[Setting]:
    """Those that its lengths, guards and arguments come from."""
    return settings_among(_defaults_in(timeline))


def named_in(problem: Problem, settings: Iterable[Setting]) -> list[Setting]:
    wording = problem.message + problem.effect
    return sorted((setting for setting in settings if f"`{setting}`" in wording), key=_place)


def _place(setting: Setting) -> tuple[str, int, str]:
    return setting.site.document.path, setting.site.start, setting


def _defaults_in(timeline: Timeline) -> Iterator[str]:
    for node in walk(timeline.body):
        if isinstance(node, Loop):
            yield from node.defaults
        elif isinstance(node, Maybe):
            yield from (default for leaf in leaves(node.guard) for default in leaf.defaults)
    for record in timeline.records:
        if isinstance(record, Stage):
            yield from record.defaults
        elif isinstance(record, Use):
            yield from defaults_of(*record.arguments.values())


def _ways_to(problem: Problem, timeline: Timeline) -> Iterator[list[Constraints]]:
    """For each thing that must happen for the problem to arise, what holds on each way there."""
    events = events_in(timeline.body)
    for kind in ("create", "start", "step"):
        yield [event.constraints for event in events if event.kind == kind and event.profiler in problem.about]
    statements = {site.statement for site in problem.site.call_stack()} - {None}
    yield [
        record.constraints for record in timeline.records if isinstance(record, Stage) and record.site is problem.site
    ]
    uses = (record for record in timeline.records if isinstance(record, Use))
    yield [use.constraints for use in uses if any(site.statement in statements for site in _innermost(use))]


def _innermost(use: Use) -> list[Site]:
    return [site for site in use.arguments.site.call_stack() if site.statement][:1]
