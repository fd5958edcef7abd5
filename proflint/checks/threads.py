"""The rule about a profiler and its work on different threads: torch records only the thread that opened the window."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from proflint.checks.options import is_off, is_on
from proflint.checks.own_work import OwnWork, own_work
from proflint.checks.problem import Problem
from proflint.checks.registry import CannotTell, Context, Verdict, look_into, rule
from proflint.checks.wording import TRY_A_RUN, UNNOTICED, code_of
from proflint.flow.domain.values import NONE, Const, External, Items, Value, alternatives, gaps, is_none
from proflint.flow.domain.work import TRAINING, WorkKind
from proflint.flow.replay.history import History
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Event, Handoff, Thread, Timeline
from proflint.flow.timeline.tracked import ExperimentalConfig, Profiler

_MODEL = WorkKind.FORWARD | WorkKind.BACKWARD
_OPERATORS = WorkKind.CALL | WorkKind.ARITHMETIC


@rule(History)
def work_in_skipped_calls(history: History, context: Context) -> Iterator[Verdict]:
    """A skipped function may hand all the work to other threads, or do none at all."""
    if history.is_lost_in_use:
        return
    skipped = [call for call in context.timeline.skipped if call.is_profiled]
    inside, outside = history.work_while(Status.RUNNING), history.work_while(Status.NEW | Status.STOPPED)
    handing = [call for call in skipped if call.hands_off]
    if not inside & TRAINING & ~reduce(or_, (call.work for call in handing), WorkKind.CALL):
        yield look_into(call.gap for call in handing)
    if inside & (WorkKind.ELSEWHERE | WorkKind.FEEDING) and not inside & WorkKind.CALL:
        yield look_into(call.gap for call in context.timeline.skipped if call.hands_off)
    is_work_beside = inside & WorkKind.ELSEWHERE or outside & WorkKind.CALL
    if is_work_beside and inside & WorkKind.ARITHMETIC and not inside & WorkKind.CALL:
        yield look_into(call.gap for call in skipped if not call.work & WorkKind.CALL)


@rule(History)
def stopped_on_another_thread(history: History, context: Context) -> Verdict:
    starts, stops = ([occurrence.event for occurrence in history.events(kind)] for kind in ("start", "stop"))
    if not _is_in_sight(history) or not stops or not history.profiler.is_unscheduled:
        return None
    if any(stop.thread is start.thread for stop in stops for start in starts):
        return None
    is_served = all(start.thread and start.thread.serves_requests for start in starts)
    if (_is_lost(history) and not is_served) or not all(map(is_off, _all_threads_option(history.profiler))):
        return None
    return _stop_problem(starts[0], stops[0], is_served)


@rule(History)
def work_on_another_thread(history: History, context: Context) -> Iterator[Verdict]:
    profiler, timeline, home = history.profiler, context.timeline, history.thread
    if not _is_in_sight(history) or _is_lost(history) or _opens_on_a_worker(history):
        return
    if profiler.is_in_test and is_none(profiler.handler) and not history.events("read", "export"):
        return  # The profiler is only the condition under test.
    working = [record for record in timeline.records if isinstance(record, Handoff) and _does(record, WorkKind.CALL)]
    if any(handoff.call.thread is home for handoff in working) or (home and home.is_exposed):
        return
    handoffs = _by_relevance([handoff for handoff in working if _may_be_the_work(handoff, home)])
    is_for_processes = not home and bool(handoffs) and all(handoff.call.thread.is_process for handoff in handoffs)
    is_recorded = False if is_for_processes else _sees_other_threads(profiler)
    if is_recorded or stopped_on_another_thread(history, context):
        return
    if not handoffs and not home:
        yield _unknown_consumer(history)
        return
    own = own_work(history, timeline)
    problem = _all_elsewhere(own, handoffs) or _model_elsewhere(own, handoffs)
    if problem is None:
        yield _unknown_share(own, handoffs)
        yield _look_into_the_feeding(own, handoffs, timeline)
    elif is_recorded is None:
        yield _unknown_options(profiler)
    else:
        yield problem


def _is_in_sight(history: History) -> bool:
    return history.profiler.api in ("profile", "autograd") and not history.elsewhere and bool(history.events("start"))


def _is_lost(history: History) -> bool:
    """What escapes to a thread is all in the timeline, and so does not count."""
    return any(occurrence.event.thread is None for occurrence in history.events("escape"))


def _opens_on_a_worker(history: History) -> bool:
    """A window that does not open at once opens within step(), and so on the thread that calls that."""
    schedule = history.profiler.exact_schedule
    if history.profiler.is_unscheduled or (schedule and not schedule.first_recorded and schedule.repeat == 1):
        return False
    return any(occurrence.event.thread is not history.thread for occurrence in history.events("step"))


def _does(handoff: Handoff, work: WorkKind) -> bool:
    return any(node.work & work for node in handoff.call.body)


def _may_be_the_work(handoff: Handoff, home: Thread | None) -> bool:
    """A profiler on a side thread is after the main thread's work, and not that of a process started earlier."""
    return handoff.is_profiled or not (handoff.is_awaited or (home and handoff.call.thread.is_process))


def _by_relevance(handoffs: list[Handoff]) -> list[Handoff]:
    return sorted(handoffs, key=lambda each: (bool(each.unknown_method), not _does(each, _MODEL), not each.is_profiled))


def _all_threads_option(profiler: Profiler) -> list[Value]:
    return [
        config.arguments.get_or("profile_all_threads", None, NONE) if isinstance(config, ExperimentalConfig) else config
        for config in alternatives(profiler.option("experimental_config"))
    ]


def _sees_other_threads(profiler: Profiler) -> bool | None:
    """Kernels are recorded from every thread, so a profiler that wants no operators misses nothing."""
    options = _all_threads_option(profiler)
    if profiler.api == "autograd":
        wants_operators = {_truth(profiler.arguments.get_or("use_cpu", None, Const(True)))}
    else:
        wants_operators = set(map(_includes_the_cpu, alternatives(profiler.option("activities"))))
    if all(map(is_on, options)) or wants_operators == {False}:
        return True
    return False if all(map(is_off, options)) and wants_operators == {True} else None


def _truth(value: Value) -> bool | None:
    return True if is_on(value) else False if is_off(value) else None


def _includes_the_cpu(activities: Value) -> bool | None:
    if not isinstance(activities, Items) or not activities.items:
        return True if is_none(activities) or isinstance(activities, Items) else None
    names = [item.name.rpartition(".")[2] if isinstance(item, External) else None for item in activities.items]
    return True if "CPU" in names else None if None in names else False


def _all_elsewhere(own: OwnWork, handoffs: list[Handoff]) -> Problem | None:
    history = own.history
    work = history.work_while(Status.RUNNING)
    if handoffs and handoffs[0].unknown_method:
        return None
    if work & WorkKind.ELSEWHERE and not work & _OPERATORS:
        return _idle_problem(history, handoffs[0] if handoffs else None)
    # A loop may also work by iterating a generator, so its being idle counts only once the model is seen elsewhere.
    hands_over = own.work & (WorkKind.ELSEWHERE | WorkKind.FEEDING)
    if not hands_over or own.fetches or own.work & _OPERATORS or not handoffs:
        return None
    return _idle_problem(history, handoffs[0]) if _does(handoffs[0], _MODEL) else None


def _model_elsewhere(own: OwnWork, handoffs: list[Handoff]) -> Problem | None:
    """The arithmetic of a thread that feeds a queue is taken to be on counters, once the model is seen elsewhere."""
    if not handoffs or not _does(handoffs[0], _MODEL) or own.work & WorkKind.CALL:
        return None
    only_fetches = own.fetches and own.work & WorkKind.ELSEWHERE and not own.work & WorkKind.ARITHMETIC
    return _feeder_problem(own.history, handoffs[0]) if only_fetches or own.work & WorkKind.FEEDING else None


def _look_into_the_feeding(own: OwnWork, handoffs: list[Handoff], timeline: Timeline) -> CannotTell | None:
    """A skipped function may do no more than feed a queue, or may be where the other thread runs the model."""
    if not handoffs or own.work & (_MODEL | WorkKind.OPTIMIZER):
        return None
    calls = [call for call in timeline.skipped if (own.loop.index in call.loops if own.loop else call.is_profiled)]
    if own.work & WorkKind.CALL:
        feeds = own.work & WorkKind.FEEDING or any(call.calls & {"put", "put_nowait"} for call in calls)
        return look_into(call.gap for call in calls if feeds and call.work & WorkKind.CALL)
    sites = {handoff.site for handoff in handoffs}
    return look_into(call.gap for call in timeline.skipped if not sites.isdisjoint(call.site.call_stack()))


def _unknown_share(own: OwnWork, handoffs: list[Handoff]) -> CannotTell | None:
    """The answer when work leaves the profiler's thread, and that thread is not seen to run a model."""
    is_fed = bool(own.work & WorkKind.FEEDING)
    beside = [handoff for handoff in handoffs if handoff.is_profiled or is_fed or _does(handoff, _MODEL)]
    handoff = max(beside, key=lambda each: bool(each.unknown_method), default=None)
    if handoff is None or own.work & _MODEL:
        return None
    if handoff.unknown_method:
        reason = f"proflint does not know where `{handoff.unknown_method}` runs the work here, and torch records only"
        return CannotTell(handoff.site, f"{reason} the profiler's own thread; {TRY_A_RUN}")
    reason = f"here work goes to {_name(handoff.call.thread)}, which is not recorded, and it is not known whether the"
    return CannotTell(handoff.site, f"{reason} profiler's own thread runs the model; {TRY_A_RUN}")


def _unknown_consumer(history: History) -> CannotTell | None:
    work = history.work_while(Status.RUNNING)
    if not work & WorkKind.FEEDING or work & _OPERATORS:
        return None
    reason = "its thread only feeds a queue while it records, and it is not known which thread does the work"
    return CannotTell(history.profiler.site, f"{reason}; {TRY_A_RUN}")


def _unknown_options(profiler: Profiler) -> CannotTell:
    is_off_for_threads = all(map(is_off, _all_threads_option(profiler)))
    name = "experimental_config" if not is_off_for_threads else "activities" if profiler.api == "profile" else "use_cpu"
    site = profiler.arguments.site_of(name)
    reason = f"the work is on other threads, and it is not known whether `{code_of(site)}` lets it be recorded"
    return CannotTell(site, f"{reason}; {TRY_A_RUN}", gaps(profiler.option(name)))


def all_threads_remedy(profiler: Profiler) -> str:
    remedy = "pass `experimental_config=torch.profiler._ExperimentalConfig(profile_all_threads=True)`"
    if is_off(profiler.option("profile_memory")):
        return remedy
    return f"{remedy}, with which torch 2.13 leaves the CPU memory columns at zero"


def _name(thread: Thread | None) -> str:
    return thread.description if thread else "the main thread"


def _stop_problem(start: Event, stop: Event, is_served: bool) -> Problem:
    may_be_one = all(event.thread and event.thread.runs_several for event in (start, stop))
    return Problem(
        rule="wrong-thread",
        severity="warning" if is_served else "error",
        site=stop.site,
        message=f"the profiler is started on {_name(start.thread)}, and stopped on {_name(stop.thread)}",
        effect=("unless one thread happens to serve both, " if is_served and may_be_one else "")
        + "the stop finds no recording: the results are empty, and an export can be a segmentation fault "
        '(older torch raises "Can\'t disable Kineto profiler")',
        help=f"start and stop it on the thread that does the work, or {all_threads_remedy(start.profiler)}",
        label="another thread",
        related=[(start.site, "started here")],
    )


def _idle_problem(history: History, handoff: Handoff | None) -> Problem:
    is_process = handoff is not None and handoff.call.thread.is_process
    return Problem(
        rule="wrong-thread",
        severity="error",
        site=history.events("start")[0].event.site,
        message="the profiler records only its own process, and all the work is done in other processes"
        if is_process
        else "the profiler records only its own thread, and all the work is done on other threads",
        effect=f"the profile holds none of that work's operators{UNNOTICED}",
        help="open the profiler in the code that the other process runs; no option reaches another process"
        if is_process
        else f"open the profiler in the function that does the work, or {all_threads_remedy(history.profiler)}",
        label=f"this {'process' if is_process else 'thread'} only waits",
        related=[(handoff.site, f"the work goes to {_name(handoff.call.thread)}")] if handoff else [],
        explains=frozenset(),
    )


def _feeder_problem(history: History, handoff: Handoff) -> Problem:
    return Problem(
        rule="wrong-thread",
        severity="warning",
        site=history.events("start")[0].event.site,
        message="the profiler records only its own thread, which hands the batches to others while it records",
        effect=f"the profile holds the loading of batches but none of the model's operators{UNNOTICED}",
        help=f"open the profiler in the function that does the work, or {all_threads_remedy(history.profiler)}",
        label="this thread only feeds the others",
        related=[(handoff.site, f"the model runs on {_name(handoff.call.thread)}")],
        explains=frozenset(),
    )
