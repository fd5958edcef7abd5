"""The table of rules, and the three answers that a rule can give.

A rule is a function of one subject, such as a profiler's `History`. It returns None if the subject is sound, a
`Problem` if it is faulty, and `CannotTell` if it lacks something. It may yield several answers instead. The third
answer is the one source of the further runs that the analysis makes, and of what the coverage says was not checked.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec import Struct

from proflint.checks.problem import Problem
from proflint.flow.domain.conditions import NO_TAINT, Origin, Source, Taint
from proflint.flow.domain.site import Site
from proflint.flow.replay.history import History
from proflint.flow.timeline.events import Timeline
from proflint.flow.timeline.tracked import LightningProfiler, Profiler
from proflint.model.signatures import Version
from proflint.syntax.facts import Definition


class CannotTell(Struct, frozen=True):
    site: Site | None = None
    reason: str = ""
    """What the coverage says if the analysis ends with this answer. It names the unknown, and is true at `site`."""
    lacks: Taint = NO_TAINT
    """What may supply it: a `Gap` has that function run, and `Origin.CALLER` has the entry point's callers run."""
    sound_with: int | None = None
    """If only the length of a loop is lacking, the number of steps with which the profiler is sound."""
    searches: Sequence[Definition] = ()
    """The functions below which another profiler is to be looked for."""
    about: Profiler | LightningProfiler | None = None
    """A rule on a `History` or a `Stage` need not say. For any other, None stands for every profiler of the pass."""
    is_about_guards: bool = False
    """Whether only guards are lacking, for which a helper is run but not what that helper calls in other modules."""
    may_crash: bool = False
    """Whether the program crashes on some path, for all that is known. No safe fix brings such a doubt."""
    asked_by: str = ""
    """The name of the rule's function, which is filled in for `proflint debug`."""


def look_into(sources: Iterable[Source]) -> CannotTell | None:
    """The answer for a subject that is sound unless these functions or callers show otherwise."""
    return CannotTell(lacks=lacks) if (lacks := frozenset(sources)) else None


LOOK_AT_CALLERS = CannotTell(lacks=frozenset({Origin.CALLER}))

Verdict = Problem | CannotTell | None


class Context(Struct, frozen=True):
    """What a rule may read beside its subject."""

    timeline: Timeline
    histories: list[History]
    torch_version: Version | None


Rule = Callable[[Any, Context], Verdict | Iterable[Verdict]]
AnyRule = TypeVar("AnyRule", bound=Rule)

RULES: dict[type, list[Rule]] = defaultdict(list)
"""By the type of their subject: `History`, `Timeline`, or one of a timeline's records."""


def rule(subject: type) -> Callable[[AnyRule], AnyRule]:
    """Registers a function, which is then called for each subject of this type."""

    def register(function: AnyRule) -> AnyRule:
        RULES[subject].append(function)
        return function

    return register
