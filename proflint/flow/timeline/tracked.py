"""The objects that timelines are about."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Literal

from msgspec import Struct, field

from proflint.flow.domain.conditions import NO_DEFAULTS, Constraints, Defaults, Taint
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Cells,
    Const,
    Instance,
    Value,
    as_count,
    defaults_of,
    integer,
    is_none,
)
from proflint.model import signatures
from proflint.model.schedule import Schedule
from proflint.syntax import ir

Api = Literal["profile", "autograd", "emit_nvtx", "emit_itt", "legacy", "lightning"]
KINDS = {
    "profile": "torch.profiler.profile",
    "autograd": "torch.autograd.profiler.profile",
    "legacy": "torch.autograd.profiler_legacy.profile",
    "emit_nvtx": "torch.autograd.profiler.emit_nvtx",
    "emit_itt": "torch.autograd.profiler.emit_itt",
    "lightning": "lightning.PyTorchProfiler",
}


class Plan(Value):
    """The result of `schedule(...)`."""

    arguments: Arguments
    least: Schedule
    """The schedule, with the smallest valid number in place of each that is unknown."""
    unknown: frozenset[str] = frozenset()
    defaults: Defaults = NO_DEFAULTS
    assumption: str = ""
    """What must hold for this to be the schedule that is used."""

    @property
    def exact(self) -> Schedule | None:
        return None if self.unknown else self.least


class Profiler(Value):
    """Every profiler that one call builds, by one chain of callers."""

    api: Api
    arguments: Arguments
    schedule: Value = field(default_factory=lambda: NONE)
    """A `Plan`, None, or something that cannot be understood."""
    handler: Value = field(default_factory=lambda: NONE)
    handler_inputs: list[Hashable] = field(default_factory=list)
    """What its handler would have read from outside when the profiler was built."""
    wrapper: Instance | None = None
    """The object of the user's subclass that this profiler is."""
    added_attributes: set[str] = field(default_factory=set)
    added_to_rows: set[str] = field(default_factory=set)
    """The attributes that the program assigns on its result rows."""
    amounts_handed_on: dict[Site, str] = field(default_factory=dict)
    """The fields that are read from rows which overlap, and then go to unseen code."""
    counter: Cells | None = None
    """Holds `step_num`, for a profiler that is built outside any loop."""
    is_one_of_several: bool = False
    """Whether its schedule is only one of those that the call may be given."""
    is_position_read: bool = False
    """Whether the program reads how far it has been stepped, other than in its handler."""
    is_toggled: bool = False
    """Whether it is told to pause some of its collection."""
    constraints: Constraints = ()
    """What held where it was built."""
    is_in_test: bool = False
    is_entered_by_hand: bool = False
    """Whether `__enter__` is called on it outside a `with` statement."""
    built_in: ir.Code | None = None
    """The code with the call that gives it, if its footprint from there covers all that can happen to it."""
    is_profiler = is_followed = True

    @property
    def site(self) -> Site:
        return self.arguments.site

    @property
    def plan(self) -> Plan | None:
        return self.schedule if isinstance(self.schedule, Plan) else None

    @property
    def exact_schedule(self) -> Schedule | None:
        return self.plan.exact if self.plan else None

    @property
    def is_unscheduled(self) -> bool:
        return is_none(self.schedule)

    @property
    def is_emitter(self) -> bool:
        return self.api in ("emit_nvtx", "emit_itt")

    @property
    def has_results(self) -> bool:
        """Whether the program itself reads or exports what it records."""
        return self.api in ("profile", "autograd")

    def option(self, name: str) -> Value:
        return self.arguments.get_or(name, None, NONE)


class LightningProfiler(Value):
    """A `PyTorchProfiler`, which builds a new torch profiler for each stage."""

    arguments: Arguments
    loops: Taint
    """The loops that were running when it was built."""
    is_followed = True

    @property
    def plan(self) -> Plan | None:
        schedule = self.arguments.get("schedule")
        return schedule if isinstance(schedule, Plan) else None

    @property
    def has_default_schedule(self) -> bool:
        return "schedule" not in self.arguments.keywords and not self.arguments.more_keywords

    def parts(self) -> Iterator[Value]:
        return iter(self.arguments.values())


class Grouping(Struct, eq=False):
    """One call of `key_averages()`."""

    arguments: Arguments
    is_shown: bool = False
    """Whether its rows are printed, picked by position or handed to unseen code."""


class Results(Value):
    """What `key_averages()` or `events()` returns, or one row of that."""

    profiler: Profiler
    kind: Literal["averages", "events"]
    is_row: bool = False
    grouping: Grouping | None = None
    is_followed = True


class PathObject(Value):
    """A `pathlib.Path`."""

    text: Value

    def as_text(self) -> Value:
        return self.text


class TensorBoardHandler(Value):
    """The result of `tensorboard_trace_handler(...)`."""

    arguments: Arguments
    built_while_handling: Profiler | None
    is_applied: bool = False
    """Whether it has been called, or handed to code that may call it."""


class ExperimentalConfig(Value):
    arguments: Arguments


class SpanLabel(Value):
    """The result of `record_function(...)`."""


class ProfileSettings(Value):
    """Accelerate's `ProfileKwargs`."""

    arguments: Arguments
    is_used: bool = False


_SCHEDULE_MINIMUM = {"wait": 0, "warmup": 0, "active": 1, "repeat": 0, "skip_first": 0, "skip_first_wait": 0}


def make_plan(arguments: Arguments) -> Plan | None:
    """None if torch would refuse these arguments."""
    numbers, unknown = {}, set()
    if arguments.positional or not arguments.keywords.keys() <= _SCHEDULE_MINIMUM.keys():
        return None
    for name, minimum in _SCHEDULE_MINIMUM.items():
        value = arguments.get(name)
        if value is None and not arguments.more_keywords:
            if name in signatures.SCHEDULE.required_names:
                return None
            value = Const(0)
        number = integer(value)
        if number is None:
            unknown.add(name)
            number = 1 if name == "skip_first_wait" else max(as_count(value).low, minimum)
        elif number < minimum and name != "skip_first_wait":
            return None
        numbers[name] = number
    return Plan(arguments, Schedule(**numbers), frozenset(unknown), defaults_of(*arguments.values()))
