"""The rule about a profiler that is left running: `never-stopped`."""

from proflint.checks.problem import Problem
from proflint.checks.registry import CannotTell, Context, Verdict, rule
from proflint.checks.wording import TRY_A_RUN, code_of
from proflint.flow.domain.hints import words
from proflint.flow.replay.history import History
from proflint.flow.replay.state import State, Status
from proflint.flow.timeline.events import Event
from proflint.model.schedule import IDLE, Phase


@rule(History)
def never_stopped(history: History, context: Context) -> Verdict:
    profiler = history.profiler
    if not history.has_a_life_cycle or context.timeline.interrupted:
        return None
    if restart := _restart_in_the_handler(history):
        return _restarted(restart, history)
    if history.is_lost_in_use:
        return None
    if profiler.plan is None and not profiler.is_unscheduled:
        return None
    endings = [state for state in history.endings if state.status & Status.RUNNING and not state.is_lost]
    ending = next((state for state in endings if not history.phases(state) <= IDLE), None)
    if ending is None or ending.started_by is None or ending.started_by.is_expected_to_fail:
        return None
    plan = profiler.plan
    closes_itself = plan is not None and (plan.least.repeat > 0 or "repeat" in plan.unknown)
    # A jump that a known schedule has to wait for may well come before it is used up.
    is_left_to_close = not history.events("stop") or (plan is not None and plan.exact is None)
    if closes_itself and is_left_to_close and ending.steps.high is None and history.steps.high is None:
        return None  # A loop of unknown length is long enough.
    problem = _unstopped(history, ending, ending.started_by)
    if problem and not closes_itself:
        problem.outlasts = words("missing-step step-outside-loop step-in-outer-loop")
    if problem or history.is_in_any_order or history.is_bracketed or not history.events("stop"):
        return problem
    stop = history.events("stop")[-1].event.site
    return CannotTell(stop, f"guards that proflint cannot decide say whether `{code_of(stop)}` is reached; {TRY_A_RUN}")


def _restart_in_the_handler(history: History) -> Event | None:
    """A start that the handler makes whenever it is called, and so also when the last stop calls it."""
    if "stop" not in history.possible:
        return None
    for run in history.handler_runs:
        driving = [event for event in run.events if event.kind in ("start", "stop")]
        if (
            driving
            and driving[-1].kind == "start"
            and set(driving[-1].constraints) <= {*run.constraints, *history.creation.event.constraints}
        ):
            return driving[-1]
    return None


def _restarted(start: Event, history: History) -> Problem:
    return Problem(
        rule="never-stopped",
        severity="warning",
        site=start.site,
        message="the trace handler starts the profiler again, also when the last stop() calls it",
        effect="a recording stays open to the end, and the process can end in a segmentation fault",
        raises=True,
        help="remove this start: a schedule opens its next window by itself",
        label="starts it again",
        related=[(history.profiler.arguments.site_of("on_trace_ready"), "called each time that a window closes")],
    )


def _unstopped(history: History, ending: State, start: Event) -> Problem | None:
    effect, stops = _effect_of_not_stopping(history, ending), history.events("stop")
    started = (start.site, "started here")
    if not stops or (history.at("stop") and all(moment.is_recovery for moment in history.at("stop"))):
        is_sure = not stops and history.phases(ending) == {Phase.RECORD} and not history.profiler.is_emitter
        return Problem(
            rule="never-stopped",
            raises=not history.profiler.is_emitter,
            severity="error" if is_sure else "warning",
            site=start.site,
            message="this profiler is started, but "
            + ("stopped only if there is an exception" if stops else "never stopped"),
            effect=effect,
            help=f"call {_stop_of(history)} {'in a `finally`' if stops else 'after the work'}, or put the work in a "
            "`with` block",
            label="never stopped",
            related=[(each.event.site, "only after an exception") for each in stops[:1]],
        )
    if not history.at("stop") and ending.status == Status.RUNNING:
        return Problem(
            rule="never-stopped",
            raises=not history.profiler.is_emitter,
            severity="warning",
            site=stops[0].event.site,
            message="the loop ends before the iteration that stops the profiler"
            if stops[0].loops
            else "the program never gets to this stop",
            effect=effect,
            help="stop it at an earlier iteration, or after the loop" if stops[0].loops else "stop it in a `finally`",
            label="never reached",
            related=[started],
        )
    if (jump := ending.stop_skipped_by) is not None:
        return Problem(
            rule="never-stopped",
            raises=not history.profiler.is_emitter,
            severity="warning",
            site=jump.site,
            message=f"this `{jump.kind}` skips stopping the profiler",
            effect=f"when it is taken, {effect}",
            help=f"put the work in a `with` block, or call {_stop_of(history)} in a `finally`",
            label="leaves it running",
            related=[started, (stops[-1].event.site, "this stop is skipped")],
        )
    return None


def _stop_of(history: History) -> str:
    return "stop()" if history.profiler.api == "profile" else "`__exit__(None, None, None)`"


def _effect_of_not_stopping(history: History, ending: State) -> str:
    if history.profiler.is_emitter:
        return "every operator is marked until the process ends, and no other profiler can be opened"
    if history.profiler.is_unscheduled:
        return "no trace is written, and the process can end in a segmentation fault"
    if history.phases(ending) == {Phase.RECORD}:
        return "the open window is lost, and the process can end in a segmentation fault"
    schedule = history.profiler.exact_schedule
    when = f"before step {schedule.end}" if schedule and schedule.end else "inside a window"
    return f"if the run ends {when}, the open window is lost and the process can end in a segmentation fault"
