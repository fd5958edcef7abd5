"""Phrases that several checks share."""

import re
from collections.abc import Iterable
from dataclasses import fields, replace

from proflint.flow.domain.conditions import Defaults
from proflint.flow.domain.settings import is_certain, settings_among
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Value, defaults_of
from proflint.flow.replay.history import History
from proflint.flow.timeline.tracked import Plan
from proflint.model.count import Count
from proflint.model.schedule import Schedule
from proflint.syntax import ir

UNNOTICED = ", and nothing is raised"
"""Ends an effect. It is taken back if another fault of the program raises."""
TRY_A_RUN = "`proflint run` sees what really happens"

_LONGEST_QUOTE = 60


def code_of(site: Site) -> str:
    """The code at a place, on one line and cut short if it is long."""
    code = " ".join(site.text.split())
    return code if len(code) <= _LONGEST_QUOTE else f"{code[: _LONGEST_QUOTE - 3]}..."


def counted(number: int | Count, noun: str, plural: str = "") -> str:
    count = Count.exactly(number) if isinstance(number, int) else number
    return f"{count} {noun if count.high == 1 else plural or noun + 's'}"


def times(count: Count) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(-1 if count.exact is None else count.exact) or counted(count, "time")


def with_defaults(defaults: Defaults) -> str:
    """A clause to end a sentence with."""
    if not defaults:
        return ""
    kind = "" if is_certain(defaults) else "the defaults " if len(defaults) > 1 else "the default "
    return f", with {kind}{listed(f'`{default}`' for default in sorted(defaults))}"


def with_settings_of(*values: Value | None) -> str:
    """Like `with_defaults`, if a configuration file or a launch has a part in them."""
    return with_defaults(defaults_of(*values)) if settings_among(defaults_of(*values)) else ""


def listed(items: Iterable[str]) -> str:
    *leading, last = items
    return f"{', '.join(leading)} and {last}" if leading else last


def schedule_note(plan: Plan) -> tuple[Site, str]:
    schedule = plan.exact
    if schedule is None:
        return plan.arguments.site, "this schedule counts calls of step()"
    if schedule.first_recorded == 0:
        return plan.arguments.site, f"records the first {counted(schedule.active, 'step')}"
    return plan.arguments.site, f"recording starts after {counted(schedule.first_recorded, 'step')}"


def shorter_schedule(schedule: Schedule, steps: int) -> str | None:
    """The least drastic change with which `steps` steps fill the schedule, as keyword arguments."""
    shorter = schedule
    if shorter.repeat > 1:
        shorter = replace(shorter, repeat=max(1, min(shorter.repeat, shorter.recorded(steps) // shorter.active)))
    for name, minimum in (("skip_first", 0), ("wait", 0), ("warmup", 1), ("active", 1)):
        excess = shorter.steps_needed - steps
        current = getattr(shorter, name)
        if excess > 0 and current > minimum and not (name == "wait" and shorter.skip_first_wait):
            shorter = replace(shorter, **{name: max(minimum, current - excess)})
    if shorter.steps_needed > steps:
        return None
    if shorter.repeat == 0 and shorter.wait == 0:
        shorter = replace(shorter, repeat=1)  # Or the last step would begin another cycle.
    changed = [field.name for field in fields(shorter) if getattr(shorter, field.name) != getattr(schedule, field.name)]
    return ", ".join(f"{name}={getattr(shorter, name)}" for name in changed)


def held_as(history: History) -> str:
    """What the code calls a profiler, where it starts, stops or builds it."""
    for occurrence in [*history.events("start", "stop"), history.creation]:
        site, statement = occurrence.event.site, occurrence.event.site.statement
        if isinstance(statement, ir.Assign) and occurrence.event.kind == "create":
            return ir.dotted(statement.targets[0]) or "the profiler"
        if name := re.fullmatch(r"([\w.]+?)(\.\w+\(.*\))?", site.text, re.DOTALL):
            return name[1]
    return "the profiler"
