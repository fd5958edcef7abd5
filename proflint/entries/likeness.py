"""Tells which launches of one script must come out alike, so that a sweep over learning rates is judged once.

One pass shows which settings have decided nothing. Two launches are alike if they differ only in those, or in the
length of a loop that is long enough in both.
"""

import re
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from proflint.checks.settings import settings_in
from proflint.entries.launched import Outcome
from proflint.flow.domain.conditions import leaves, varies
from proflint.flow.domain.launch import Launch, Word
from proflint.flow.domain.settings import settings_among
from proflint.flow.replay.histories import histories
from proflint.flow.timeline.events import Loop, Maybe, events_in, walk

_NAME = re.compile(r"-{1,2}[A-Za-z][\w.-]*(?==|\Z)|\+{0,2}[\w./-]+(?==)")
_LONGEST_COUNTED = 4
"""A program that asks how many arguments it has only wants to know whether there are few."""


class Likeness(NamedTuple):
    """The parts of a launch that one pass has shown to matter."""

    idle: frozenset[str]
    """The names of the settings that have decided nothing."""
    floors: frozenset[tuple[str, int]]
    """Pairs of a setting that counts a loop's iterations, and the count beyond which more change nothing."""
    variables: tuple[str, ...]
    """The environment variables that were read and are not idle."""
    positions: tuple[int, ...]
    """The positions that were read straight from `sys.argv`."""
    reads_arguments: bool
    files: tuple[str, ...]
    """The configuration files that were asked for."""

    @classmethod
    def of(cls, outcome: Outcome) -> "Likeness":
        run = outcome.run
        deciding = {_plain(spelling) for given in outcome.settings() for spelling in given.spellings}
        idle = frozenset(_plain(spelling) for given in run.given for spelling in given.spellings) - deciding
        floors = frozenset(_floors(outcome))
        variables, positions = tuple(sorted(run.variables - idle)), tuple(sorted(run.positions))
        return cls(idle, floors, variables, positions, run.has_read_arguments, tuple(sorted(run.files)))

    def key(self, launch: Launch) -> Hashable:
        """Returns a key that is equal for launches that are alike."""
        known, prefixes = launch.environment.variables, launch.environment.unknown_prefixes
        variables = [(name in known, name.startswith(prefixes)) for name in self.variables]
        spelled = [(word.text, bool(word.doubts), word.is_several, word.is_default) for word in self.words(launch)]
        count = min(len(launch.arguments), _LONGEST_COUNTED)
        stale = tuple(filter(launch.may_have_written, self.files))
        return launch.folder, launch.ranks, launch.is_certain, count, stale, *variables, *spelled

    def words(self, launch: Launch) -> Iterator[Word]:
        """Yields the variables and arguments of a launch that can change its verdict."""
        arguments, variables = launch.arguments, launch.environment.variables
        yield from (self._capped(name, variables[name]) for name in self.variables if name in variables)
        yield from (arguments[position] for position in self.positions if position < len(arguments))
        # Any number of unknown words may override all that comes before them, except the name of a subcommand.
        first = max((at for at, word in enumerate(arguments) if word.is_several), default=0)
        is_idle, takes_a_value, setting = False, False, ""
        for at, word in enumerate(arguments if self.reads_arguments else ()):
            name, is_dashed = _NAME.match(word.text), word.text.startswith("-")
            is_value = takes_a_value and not word.is_several and not (name and is_dashed)
            if not is_value:
                setting = _plain(name[0]) if name else ""
                is_idle = name is not None and (at < first or setting in self.idle)
            takes_a_value = not is_value and is_dashed and "=" not in word.text
            if not is_idle or "~" in word.text:
                yield self._capped(setting, word)

    def _capped(self, setting: str, word: Word) -> Word:
        """Lowers a number of iterations to its floor, so that all larger ones compare equal."""
        name, equals, number = word.text.rpartition("=")
        floor = dict(self.floors).get(setting)
        is_beyond = (
            floor is not None and not word.doubts and re.fullmatch(r"[1-9]\d{0,9}", number) and int(number) > floor
        )
        return replace(word, text=f"{name}{equals}{floor}") if is_beyond else word


def _floors(outcome: Outcome) -> Iterator[tuple[str, int]]:
    """Yields each setting that does nothing but count a loop, with that count.

    There are none unless the pass is sound, and each schedule ends in time or has a loop without a bound.
    """
    timeline = outcome.timeline
    if outcome.judgement.problems or any(
        varies(guard) for event in events_in(timeline.body) for guard, _ in event.constraints
    ):
        return
    for history in histories(timeline):
        end = history.profiler.exact_schedule and history.profiler.exact_schedule.end
        if not end or (history.steps.high is not None and history.steps.low <= end):
            return
    loops = [node for node in walk(timeline.body) if isinstance(node, Loop)]
    others = settings_among(
        default
        for node in walk(timeline.body)
        if isinstance(node, Maybe)
        for leaf in leaves(node.guard)
        for default in leaf.defaults
    )
    others |= settings_in(replace(timeline, body=[]))
    for given in (setting for setting in outcome.settings() if not setting.was_tested and setting not in others):
        count, *differing = {loop.count for loop in loops if given in loop.defaults} or {None}
        if count and not differing and count.low > 1 and given.endswith(f"={count.exact}"):
            yield from ((_plain(spelling), count.low) for spelling in given.spellings)


def _plain(spelling: str) -> str:
    """Gives `--max-steps`, `+max_steps` and `max_steps` one spelling."""
    return spelling.lstrip("-+").replace("-", "_")
