"""The rule about a profiler that is built behind a guard, and used without it."""

from collections.abc import Iterator

from proflint.checks.problem import Problem, names_in
from proflint.checks.ranks import on_each_rank
from proflint.checks.registry import CannotTell, Context, Verdict, look_into, rule
from proflint.checks.wording import TRY_A_RUN, code_of
from proflint.flow.domain.conditions import (
    SETTINGS,
    Atom,
    Condition,
    Constraint,
    IndexTest,
    Origin,
    Source,
    depends_on,
    gaps_in,
    leaves,
    only_gaps,
    taint_of,
    varies,
)
from proflint.flow.domain.hints import words
from proflint.flow.domain.values import Const, Unknown, is_settings
from proflint.flow.replay.history import History
from proflint.flow.timeline.events import Absence, Timeline
from proflint.syntax import ir

_RAISED = words("AttributeError NameError UnboundLocalError TypeError Exception BaseException")


def _is_a_choice(guard: Condition) -> bool:
    """A rank, a setting or a parameter can be either way. What unseen code returns may always be true."""
    return not varies(guard) and all(
        isinstance(leaf, Atom)
        and isinstance(leaf.key, Unknown)
        and (
            Origin.RANK in leaf.taint
            or leaf.taint - {Origin.CALLER} <= SETTINGS
            or leaf.taint - {Origin.UNSEEN} == {Origin.CALLER}
        )
        for leaf in leaves(guard)
    )


def _may_be_off(guard: Condition, timeline: Timeline) -> bool:
    """Whether some rank surely fails the guard, or settings can turn it off there."""
    if not _is_a_choice(guard) or Origin.RANK not in guard.taint:
        return _is_a_choice(guard)
    return any(
        rest is False or (rest is not True and all(map(_is_up_to_the_user, leaves(rest))))
        for rest in on_each_rank(guard, timeline)
    )


def _is_up_to_the_user(leaf: Condition) -> bool:
    """Whether it is a switch, or asks for the rank in a list among the settings."""
    if not isinstance(leaf, Atom) or not isinstance(leaf.key, Unknown):
        return False
    symbol, operands = leaf.key.recipe or ("", ())
    return is_settings(operands[1]) if symbol == "in" and Origin.RANK in leaf.taint else _is_a_switch(leaf.key)


def _is_unguarded(use: Absence, history: History) -> bool:
    """Any guard of its own may be the same one under another spelling, unless it is another switch that is off."""
    own = [
        constraint
        for constraint in set(use.constraints) - set(history.creation.event.constraints)
        if not _is_another_switch_off(constraint, use)
    ]
    return all(isinstance(leaf, IndexTest) and not leaf.defaults for guard, _ in own for leaf in leaves(guard))


def _may_be_unguarded(use: Absence, history: History) -> bool:
    """Whether none of its own guards can stand for the profiler's. One that is blind to the rank cannot pick a rank."""
    own = tuple(set(use.constraints) - set(history.creation.event.constraints))
    are_by_index = all(isinstance(leaf, IndexTest) for guard, _ in own for leaf in leaves(guard))
    may_see_the_rank = depends_on(own, Origin.RANK) or depends_on(own, Origin.UNSEEN)
    return _is_unguarded(use, history) or are_by_index or (Origin.RANK in use.guard.taint and not may_see_the_rank)


def _is_another_switch_off(constraint: Constraint, use: Absence) -> bool:
    guard, holds = constraint
    if holds or not isinstance(guard, Atom) or not isinstance(guard.key, Unknown):
        return False
    return _is_a_choice(guard) and Origin.RANK not in taint_of(guard) | taint_of(use.guard) and _is_a_switch(guard.key)


def _is_a_switch(tested: Unknown) -> bool:
    """Whether it is a setting itself, or one that is compared with True."""
    operands = tested.recipe[1] if tested.recipe and not tested.is_settings else (tested,)
    return all(is_settings(operand) or (isinstance(operand, Const) and operand.value is True) for operand in operands)


def _is_forgiven(statement: ir.Stmt) -> bool:
    """Whether it catches what the use raises."""
    if isinstance(statement, ir.With):
        return bool(statement.suppressed & _RAISED)
    return isinstance(statement, ir.Try) and bool(statement.caught & _RAISED)


def _may_be_provided_for(use: Absence) -> bool:
    """By an `except`, or by a loop that takes its length from what the guard tests, and so may be empty."""
    around = list(ir.enclosing(*(call.statement for call in use.site.call_stack())))
    building = [call.statement for call in use.profiler.site.call_stack() if call.statement]
    choices = [*ir.enclosing(*building), *ir.within(*(each for each in building if isinstance(each, ir.Assign)))]
    tested = names_in(*(choice.test for choice in choices if isinstance(choice, ir.If | ir.Conditional)))
    iterated = (each.iterable for each in around if isinstance(each, ir.For))
    counted = names_in(*(each for each in iterated if isinstance(each, ir.Call) and each.name == "range"))
    return any(map(_is_forgiven, around)) or bool(tested & counted)


def _help(use: Absence) -> str:
    site, statement = use.site, use.site.statement
    items = statement.items if isinstance(statement, ir.With) else []
    if any((item.manager.start, item.manager.end) == (site.start, site.end) for item in items):
        return "where there is no profiler, enter `contextlib.nullcontext()` in its place"
    written = (node for node in ir.within(*filter(None, [statement])) if isinstance(node, ir.Name | ir.Attribute))
    name = next((ir.dotted(each) for each in written if each.end == site.end), "")
    name = (name.rpartition(".")[0] if use.is_none else name) or "prof"
    first = "" if use.is_none else "assign None to it before the guard, and "
    return f"{first}put each use behind `if {name} is not None:`"


@rule(History)
def absent_profiler(history: History, context: Context) -> Verdict:
    timeline = context.timeline
    uses = (
        record for record in timeline.records if isinstance(record, Absence) and record.profiler is history.profiler
    )
    exposed = (each for each in uses if _may_be_off(each.guard, timeline) and _is_unguarded(each, history))
    use = next((each for each in exposed if not _may_be_provided_for(each)), None)
    if use is None:
        return _maybe_absent(history, timeline) or look_into(_gaps_in_switches(history, timeline))
    return _absent(use, history, timeline)


def _gaps_in_switches(history: History, timeline: Timeline) -> Iterator[Source]:
    """What would tell whether the guards of a use that happens with all of them off are switches."""
    for use in timeline.records:
        if isinstance(use, Absence) and use.profiler is history.profiler:
            own = tuple(set(use.constraints) - set(history.creation.event.constraints))
            yield from () if any(holds for _, holds in own) else gaps_in((*own, (use.guard, True))) - {Origin.CALLER}


def _maybe_absent(history: History, timeline: Timeline) -> CannotTell | None:
    uses = (
        record for record in timeline.records if isinstance(record, Absence) and record.profiler is history.profiler
    )
    use = next((each for each in uses if _may_be_unguarded(each, history) and not varies(each.guard)), None)
    if use is None or _may_be_provided_for(use):
        return None
    if timeline.ranks and all(rest is True for rest in on_each_rank(use.guard, timeline)):
        return None
    reason = (
        f"it is built behind a guard, and it is not known whether `{code_of(use.site)}` runs without it; {TRY_A_RUN}"
    )
    return CannotTell(use.site, reason, only_gaps(taint_of(use.guard)))


def _absent(use: Absence, history: History, timeline: Timeline) -> Problem:
    is_by_rank = Origin.RANK in taint_of(use.guard) and False in on_each_rank(use.guard, timeline)
    built = history.profiler.site
    guards = (
        site.narrowed(outer.test.start, outer.test.end)
        for site in built.call_stack()
        for outer in ir.enclosing(site.statement)
        if isinstance(outer, ir.If)
    )
    guard = next(guards, None)
    error = "an exception, since the name holds None" if use.is_none else "an exception, since the name is not assigned"
    return Problem(
        rule="absent-profiler",
        raises=True,
        severity="error" if is_by_rank and timeline.is_distributed else "warning",
        site=use.site,
        message=f"the profiler is built only {'on some ranks' if is_by_rank else 'behind a guard'}, and used "
        "without that guard",
        effect=f"on the other ranks this raises {error}; those that profile then hang or lose their connection"
        if is_by_rank
        else f"with profiling off this raises {error}",
        help=_help(use),
        rests_on_a_choice=not is_by_rank,
        label="may be None" if use.is_none else "may be unassigned",
        related=[(built, "built here"), *([(guard, "only behind this")] if guard else [])],
    )
