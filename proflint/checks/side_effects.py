"""Tells whether a fix could reach beyond the profile, since the program itself acts on what the profiler does."""

from proflint.checks.problem import Problem
from proflint.flow.domain.values import External, Function, Partial, alternatives, is_none, prefix_of, text
from proflint.flow.timeline.events import Event, HandlerRun, Timeline, Use
from proflint.flow.timeline.tracked import Profiler, Results, TensorBoardHandler


def may_change_the_program(problem: Problem, timeline: Timeline) -> bool:
    """Whether the problem's repair may make the program's own code do something else."""
    rows = (record.subject for record in timeline.records if isinstance(record, Use) and record.kind == "row")
    taken_apart = {row.profiler for row in rows if isinstance(row, Results)}
    edited = problem.about or [profiler for profiler in taken_apart if _is_built_at(profiler, problem)]
    if not problem.raises and not taken_apart.isdisjoint(edited):
        return True
    moves_the_window = problem.repair is not None and problem.repair.moves_the_window
    return moves_the_window and any(
        profiler.is_position_read or _handler_acts(profiler, timeline) for profiler in problem.about
    )


def _is_built_at(profiler: Profiler, problem: Problem) -> bool:
    repair, site = problem.repair, profiler.site
    edits = repair.edits if repair and repair.document is site.document else ()
    return any(site.start <= start <= site.end for start, _, _ in edits)


def _depends_on_its_moment(run: HandlerRun) -> bool:
    may_lack_a_folder = any(_raises_without_its_folder(event) and "/" in prefix_of(event.path) for event in run.events)
    return run.has_side_effects or run.reads_progress or run.may_end_the_program or may_lack_a_folder


def _raises_without_its_folder(export: Event) -> bool:
    """A plain Chrome trace is then only left unwritten."""
    return export.path is not None and (export.kind == "read" or (text(export.path) or "").endswith(".gz"))


def _handler_acts(profiler: Profiler, timeline: Timeline) -> bool:
    """Whether `on_trace_ready` may do more than to save and to print. It would then do that sooner, or more often."""
    runs = [record for record in timeline.records if isinstance(record, HandlerRun) and record.profiler is profiler]
    return any(map(_depends_on_its_moment, runs)) or not all(
        is_none(handler)
        or isinstance(handler, TensorBoardHandler)
        or (bool(runs) and isinstance(handler, (Function, Partial, External)))
        for handler in alternatives(profiler.handler)
    )
