"""The rule about threads that open a profiler each, though torch has one recorder for all of them."""

from collections.abc import Iterator

from proflint.checks.problem import Problem
from proflint.checks.registry import Context, Verdict, rule
from proflint.checks.threads import all_threads_remedy
from proflint.flow.timeline.events import Event, Handoff, Timeline, Wait, events_in
from proflint.flow.timeline.tracked import Profiler
from proflint.syntax import ir


def _opening(handoff: Handoff) -> Event | None:
    """The start of a profiler that the call builds for itself, under no guard and no lock."""
    events = events_in(handoff.call.body)
    built = {event.profiler for event in events if event.kind == "create"}
    for start in (event for event in events if event.kind == "start" and event.profiler in built):
        sites = [site for site in start.site.call_stack() if site not in handoff.site.call_stack()]
        around = ir.enclosing(*(site.statement.parent for site in sites if site.statement))
        is_alone = not isinstance(start.site.statement, ir.With) or len(start.site.statement.items) == 1
        is_free = is_alone and not any(isinstance(each, ir.With) for each in around)
        if (
            is_free
            and not handoff.waits
            and set(start.constraints) <= set(handoff.constraints)
            and _takes_the_recorder(start.profiler)
        ):
            return start
    return None


def _takes_the_recorder(profiler: Profiler) -> bool:
    """The emitters and the legacy profiler keep their state for each thread."""
    return profiler.api in ("profile", "autograd") and profiler.is_unscheduled


@rule(Timeline)
def overlapping_profilers(timeline: Timeline, context: Context) -> Iterator[Verdict]:
    records = [record for record in timeline.records if isinstance(record, Handoff | Wait)]
    previous: tuple[Handoff, Event] | None = None
    for position, handoff in enumerate(records):
        if isinstance(handoff, Wait):
            previous = None
        elif not handoff.call.thread.serves_requests and (start := _opening(handoff)):
            thread = handoff.call.thread
            waits = (record for record in records[position:] if isinstance(record, Wait))
            repeats = bool(handoff.loops) and not any(handoff.loops[-1] in wait.loops for wait in waits)
            if repeats and thread.runs_several:
                yield _overlap(start, handoff, handoff)
            elif previous and (previous[0].call.thread is not thread or thread.runs_several):
                yield _overlap(start, previous[0], handoff)
            previous = handoff, start


def _overlap(start: Event, first: Handoff, second: Handoff) -> Problem:
    return Problem(
        rule="nested-profiler",
        severity="warning",
        site=start.site,
        message="several threads open a profiler each, and nothing keeps them apart",
        effect="torch has one recorder for all threads: if two recordings overlap, the process ends in a "
        "segmentation fault",
        help="wait for each thread before the next one starts; or open one profiler around them all, and "
        f"{all_threads_remedy(start.profiler)}",
        label="once in each thread",
        related=[(each.site, "a thread is set going here") for each in (first, second)],
        about=[start.profiler],
    )
