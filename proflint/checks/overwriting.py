"""The rule about several traces that share one path."""

import re
from collections.abc import Hashable, Iterator

from proflint.checks.problem import Problem, beside
from proflint.checks.results import may_run_several_cycles
from proflint.checks.wording import counted
from proflint.flow.domain.conditions import Facts, Origin, depends_on, go_together, varies
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Const, Unknown, Value, identity, taint, text
from proflint.flow.replay.history import History, Moment
from proflint.flow.timeline.events import Event, Timeline


def check(histories: list[History], timeline: Timeline) -> Iterator[Problem]:
    if timeline.changes_folder:
        return
    writers: dict[Hashable, list[Event]] = {}
    for history in histories:
        problems = [*_by_cycles(history, timeline), *_by_iterations(history, timeline), *_by_ranks(history, timeline)]
        for event, path in dict.fromkeys((event, path) for event, path, _ in _saves(history, timeline)):
            earlier = writers.setdefault(identity(path), [])
            rival = next((each for each in earlier[-8:] if _both_happen(each, event)), None)
            if rival is not None:
                site = beside(event.site, rival.site) if event.site.location == rival.site.location else event.site
                problem = _problem(event, "two traces are", "only the second is left", "give each its own file name")
                problem.site, problem.related = site, [(beside(rival.site, event.site), "first written here")]
                problems.append(problem)
            earlier.append(event)
        yield from problems[:1]


def _both_happen(first: Event, second: Event) -> bool:
    is_other_recording = first.profiler is not second.profiler
    is_guarded = any(varies(condition) for condition, _ in first.facts + second.facts)
    return is_other_recording and not is_guarded and go_together(first.facts, second.facts)


def _path(event: Event, timeline: Timeline) -> Value | None:
    path = event.path and event.path.as_text()
    if event.kind != "export" or not isinstance(path, Const | Unknown) or (text(path) or "").startswith("/dev/"):
        return None
    return None if identity(path) in timeline.paths_used_elsewhere else path


def _saves(history: History, timeline: Timeline) -> Iterator[tuple[Event, Value, Moment]]:
    """Each export with a path, and the moment that sets it off: its own or, in a handler, the profiler's stop."""
    for moment in history.at("export"):
        if path := _path(moment.event, timeline):
            yield moment.event, path, moment
    for run in history.handler_runs[-1:]:
        for event in run.events:
            path = _path(event, timeline)
            if path and run.each_call not in taint(path) and not depends_on(event.facts, run.each_call):
                yield from ((event, path, moment) for moment in history.at("stop"))


def _problem(event: Event, subject: str, effect: str, help: str, related: tuple[tuple[Site, str], ...] = ()) -> Problem:
    name = text(event.path)
    if name and re.search(r"\{[\w.]+\}", name):
        help = "the braces in the name are plain text: put an `f` before the string"
    return Problem(
        rule="trace-overwritten",
        severity="warning",
        site=event.site,
        message=f"{subject} written to {f'the same file, {name!r}' if name else 'the same file'}",
        effect=effect,
        help=help,
        label="one fixed path",
        related=list(related),
        about=[event.profiler],
    )


def _by_cycles(history: History, timeline: Timeline) -> Iterator[Problem]:
    plan = history.profiler.plan
    if plan is None or not may_run_several_cycles(history, plan.least.window(1).start):
        return
    stepping = {loop.index for each in history.events("step") for loop in history.own_loops(each)}
    for run in history.handler_runs[:1]:
        # A handler may read the program's own counters, which have moved on by the next cycle.
        changing = stepping | {run.each_call}
        for event in run.events:
            path = _path(event, timeline)
            if path and not changing & taint(path) and not any(depends_on(event.facts, each) for each in changing):
                steps = history.steps.exact
                traces = counted(plan.exact.traces(steps), "trace") if plan.exact and steps else "the traces"
                repeats = f"repeats {counted(plan.least.repeat, 'time') if plan.least.repeat else 'for ever'}"
                yield _problem(
                    event,
                    "every cycle's trace is",
                    f"of {traces}, only the last is left, and it may be cut short or empty",
                    'put the step in the name, as in f"trace_{prof.step_num}.json", or use repeat=1',
                    ((plan.arguments.site, repeats),),
                )


def _by_iterations(history: History, timeline: Timeline) -> Iterator[Problem]:
    for event, path, moment in _saves(history, timeline):
        loop = moment.repeats
        is_again = moment.event in moment.state.delivered_by and not moment.is_guarded
        if loop is not None and loop.index not in taint(path) and is_again:
            traces = counted(loop.sure_count, "trace") if loop.sure_count else "the traces"
            yield _problem(
                event,
                "every iteration's trace is",
                f"of {traces}, only the last is left",
                "put the loop's variable in the file name",
                ((loop.site, "for each iteration of this"),),
            )


def _may_pick_a_rank(facts: Facts) -> bool:
    return any(depends_on(facts, origin) for origin in (Origin.RANK, Origin.UNSEEN, Origin.FILES))


def _by_ranks(history: History, timeline: Timeline) -> Iterator[Problem]:
    if not timeline.is_distributed or any(
        _may_pick_a_rank(each.event.facts) for each in history.events("create", "start")
    ):
        return
    for event, path, _ in _saves(history, timeline):
        if isinstance(path, Const) and not _may_pick_a_rank(event.facts):
            yield _problem(
                event,
                "every rank's trace is",
                "the processes overwrite each other, and which rank's trace is left is a matter of chance",
                'put the rank in the name, as in f"trace_{dist.get_rank()}.json", or export on rank 0 only',
            )
