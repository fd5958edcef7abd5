"""`--show-profilers`, and the line after the count of findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from proflint.report.places import describe
from proflint.report.terminal import paint, plural, printable

if TYPE_CHECKING:
    from proflint.coverage import ProfilerCoverage
    from proflint.finding import Location


def tally(profilers: Sequence[ProfilerCoverage]) -> str:
    if not profilers:
        return "No profiler was found."
    if not any(profiler.reasons for profiler in profilers):
        return f"Found {plural(len(profilers), 'profiler')}, checked fully."
    needed = sorted(profiler.sound_with_steps for profiler in profilers if profiler.sound_with_steps)
    in_part = sum(bool(profiler.reasons) for profiler in profilers) - len(needed)
    states = [*([_needing(needed)] if needed else []), *([f"{in_part} checked only in part"] if in_part else [])]
    return f"Found {plural(len(profilers), 'profiler')}, {', '.join(states)}."


def _needing(steps: list[int]) -> str:
    """For the profilers of which only the length of the loop is unknown."""
    least = f"{steps[0]} to " * (steps[0] < steps[-1]) + plural(steps[-1], "step")
    return f"{len(steps)} whose loop{'s' * (len(steps) > 1)} must have at least {least}"


def coverage_line(profilers: Sequence[ProfilerCoverage]) -> str:
    has_gaps = any(profiler.reasons for profiler in profilers)
    return tally(profilers) + (" --show-profilers says what could not be checked." if has_gaps else "")


def headline(profiler: ProfilerCoverage) -> str:
    return f"{profiler.kind}, checked {'fully' if profiler.checked == 'fully' else 'in part'}"


def notes(profiler: ProfilerCoverage) -> Iterator[tuple[str, str]]:
    """Each with its name."""

    def places(locations: Sequence[Location]) -> str:
        return ", ".join(map(describe, locations)) or "nowhere that proflint can see"

    if profiler.schedules or profiler.started:
        yield "schedule", "; or ".join(profiler.schedules) or "none, so it records everything"
        yield from (("", drawing) for drawing in profiler.drawings)
        yield from [("steps", "; or ".join(profiler.steps))] if profiler.steps else []
        yield "started", places(profiler.started)
        yield from [("stepped", places(profiler.stepped))] if profiler.schedules or profiler.stepped else []
        yield "stopped", places(profiler.stopped)
    yield from (("gap", f"{describe(reason.location)}: {reason.message}") for reason in profiler.reasons)


def render_profilers(profilers: Sequence[ProfilerCoverage], format: str, colour: bool) -> str:
    if format == "json":
        from proflint.report.json_format import render_profilers_json

        return render_profilers_json(profilers)
    blocks = []
    for profiler in profilers:
        rows = [paint(f"{describe(profiler.location)}: {headline(profiler)}", "strong", colour)]
        if format == "text":
            rows += [f"{paint(f'  {name:<9}', 'note', colour)}{printable(note)}" for name, note in notes(profiler)] + [
                ""
            ]
        blocks += rows
    return "\n".join([*blocks, tally(profilers)])
