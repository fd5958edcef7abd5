"""What proflint saw of each profiler, and what it could not check."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from proflint.finding import Location, Related

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ProfilerCoverage:
    """One call that builds a profiler, over all the ways in which the program gets there."""

    location: Location
    kind: str
    """Its class, such as `torch.profiler.profile`."""
    schedules: tuple[str, ...] = ()
    """Each schedule that it may have, as arguments with `?` for an unknown number. Empty if it has none."""
    drawings: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    """How often it is stepped: `8`, `at most 20` or `unknown`."""
    started: tuple[Location, ...] = ()
    stepped: tuple[Location, ...] = ()
    stopped: tuple[Location, ...] = ()
    reasons: tuple[Related, ...] = ()
    """Each thing that could not be checked, at its place, with what to try next."""
    sound_with_steps: int | None = None
    """If nothing is unknown but the length of its loop, how many steps that loop needs."""

    @property
    def checked(self) -> Literal["fully", "partly"]:
        return "partly" if self.reasons else "fully"

    @property
    def path(self) -> str:
        return self.location.path

    @property
    def line(self) -> int:
        return self.location.line

    @property
    def start(self) -> tuple[str, int, int, int]:
        return self.path, self.location.cell or 0, self.line, self.location.column

    @property
    def paths(self) -> set[str]:
        """The files that have a part in it."""
        return {each.path for each in (self.location, *self.started, *self.stepped, *self.stopped)}


def once_per_constructor(profilers: Iterable[ProfilerCoverage]) -> list[ProfilerCoverage]:
    """In reading order."""
    merged: dict[Location, ProfilerCoverage] = {}
    for each in profilers:
        known = merged.get(each.location, each)
        merged[each.location] = replace(
            known,
            schedules=_union(known.schedules, each.schedules),
            drawings=_union(known.drawings, each.drawings),
            steps=_union(known.steps, each.steps),
            started=_union(known.started, each.started),
            stepped=_union(known.stepped, each.stepped),
            stopped=_union(known.stopped, each.stopped),
            reasons=_union(known.reasons, each.reasons),
            sound_with_steps=_steps_for_both(known, each),
        )
    return sorted(merged.values(), key=lambda each: each.start)


def _steps_for_both(*profilers: ProfilerCoverage) -> int | None:
    needed = [profiler.sound_with_steps for profiler in profilers if profiler.reasons]
    return max(filter(None, needed)) if needed and all(needed) else None


def _union(first: tuple[T, ...], second: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(first + second))
