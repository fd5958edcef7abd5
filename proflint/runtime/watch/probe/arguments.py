"""A call's arguments as JSON."""

from __future__ import annotations

import dis
import inspect
from typing import Any


def is_lightnings(schedule: object) -> bool:
    return type(schedule).__name__ == "ScheduleWrapper" and hasattr(schedule, "pre_step")


def plain(value: Any) -> Any:
    """What JSON can say about an argument. Anything else is `{}`."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple, set, frozenset):
        return [plain(item) for item in value]
    if type(value).__name__ == "ProfilerActivity":
        return {"activity": value.name}
    if is_lightnings(value):
        return plain(value._schedule)
    if inspect.isfunction(value) and value.__qualname__ == "_default_schedule_fn":
        return None
    if inspect.isfunction(value) and value.__qualname__ == "schedule.<locals>.schedule_fn":
        return {"schedule": {name: plain(each) for name, each in inspect.getclosurevars(value).nonlocals.items()}}
    return {}


def counts_steps(schedule: object) -> bool:
    """Whether a schedule goes by the step number. One that does not is a switch, as `lambda _: NONE` is."""
    code = getattr(schedule, "__code__", None)
    if code is None or not code.co_argcount:
        return False
    step = code.co_varnames[code.co_argcount - 1]
    loads = (instruction.argval for instruction in dis.get_instructions(code) if "LOAD_" in instruction.opname)
    return any(step == name or (isinstance(name, tuple) and step in name) for name in loads)


def plain_arguments(positional: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    return {"positional": plain(positional), "keywords": {name: plain(value) for name, value in keywords.items()}}
