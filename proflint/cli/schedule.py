"""`proflint schedule`."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import click

from proflint.cli import Failure
from proflint.model.schedule import Schedule
from proflint.report.terminal import echo, plural
from proflint.source.spelling import nearest

_MOST_LISTED_WINDOWS = 4
_COUNT = click.IntRange(min=0)


def _number(name: str, help: str, type: click.IntRange = _COUNT) -> Callable[[Any], Any]:
    spellings = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
    return click.option(*spellings, type=type, metavar="N", help=help)


@click.command("schedule", short_help="Draw which steps a schedule records.")
@click.argument("pasted", nargs=-1, metavar="[NAME=N]...")
@_number("wait", "Idle steps at the start of each cycle.")
@_number("warmup", "Steps that are traced and thrown away.")
@_number("active", "Recorded steps in each cycle.  [required]", click.IntRange(min=1))
@_number("repeat", "Cycles; 0 repeats until the profiler stops.")
@_number("skip_first", "Idle steps before the first cycle.")
@_number("skip_first_wait", "If not 0, the first cycle has no wait.")
@_number("steps", "Iterations of the loop, each ending in step().")
@click.pass_context
def command(context: click.Context, /, pasted: tuple[str, ...], **flags: int | None) -> None:
    """Draw which steps a torch.profiler.schedule records, and count its traces.

    The options are the arguments of schedule(), and are 0 unless given. You can also paste the arguments, as in
    wait=1, warmup=1, active=3, or the whole call in quotes; an option overrides them. Steps count from 0, as in a
    trace.
    """
    types: dict[str, Callable[[str], Any]] = {
        str(each.name): each.type for each in context.command.params if each.name in flags
    }
    numbers = dict(_pasted_numbers(" ".join(pasted), types))
    numbers |= {name: number for name, number in flags.items() if number is not None}
    if "active" not in numbers:
        raise click.UsageError("Missing option '--active'.")
    steps = numbers.pop("steps", None)
    schedule = Schedule(**{"wait": 0, "warmup": 0} | numbers)
    echo(f"steps    {schedule.draw(steps)}")
    for name, text in _facts(schedule, steps):
        echo(f"{name:<8} {text}")


def _pasted_numbers(text: str, types: dict[str, Callable[[str], Any]]) -> Iterator[tuple[str, int]]:
    text = re.sub(r"#.*", "", text)
    if call := re.fullmatch(r"[^(]*\((.*)\)[\s,]*", text, re.DOTALL):
        text = call[1]
    for item in filter(None, map(str.strip, re.split(r",|\s(?=\w+\s*=)", text))):
        name, equals, value = map(str.strip, item.partition("="))
        if not equals:
            raise Failure(f"cannot read '{item}'; name each number, as in wait=1, warmup=1, active=3")
        if name not in types:
            raise Failure(f"a schedule has no '{name}'; did you mean '{nearest(name, types)}'?")
        try:
            yield name, types[name](value)
        except click.BadParameter as error:
            raise Failure(f"{name}: {error.message}") from error


def _facts(schedule: Schedule, steps: int | None) -> Iterator[tuple[str, str]]:
    if steps is None:
        windows = _windows(schedule, schedule.repeat or 1, schedule.steps_needed)
        period = "step" if schedule.cycle == 1 else f"{schedule.cycle} steps"
        yield "records", windows if schedule.repeat else f"{windows}, and again every {period}"
        yield "traces", plural(schedule.repeat, "trace") if schedule.repeat else "one for each cycle"
    else:
        yield "records", _windows(schedule, schedule.traces(steps) - schedule.opens_window(steps), steps)
        yield "traces", _traces(schedule, steps)
    windows = f"{schedule.repeat} windows" if schedule.repeat > 1 else "the window"
    needs = f"{plural(schedule.steps_needed, 'step')} to fill {windows if schedule.repeat else 'the first window'}"
    if steps is not None and steps < schedule.steps_needed:
        needs += f"; the loop is {schedule.steps_needed - steps} short"
    yield "needs", needs


def _windows(schedule: Schedule, count: int, steps: int) -> str:
    def describe(index: int) -> str:
        window = schedule.window(index)
        last = min(window.stop, steps) - 1
        return str(last) if last == window.start else f"{window.start}-{last}"

    if not count:
        return "nothing"
    listed = [describe(index) for index in range(min(count, _MOST_LISTED_WINDOWS))]
    if count > _MOST_LISTED_WINDOWS:
        listed[-1:] = ["...", describe(count - 1)]
    return f"{'step' if schedule.recorded(steps) == 1 else 'steps'} {', '.join(listed)}"


def _traces(schedule: Schedule, steps: int) -> str:
    traces = schedule.traces(steps)
    if not traces:
        return f"0 traces; recording starts after {plural(schedule.first_recorded, 'step')}"
    which = "it" if traces == 1 else "the last"
    if schedule.opens_window(steps):
        return f"{plural(traces, 'trace')}; {which} is empty, because the loop ends just as its window opens"
    if partial := schedule.recorded(steps) % schedule.active:
        return f"{plural(traces, 'trace')}; {which} holds only {partial} of {schedule.active} steps"
    return plural(traces, "trace")
