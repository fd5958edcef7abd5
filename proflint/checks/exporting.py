"""The rule about a trace that is saved twice: `exported-twice`."""

from functools import partial
from itertools import pairwise

from proflint.checks.options import is_off
from proflint.checks.problem import Problem
from proflint.checks.registry import Context, Verdict, rule
from proflint.checks.sight import on_some_paths
from proflint.finding import Severity
from proflint.flow.domain.conditions import (
    Atom,
    Condition,
    Constraints,
    Origin,
    are_compatible,
    depends_on,
    leaves,
    taint_of,
    varies,
)
from proflint.flow.domain.values import NONE, Unknown, Value
from proflint.flow.replay.history import History, Moment
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Event
from proflint.model.schedule import Phase
from proflint.source.graph import closure

_SAVED = 'it raises RuntimeError: "Trace is already saved."'


def uses_python_exporter(export: Event) -> bool:
    """Whether it may."""
    position = 3 if export.method == "tensorboard_trace_handler" else 1 if export.profiler.api == "profile" else 2
    return not is_off(export.arguments.get_or("use_python_export", position, NONE))


def saves_once(event: Event) -> bool:
    return event.kind == "export" and not uses_python_exporter(event) and not event.is_expected_to_fail


def _is_a_flag_turned_on(constraint: tuple[Condition, bool]) -> bool:
    guard, holds = constraint
    is_plain = isinstance(guard, Atom) and isinstance(guard.key, Unknown) and not varies(guard)
    return (
        holds
        and is_plain
        and taint_of(guard).isdisjoint({Origin.COMPARISON, Origin.MEMBERSHIP, Origin.RANK, Origin.VERSION})
    )


def _export_behind_another_flag(history: History) -> tuple[Event, Event] | None:
    """Two exports, of which the first may be the handler's, that nothing keeps from both being turned on."""
    if not (history.profiler.is_unscheduled or history.profiler.plan):
        return None
    for one, other in pairwise(each for each in history.at("export") if saves_once(each.event)):
        flags = {*one.event.constraints, *other.event.constraints} - set(history.creation.event.constraints)
        is_one_trace = one.state.status == Status.STOPPED and len(history.at("stop")) == 1
        if (
            is_one_trace
            and one.event is not other.event
            and all(map(_is_a_flag_turned_on, flags))
            and are_compatible(one.event.constraints + other.event.constraints)
        ):
            return one.event, other.event
    for run in history.handler_runs[-1:]:
        for moment in history.at("export"):
            later = moment.event
            own = set(later.constraints) - set(run.constraints)
            for first in filter(saves_once, run.events):
                flags = own | set(first.constraints) - set(run.constraints)
                is_over = moment.state.status == Status.STOPPED and history.phases(moment.state) != {Phase.WARMUP}
                if (
                    is_over
                    and saves_once(later)
                    and all(map(_is_a_flag_turned_on, flags))
                    and are_compatible(first.constraints + later.constraints)
                ):
                    return first, later
    return None


def _are_tested_together(first: Event, second: Event) -> bool:
    """Whether the way there has passed a test that is computed from several of their flags, such as of their sum."""
    tested = [leaf.key for guard, _ in (*first.constraints, *second.constraints) for leaf in leaves(guard)]
    values = {value for value in tested if isinstance(value, Unknown)}
    return any(len(values.intersection(closure([value], _operands)) - {value}) > 1 for value in values)


def _operands(value: Value) -> tuple[Value, ...]:
    return value.recipe[1] if isinstance(value, Unknown) and value.recipe else ()


def handler_exports(history: History, given: Constraints = ()) -> list[Event]:
    """The exports that every call of the handler makes, where the constraints `given` hold."""
    for run in history.handler_runs[-1:]:
        return [
            event for event in run.events if saves_once(event) and set(event.constraints) <= {*run.constraints, *given}
        ]
    return []


def _may_end_in_a_warm_up(history: History, moment: Moment) -> bool:
    """A loop of unknown length is long enough to use up a schedule that has an end."""
    plan = history.profiler.plan
    if plan is not None and not plan.least.warmup and "warmup" not in plan.unknown:
        return False
    is_used_up = plan is not None and plan.least.repeat > 0 and moment.state.steps.high is None
    return Phase.WARMUP in history.phases(moment.state) and not is_used_up


@rule(History)
def exported_twice(history: History, context: Context) -> Verdict:
    if not history.profiler.has_results:
        return None

    def saved_by(moment: Moment) -> Event | None:
        own = tuple(set(moment.event.constraints) - set(history.creation.event.constraints))
        if depends_on(own, Origin.FILES) or (
            history.handler_runs and not moment.is_certain and not history.is_repeated(moment.event)
        ):
            return None  # It may be a fallback for when nothing was saved.
        by_handler = handler_exports(history, moment.event.constraints)
        if not saves_once(moment.event) or moment.state.saved_by:
            return moment.state.saved_by if saves_once(moment.event) else None
        phases = history.phases(moment.state)
        has_finished = moment.state.status == Status.STOPPED or phases == {Phase.DONE}
        # A run that ends in warm-up holds a fresh, empty recording, which can be saved.
        return by_handler[0] if by_handler and has_finished and phases != {Phase.WARMUP} else None

    severity: Severity = "error"
    condition, effect = "", _SAVED
    if len(in_handler := handler_exports(history)) > 1:
        first, second = in_handler[:2]
    elif (moment := history.surely(("export",), lambda each: saved_by(each) is not None)) and (
        earlier := saved_by(moment)
    ):
        first, second = earlier, moment.event
        if not moment.state.saved_by and _may_end_in_a_warm_up(history, moment):
            severity, condition = "warning", ", unless the run ends in a warm-up"
            effect += " After a warm-up, it saves an empty trace"
    elif (pair := _export_behind_another_flag(history)) and not _are_tested_together(*pair):
        (first, second), severity, condition = pair, "warning", ", when both are turned on"
    else:
        return on_some_paths(
            history.possibly(("export",), partial(_may_be_saved, history)), "its trace is already saved"
        )
    problem = _saved_twice(first, second, severity, condition, effect)
    problem.rests_on_a_choice = severity == "warning"
    # To drop a second export of the program's own leaves the first, which also holds only the last cycle.
    problem.explains = (
        None if first in handler_exports(history, second.constraints) else frozenset({"trace-overwritten"})
    )
    return problem


def _may_be_saved(history: History, moment: Moment) -> bool:
    by_handler = any(saves_once(event) for run in history.handler_runs for event in run.events)
    earlier = (each for each in moment.state.delivered_by if each is not moment.event and saves_once(each))
    is_one_trace = len(history.events("start")) == 1 and not history.creation.loops
    return saves_once(moment.event) and (by_handler or (is_one_trace and any(earlier)))


def _saved_twice(first: Event, second: Event, severity: Severity, condition: str, effect: str) -> Problem:
    culprit = {"tensorboard_trace_handler": "the TensorBoard handler", "output_trace_dir": "Accelerate"}.get(
        first.method
    )
    return Problem(
        rule="exported-twice",
        raises=True,
        severity=severity,
        site=second.site,
        message=f"this trace has already been saved{f' by {culprit}' if culprit else ''}{condition}",
        effect=effect,
        help="save it once, and copy the file if you need two; the TensorBoard handler's file is a Chrome trace too"
        if "tensorboard_trace_handler" in (first.method, second.method)
        else "save it once, and copy the file if you need two",
        label="second export",
        related=[(first.site, "first saved here")],
    )
