"""The rule about sums over result rows that hold parts of one another: `double-counted`."""

from collections.abc import Iterator

from proflint.checks import repairs
from proflint.checks.fates import fates_of_sum
from proflint.checks.options import activities_of, is_off, is_on
from proflint.checks.problem import Problem
from proflint.checks.registry import CannotTell, Context, Verdict, rule
from proflint.flow.domain.values import Const, gaps, is_none
from proflint.flow.replay.history import History
from proflint.flow.timeline.events import Sum
from proflint.flow.timeline.tracked import Profiler
from proflint.model import fields

_KERNELS_ONLY = "`row.device_type == DeviceType.CUDA and not row.is_user_annotation`"


@rule(Sum)
def double_counted(total: Sum, context: Context) -> Verdict:
    profiler = total.rows.profiler
    if not (total.overlaps or total.may_overlap) or total.field not in fields.OVERLAPPING:
        return None
    if profiler.added_attributes or profiler.is_toggled or total.field in profiler.added_to_rows:
        return None
    if (fates := fates_of_sum(total)) and fates <= {"tested", "averaged"}:
        return None  # Neither is taken for a total.
    if (option := fields.option_for(total.field)) and is_off(profiler.option(option)):
        return None  # It is zero, which `missing-option` reports.
    needs_a_device = fields.timed_device(total.field) is not None
    if profiler.api == "profile" and activities_of(profiler) is None:
        # By default the CPU is recorded, and whichever device the machine has.
        if needs_a_device or not is_none(profiler.option("activities")):
            return _activities_unknown(total)
    elif not _records_operators(profiler) or (needs_a_device and not _times_a_device(profiler)):
        return None
    has_kernel_rows = _has_kernel_rows(profiler)
    if not has_kernel_rows and total.field not in fields.INCLUSIVE:
        return None
    if not total.overlaps:
        reason = f"it is not known which rows this sum of `{total.field}` is over, and some may include others"
        return CannotTell(total.read, reason, about=profiler)
    return _too_high(total, has_kernel_rows)


@rule(History)
def summed_out_of_sight(history: History, context: Context) -> Iterator[Verdict]:
    for site, field in sorted(history.profiler.amounts_handed_on.items(), key=lambda pair: pair[0].start):
        if field in fields.INCLUSIVE:
            yield CannotTell(site, f"each row's `{field}` goes to code that is not followed; a sum would count twice")


def _records_operators(profiler: Profiler) -> bool:
    if profiler.api != "profile":
        return is_on(profiler.arguments.get_or("use_cpu", None, Const(True)))
    return all("cpu" in given for given in activities_of(profiler) or ())


def _has_kernel_rows(profiler: Profiler) -> bool:
    if profiler.api != "profile":
        return _times_a_device(profiler) and is_on(profiler.option("use_kineto"))
    return any(given - {"cpu"} for given in activities_of(profiler) or ())


def _times_a_device(profiler: Profiler) -> bool:
    if profiler.api == "profile":
        return _has_kernel_rows(profiler)
    return not all(is_off(profiler.arguments.get(name) or Const(None)) for name in ("use_device", "use_cuda"))


def _activities_unknown(total: Sum) -> CannotTell:
    profiler = total.rows.profiler
    reason = f"whether this sum of `{total.field}` counts twice depends on `activities`, which is not known"
    return CannotTell(total.read, reason, gaps(profiler.option("activities")), about=profiler)


def _too_high(total: Sum, has_kernel_rows: bool) -> Problem:
    field, own = total.field, f"self_{total.field.removeprefix('self_')}"
    written = total.read.text if total.read.text.isidentifier() else field
    how = f"`total_average()` sums `{written}`" if total.is_by_torch else f"`{written}` is summed"
    if field == fields.SELF_DEVICE_TIME:
        message = f"{how} over operators and over their kernels"
        effect = "each kernel counts twice, so the total is about twice the device's time"
    else:
        message = f"{how} over rows that include one another"
        what, factor = ("an allocation", "2 to 5") if fields.option_for(field) else ("an operator's time", "2 to 4")
        effect = f"{what} counts again for each operator or label around it: totals are often {factor} times too high"
    needs_a_filter = fields.timed_device(field) is not None and has_kernel_rows
    help = f"use `{own}`, which leaves out a row's children"
    return Problem(
        rule="double-counted",
        severity="warning",
        site=total.read,
        message=message,
        effect=effect,
        help=f"sum `{own}` over only the rows with {_KERNELS_ONLY}" if needs_a_filter else help,
        label="counted more than once",
        related=[] if total.site.statement is total.read.statement else [(total.site, "summed here")],
        repair=repairs.replace_text(total.read, own, f"Use `{own}`", safe=False)
        if total.read.text == field and not needs_a_filter
        else None,
        habit=field,
    )
