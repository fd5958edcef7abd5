"""What a guard tests, when the analysis cannot tell whether it holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from proflint.finding import Location
from proflint.flow.domain.limits import LARGEST_CONDITION


class LoopId:
    """One run of a loop. It stands for the loop's index, which counts from 0."""

    __slots__ = ("began",)

    def __init__(self, began: int = 0) -> None:
        self.began = began
        """By the clock that dates the store's cells."""


class Origin(Enum):
    """Something that an unknown value may depend on."""

    UNSEEN = auto()  # The result of unseen code, which may differ by process or by moment.
    ENVIRONMENT = auto()  # A variable that a launcher gives to all processes alike.
    COMPARISON = auto()  # Two tests of one unknown value may exclude each other, unlike two flags.
    MEMBERSHIP = auto()  # A test with `in`, which is there to hold for several values.
    RANK = auto()
    VERSION = auto()
    FILES = auto()  # What is on disk.
    ACTION = auto()  # The `action_name` that Lightning gives to a profiler.
    CALLER = auto()  # An argument of the entry point, which a caller elsewhere in the project may tell.

    __hash__ = object.__hash__  # `Enum` has one in Python, and these are in nearly every set.


class Gap(NamedTuple):
    """A function that was not run, or a global that was not looked up. Another run can, if a verdict needs it."""

    file: str
    path: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Doubt:
    """Why a value cannot be known, for the coverage to tell."""

    location: Location
    reason: str


Source = LoopId | Origin | Gap | Doubt
Taint = frozenset[Source]
Terms = tuple[tuple[LoopId, int], ...]
Defaults = frozenset[str]
"""The defaults that a number rests on, as the user would write them: `--steps=20`."""

NO_TAINT: Taint = frozenset()
SETTINGS: Taint = frozenset({Origin.COMPARISON, Origin.MEMBERSHIP, Origin.ENVIRONMENT})
"""All that a test of the command line or the environment may depend on."""
NO_DEFAULTS: Defaults = frozenset()


@dataclass(frozen=True, slots=True)
class Atom:
    """The truth of one unknown value. If that is only a default, `usual` is what the default gives."""

    subject: object
    taint: Taint = field(default=NO_TAINT, compare=False)
    usual: bool | None = field(default=None, compare=False)
    defaults: Defaults = field(default=NO_DEFAULTS, compare=False)
    settles_on: bool | None = field(default=None, compare=False)
    """For a test such as `step >= first`, the answer that it keeps from some iteration on."""

    def __hash__(self) -> int:
        return hash(self.subject)


class NothingRaised:
    """The subject of the `Atom` that holds in the body of a `try`."""


@dataclass(frozen=True, slots=True)
class IndexTest:
    """Tests `constant + sum(factor * index)`: whether it is at least zero, is zero, or is divisible by `modulus`."""

    constant: int
    terms: Terms
    equality: bool
    modulus: int | None = None
    defaults: Defaults = field(default=NO_DEFAULTS, compare=False)

    @property
    def taint(self) -> Taint:
        return frozenset(loop for loop, _ in self.terms)


@dataclass(frozen=True, slots=True)
class Not:
    inner: Condition


@dataclass(frozen=True, slots=True)
class Both:
    left: Condition
    right: Condition
    leaves: tuple[Atom | IndexTest, ...] = field(compare=False)
    taint: Taint = field(compare=False)
    digest: int = field(compare=False)

    def __hash__(self) -> int:
        return self.digest


Condition = Atom | IndexTest | Not | Both
Guard = Condition | bool
Facts = tuple[tuple[Condition, bool], ...]
"""What is known to hold on the way to some place."""


def negate(guard: Guard) -> Guard:
    if isinstance(guard, bool):
        return not guard
    return guard.inner if isinstance(guard, Not) else Not(guard)


def both(left: Guard, right: Guard) -> Guard:
    if isinstance(left, bool):
        return left and right
    if isinstance(right, bool):
        return right and left
    joined = Both(
        left, right, leaves(left) + leaves(right), union(taint_of(left), taint_of(right)), hash((left, right))
    )
    return joined if len(joined.leaves) <= LARGEST_CONDITION else Atom(object(), taint_of(joined))


def either(left: Guard, right: Guard) -> Guard:
    return negate(both(negate(left), negate(right)))


def leaves(guard: Guard) -> tuple[Atom | IndexTest, ...]:
    if isinstance(guard, Not):
        return leaves(guard.inner)
    return guard.leaves if isinstance(guard, Both) else () if isinstance(guard, bool) else (guard,)


def taint_of(guard: Guard) -> Taint:
    while isinstance(guard, Not):
        guard = guard.inner
    return NO_TAINT if isinstance(guard, bool) else guard.taint


def union(first: Taint, second: Taint) -> Taint:
    """One of the two where that will do. Most values only pass a taint on, and so share it."""
    return second if first <= second else first if second <= first else first | second


@lru_cache(maxsize=1024)
def only_gaps(taint: Taint) -> Taint:
    """What a closer look could still find out, and why there is no more to find."""
    return frozenset(each for each in taint if isinstance(each, Gap | Doubt) or each is Origin.CALLER)


def varies(guard: Guard) -> bool:
    """Whether the guard may differ from one iteration of some loop to the next."""
    return LoopId in map(type, taint_of(guard))


def decide(guard: Guard, known: Callable[[Condition], bool | None]) -> Guard:
    """Simplifies `guard` with what is known of its parts."""
    if isinstance(guard, bool):
        return guard
    if isinstance(guard, Not):
        inner = decide(guard.inner, known)
        return guard if inner is guard.inner else negate(inner)
    answer = known(guard)
    if answer is not None:
        return answer
    if not isinstance(guard, Both):
        return guard
    left = decide(guard.left, known)
    right = left is not False and decide(guard.right, known)
    return guard if left is guard.left and right is guard.right else both(left, right)


def implied(condition: Condition, holds: bool = True) -> Iterator[tuple[Condition, bool]]:
    """The facts that follow from taking one side of a guard."""
    if isinstance(condition, Not):
        yield from implied(condition.inner, not holds)
    elif isinstance(condition, Both) and holds:
        yield from implied(condition.left)
        yield from implied(condition.right)
    else:
        yield condition, holds


def depends_on(facts: Facts, source: LoopId | Origin) -> bool:
    taints = [taint_of(condition) for condition, _ in facts]
    return any(source in each or (source is Origin.UNSEEN and _is_out_of_sight(each)) for each in taints)


def _is_out_of_sight(taint: Taint) -> bool:
    return Origin.ENVIRONMENT in taint or has_gap(taint)


def has_gap(taint: Taint) -> bool:
    return Gap in map(type, taint)


def go_together(first: Facts, second: Facts) -> bool:
    """Whether whatever reaches one of two places reaches the other. Unrelated flags may exclude each other."""
    one, other = ({fact for fact in facts if not varies(fact[0])} for facts in (first, second))
    return one <= other or other <= one
