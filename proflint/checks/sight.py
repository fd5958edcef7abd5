"""What no rule about the order of events can tell: a profiler that unseen code holds, or whose state is in doubt."""

from collections.abc import Iterator
from itertools import takewhile

from proflint.checks.registry import LOOK_AT_CALLERS, CannotTell, Context, Verdict, rule
from proflint.checks.wording import TRY_A_RUN, code_of, listed
from proflint.flow.domain.conditions import gaps_in
from proflint.flow.domain.site import Site
from proflint.flow.replay.history import History, Moment
from proflint.flow.timeline.events import ALL_POSSIBLE, Event, Loop, Timeline, walk_with_effects
from proflint.syntax import ir


@rule(Timeline)
def kept_for_callers(timeline: Timeline, context: Context) -> Verdict:
    # No caller can bring back a profiler that unseen code has got hold of within this run.
    are_lost = context.histories and all(_is_lost_for_good(history) for history in context.histories)
    return LOOK_AT_CALLERS if timeline.outlives_the_entry and not are_lost else None


def _is_lost_for_good(history: History) -> bool:
    escapes = (moment.event for moment in history.at("escape"))
    return any(each.possible == ALL_POSSIBLE and each.site.caller and each.site.caller.caller for each in escapes)


@rule(History)
def order_of_events(history: History, context: Context) -> Iterator[Verdict]:
    if history.elsewhere is not None:
        yield _used_elsewhere(history.elsewhere)
    elif history.is_lost_in_use:
        yield _handed_over((history.at("escape") or history.events("escape"))[0].event)
    elif history.profiler.has_results and (escapes := history.at("escape")):
        yield CannotTell(escapes[0].event.site, f"its results go to code that proflint does not follow; {TRY_A_RUN}")
    for step in history.steps_behind_a_switch[:1]:
        yield CannotTell(step.site, f"it is stepped only if a setting is on, which is not known; {TRY_A_RUN}")
    for start in (start.event for start in history.events("start") if _may_be_left_suspended(start.event, history)):
        yield CannotTell(start.site, f"this generator stops it only if its caller goes on to the end; {TRY_A_RUN}")
    span = context.timeline.body[history.occurrences[0].position : history.occurrences[-1].position + 1]
    for loop in walk_with_effects(span):
        if isinstance(loop, Loop) and loop.role == "any-order" and history.profiler in loop.profilers:
            reason = f"proflint found no caller that shows in which order the methods of `{loop.site.text}` are called"
            is_a_class = isinstance(loop.site.statement, ir.DefineClass)
            yield CannotTell(loop.site, f"{reason if is_a_class else 'requests may come in any order'}; {TRY_A_RUN}")


def _may_be_left_suspended(start: Event, history: History) -> bool:
    """Whether a plain generator yields between the start and a stop that no `finally` holds."""
    statement, function = start.site.statement, start.site.definition
    is_a_manager = not function.mentions.decorators.isdisjoint(("contextmanager", "asynccontextmanager"))
    if statement is None or history.is_bracketed or is_a_manager:
        return False
    stops = {stop.event.site.statement for stop in history.events("stop")}
    following = statement.siblings[statement.siblings.index(statement) + 1 :] if stops & {*statement.siblings} else []
    return any(isinstance(node, ir.Yield) for node in ir.within(*takewhile(lambda line: line not in stops, following)))


def _may(escape: Event) -> str:
    return f"may {listed([verb for verb in ('start', 'step', 'stop') if verb in escape.possible] or ['use'])} it"


def _used_elsewhere(use: Event) -> CannotTell:
    if use.site.location == use.profiler.site.location:
        return CannotTell(
            use.site, f"it is kept in an attribute, and code outside the project {_may(use)}; {TRY_A_RUN}"
        )
    user = use.site.definition
    subject = "this line" if user.kind == "module" else f"`{user.qualified_name}`"
    return CannotTell(use.site, f"{subject} {_may(use)} too, and proflint cannot tell when that runs; {TRY_A_RUN}")


def _handed_over(escape: Event) -> CannotTell:
    if escape.thread:
        return CannotTell(escape.site, f"here {escape.thread.description} gets it, and {_may(escape)}; {TRY_A_RUN}")
    if isinstance(escape.site.statement, ir.Leave) or "offered" in escape.possible:
        return CannotTell(
            escape.site, f"it goes to callers that proflint cannot see, which {_may(escape)}; {TRY_A_RUN}"
        )
    callee = _callee_of(escape.site, escape.profiler.site)
    receiver = (
        f"`{callee}`, which proflint does not follow and which"
        if callee
        else "code that proflint does not follow, which"
    )
    return CannotTell(escape.site, f"here it goes to {receiver} {_may(escape)}; {TRY_A_RUN}")


def _callee_of(site: Site, construction: Site) -> str:
    """The name of what a statement calls, if it has only one call that is given anything and builds no profiler."""
    nodes = ir.within(*filter(None, [site.statement]))
    calls = [node for node in nodes if isinstance(node, ir.Call) and node.arguments and node.end <= site.end]
    builds = {place.start for place in construction.call_stack() if place.document is site.document}
    return ir.dotted(calls[0].callee) if len(calls) == 1 and calls[0].start not in builds else ""


def on_some_paths(moment: Moment | None, doubt: str) -> CannotTell | None:
    """The answer for an event that is wrong on some paths only, which the guards on the way may well rule out."""
    if moment is None:
        return None
    site = moment.event.site
    reason = f"guards that proflint cannot decide say whether {doubt} at `{code_of(site)}`; {TRY_A_RUN}"
    return CannotTell(site, reason, gaps_in(moment.event.constraints), is_about_guards=True)
