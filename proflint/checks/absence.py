"""The rule about a profiler that is built behind a guard, and used without it."""

from proflint.checks.problem import Problem
from proflint.flow.domain.conditions import Atom, Condition, IndexTest, Origin, leaves, taint_of, varies
from proflint.flow.domain.values import Unknown
from proflint.flow.replay.history import History
from proflint.flow.timeline.events import Absence, Timeline
from proflint.syntax import ir


def _is_a_choice(guard: Condition) -> bool:
    """A rank or a setting, which the user can have either way. What unseen code returns may always be true."""
    return not varies(guard) and all(
        isinstance(leaf, Atom)
        and isinstance(leaf.subject, Unknown)
        and (Origin.RANK in leaf.taint or leaf.taint <= {Origin.COMPARISON, Origin.MEMBERSHIP, Origin.ENVIRONMENT})
        for leaf in leaves(guard)
    )


def _is_unguarded(use: Absence, history: History) -> bool:
    """Any guard of its own may be the same one under another spelling."""
    own = set(use.facts) - set(history.creation.event.facts)
    return all(isinstance(leaf, IndexTest) and not leaf.defaults for guard, _ in own for leaf in leaves(guard))


def check(history: History, timeline: Timeline) -> Problem | None:
    uses = (each for each in timeline.records if isinstance(each, Absence) and each.profiler is history.profiler)
    use = next((each for each in uses if _is_a_choice(each.guard) and _is_unguarded(each, history)), None)
    if use is None:
        return None
    is_by_rank = Origin.RANK in taint_of(use.guard)
    built = history.profiler.site
    guards = (
        site.narrowed(each.test.start, each.test.end)
        for site in built.call_stack()
        for each in ir.enclosing(site.statement)
        if isinstance(each, ir.If)
    )
    guard = next(guards, None)
    error = "an exception, since the name holds None" if use.is_none else "an exception, since the name is not assigned"
    return Problem(
        rule="absent-profiler",
        severity="error" if is_by_rank and timeline.is_distributed else "warning",
        site=use.site,
        message=f"the profiler is built only {'on some ranks' if is_by_rank else 'behind a guard'}, and used "
        "without that guard",
        effect=f"on the other ranks this raises {error}; those that profile then hang or lose their connection"
        if is_by_rank
        else f"with profiling off this raises {error}",
        help="put each use behind `if prof is not None:`"
        + ("" if use.is_none else ", and assign None to the name before the guard"),
        label="may be None" if use.is_none else "may be unassigned",
        related=[(built, "built here"), *([(guard, "only behind this")] if guard else [])],
    )
