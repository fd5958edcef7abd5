"""What the rules about steps lack: the numbers of a schedule, the length of a loop, or the loop itself."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cache

from proflint.checks.evidence import Order, nearby
from proflint.checks.registry import LOOK_AT_CALLERS, CannotTell, Verdict, look_into
from proflint.checks.wording import TRY_A_RUN, code_of, counted, listed
from proflint.flow.domain.conditions import Doubt, Gap, Taint
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Function, Partial, Value, is_none, taint
from proflint.flow.domain.work import WorkKind, only_accumulates
from proflint.flow.replay.history import History, may_be_over_epochs, work_outside_loops
from proflint.flow.timeline.events import Loop, Timeline, events_in, walk, walk_with_effects
from proflint.flow.timeline.tracked import Plan
from proflint.model.count import Count
from proflint.syntax import ir


def is_decided(steps: Count, plan: Plan) -> bool:
    """Whether the steps are surely enough, or surely too few."""
    return steps.low >= plan.least.steps_needed or steps.is_below(plan.least.steps_needed) or steps.exact is not None


def unknown_schedule(schedule: Value, site: Site) -> CannotTell | None:
    if is_none(schedule):
        return None
    if isinstance(schedule, (Function, Partial)):
        return CannotTell(site, f"its schedule is a function of your own, which proflint does not run; {TRY_A_RUN}")
    if not isinstance(schedule, Plan):
        subject = f"`{code_of(site)}` is" if site.text.startswith("schedule") else "the arguments here hold"
        return CannotTell(site, f"it is not known what schedule {subject}, if any; {TRY_A_RUN}", _doubts(schedule))
    arguments, names = schedule.arguments, [name for name in asdict(schedule.least) if name in schedule.unknown]
    if not names:
        return None
    sources = [code_of(arguments.site_of(name)) if name in arguments.written else name for name in names]
    reason = (
        f"the schedule's {listed(f'`{source}`' for source in sources)} {'is' if len(names) == 1 else 'are'} not known"
    )
    remedy = "`proflint schedule` draws it from the real numbers"
    lacks = arguments.gaps | taint(*arguments.values())
    return CannotTell(
        arguments.site_of(names[0]),
        f"{reason}; {remedy}",
        frozenset(source for source in lacks if isinstance(source, Doubt)),
    )


def _doubts(value: Value) -> Taint:
    return frozenset(source for source in taint(value) if isinstance(source, Doubt))


def unknown_count(history: History, plan: Plan, timeline: Timeline) -> Iterator[Verdict]:
    """What could still show that a profiler gets too few steps."""
    if history.is_lost_in_use and any("step" in occurrence.event.possible for occurrence in history.events("escape")):
        return  # Unseen code may step it, so no length or guard can tell more.
    yield LOOK_AT_CALLERS if timeline.has_defaults else None
    # Against a schedule of which no number is known, no count is too low.
    if plan.least.steps_needed > 1 and history.elsewhere is None:
        order = Order(timeline, [history])
        yield look_into([*order.lengths(), *nearby(set(order.guards()), timeline)])
    if not history.is_lost_in_use and not is_decided(history.steps, plan) and not history.is_in_any_order:
        yield _unknown_length(history, plan)


def _unknown_length(history: History, plan: Plan) -> CannotTell:
    steps = history.events("step")
    loops = [loop for each in steps for loop in history.own_loops(each)]
    loop = next((each for each in reversed(loops) if each.sure_count is None), None)
    if loop is None:
        site = (history.events("renumber") or steps or [history.creation])[0].event.site
        subject = "it is not known how often this runs"
    else:
        site, statement = loop.site, loop.site.statement
        subject = "the loop's length is not known"
        if isinstance(statement, ir.For) and loop.role in ("plain", "loader"):
            source = code_of(site.narrowed(statement.iterable.start, statement.iterable.end))
            subject = f"the loop's length comes from `{source}`"
    needed = plan.least.steps_needed
    reason = (
        f"{subject}, and the schedule needs at least {counted(needed, 'step')}; `proflint run` sees the real number"
    )
    doubts = frozenset(source for each in loops for source in each.gaps if isinstance(source, Doubt))
    return CannotTell(site, reason, doubts, sound_with=needed if plan.exact else None)


def hidden_loops(history: History, timeline: Timeline) -> Iterator[Verdict]:
    """The loop over batches may be in a function that was skipped, or in a caller."""
    is_stepped_in_a_loop = any(
        loop.role != "any-order" for occurrence in history.events("step") for loop in occurrence.all_loops
    )
    escapes = [*(occurrence.event for occurrence in history.events("escape")), *filter(None, [history.elsewhere])]
    lacks_a_loop = not is_stepped_in_a_loop and not any("step" in each.possible for each in escapes)
    yield LOOK_AT_CALLERS if lacks_a_loop else None
    yield None if history.elsewhere else look_into(_skipped_loops(timeline, lacks_a_loop))


def _skipped_loops(timeline: Timeline, lacks_a_loop: bool) -> Iterator[Gap]:
    calls = [call for call in timeline.skipped if call.has_profiler and call.has_loop]
    loops = {node.index: node for node in walk(timeline.body if calls else ()) if isinstance(node, Loop)}
    steps_itself = cache(_steps_itself)
    for call in calls:
        enclosing = [loops[index] for index in call.loops if index in loops]
        if all(map(may_be_over_epochs, enclosing)) and not any(map(_draws_from_data, enclosing[1:])):
            may_be_it = trains = bool(call.work & WorkKind.BACKWARD)
            if stepping := list(filter(steps_itself, enclosing)):
                # An iteration with a backward pass of its own is a batch, whatever its helpers loop over.
                is_a_batch = work_outside_loops(stepping[-1].body) & WorkKind.BACKWARD
                may_be_it = (trains or call.sees_a_loader or not is_a_batch) and not only_accumulates(call.work)
            if may_be_it or (lacks_a_loop and (call.sees_a_loader or not call.loops)):
                yield call.gap


def _draws_from_data(loop: Loop) -> bool:
    """Whether it goes over something of unknown length other than a `range`. Within another loop, that is batches."""
    header = loop.site.statement
    if not isinstance(header, ir.For) or loop.count is None or loop.count.high is not None:
        return False
    return not any(isinstance(node, ir.Call) and node.name.endswith("range") for node in ir.within(header.iterable))


def _steps_itself(loop: Loop) -> bool:
    """Whether the profiler is stepped in this loop itself, and not in a batch loop inside it."""
    loops = (node for node in walk_with_effects(loop.body) if type(node) is Loop)
    inner = [each for each in loops if each.role in ("loader", "batch") or _draws_from_data(each)]
    in_batches = set(events_in(inner))
    return any(event.kind == "step" and event not in in_batches for event in events_in(loop.body))
