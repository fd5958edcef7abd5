"""What a guard tests, when the analysis cannot tell whether it holds."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from proflint.finding import Location
from proflint.flow.domain.limits import LARGEST_CONDITION
from proflint.source.memory import remembered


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
    HANDLER = auto()  # What a trace handler has assigned.
    ACTION = auto()  # The `action_name` that Lightning gives to a profiler.
    CALLER = auto()  # An argument of the entry point, which a caller elsewhere in the project may tell.

    __hash__ = object.__hash__  # `Enum` has one in Python, and these are in nearly every set.


class Gap(NamedTuple):
    """A function that was not run, or a global that was not looked up. Another run can, if a verdict needs it."""

    file: str
    path: tuple[str, ...]


class Doubt(Struct, frozen=True):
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


class Unchanged(str):
    """Among the defaults, an attribute that keeps its number only if the library that has its object leaves it be."""


class _Keyed:
    """Equal to another by its `key`, which is made of tuples so that Python hashes it without a call."""

    __slots__ = ("key", "taint")
    key: Hashable
    taint: Taint

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Atom(_Keyed):
    """The truth of the unknown value in `key`. If that is only a default, `usual` is what the default gives."""

    __slots__ = ("defaults", "settles_on", "usual")

    def __init__(
        self,
        key: Hashable,
        taint: Taint = NO_TAINT,
        usual: bool | None = None,
        defaults: Defaults = NO_DEFAULTS,
        settles_on: bool | None = None,
    ) -> None:
        self.key, self.taint = key, taint
        self.usual, self.defaults = usual, defaults
        self.settles_on = settles_on
        """For a test such as `step >= first`, the answer that it keeps from some iteration on."""


class NothingRaised:
    """The key of the `Atom` that holds in the body of a `try`."""


class Jumped(Struct, eq=False):
    """The key of the `Atom` that holds if a jump was taken, under a guard that holds only for that iteration."""

    guard: Condition


class IndexTest(_Keyed):
    """Tests `constant + sum(factor * index)`: whether it is at least zero, is zero, or is divisible by `modulus`."""

    __slots__ = ("bound", "constant", "defaults", "equality", "modulus", "terms")

    def __init__(
        self,
        constant: int,
        terms: Terms,
        equality: bool,
        modulus: int | None = None,
        defaults: Defaults = NO_DEFAULTS,
        bound: int = 0,
    ) -> None:
        self.bound = bound
        """The number that the program compares with."""
        self.key = self.constant, self.terms, self.equality, self.modulus = constant, terms, equality, modulus
        self.taint, self.defaults = frozenset(loop for loop, _ in terms), defaults


class Not(_Keyed):
    __slots__ = ("inner",)

    def __init__(self, inner: Condition) -> None:
        self.key, self.taint, self.inner = (inner.key,), inner.taint, inner


class Both(_Keyed):
    __slots__ = ("keys", "leaves", "left", "right")

    def __init__(self, left: Condition, right: Condition) -> None:
        self.key, self.taint = (left.key, right.key), union(left.taint, right.taint)
        self.left, self.right, self.leaves = left, right, leaves(left) + leaves(right)
        self.keys: tuple[Hashable, ...] = (self.key, *keys_in(left), *keys_in(right))


Condition = Atom | IndexTest | Not | Both
Guard = Condition | bool
Constraint = tuple[Condition, bool]
Constraints = tuple[Constraint, ...]
"""What is known to hold on the way to some place."""
Assumed = dict[Hashable, Constraint]
"""The same by key. Branches share one, so it is replaced and never changed."""


def negate(guard: Guard) -> Guard:
    return not guard if isinstance(guard, bool) else opposite(guard)


def opposite(condition: Condition) -> Condition:
    return condition.inner if type(condition) is Not else Not(condition)


def both(left: Guard, right: Guard) -> Guard:
    if isinstance(left, bool):
        return left and right
    if isinstance(right, bool):
        return right and left
    if left.key == right.key:
        return left
    if left.key == (right.key,) or right.key == (left.key,):
        return False
    joined = Both(left, right)
    return joined if len(joined.leaves) <= LARGEST_CONDITION else Atom(object(), joined.taint)


def either(left: Guard, right: Guard) -> Guard:
    return negate(both(negate(left), negate(right)))


def leaves(guard: Guard) -> tuple[Atom | IndexTest, ...]:
    if isinstance(guard, Not):
        return leaves(guard.inner)
    return guard.leaves if isinstance(guard, Both) else () if isinstance(guard, bool) else (guard,)


def keys_in(condition: Condition) -> tuple[Hashable, ...]:
    """Of all the constraints that could decide a part of it."""
    if type(condition) is Not:
        condition = condition.inner
    return condition.keys if type(condition) is Both else (condition.key,)


def taint_of(guard: Guard) -> Taint:
    return NO_TAINT if isinstance(guard, bool) else guard.taint


def union(first: Taint, second: Taint) -> Taint:
    """One of the two where that will do. Most values only pass a taint on, and so share it."""
    return second if first <= second else first if second <= first else first | second


@remembered
def only_gaps(taint: Taint) -> Taint:
    """What a closer look could still find out, and why there is no more to find."""
    return frozenset(source for source in taint if type(source) in (Gap, Doubt) or source is Origin.CALLER)


@remembered
def only_unrun(taint: Taint) -> Taint:
    return frozenset(source for source in taint if type(source) is Gap)


def varies(guard: Guard) -> bool:
    """Whether the guard may differ from one iteration of some loop to the next."""
    return LoopId in map(type, taint_of(guard))


def decide(guard: Guard, known: Callable[[Condition], bool | None]) -> Guard:
    """Simplifies `guard` with what is known of its parts."""
    if type(guard) is Not:
        inner = decide(guard.inner, known)
        return guard if inner is guard.inner else negate(inner)
    if isinstance(guard, bool):
        return guard
    if (answer := known(guard)) is not None:
        return answer
    if type(guard) is not Both:
        return guard
    left = decide(guard.left, known)
    right = left is not False and decide(guard.right, known)
    return guard if left is guard.left and right is guard.right else both(left, right)


def implied(condition: Condition, holds: bool) -> Constraints:
    """The constraints that follow from taking one side of a guard."""
    if type(condition) is Not:
        condition, holds = condition.inner, not holds
    if type(condition) is Both and holds:
        return implied(condition.left, True) + implied(condition.right, True)
    return ((condition, holds),)


def common(first: Assumed, second: Assumed) -> Assumed:
    return {key: constraint for key, constraint in first.items() if key in second and second[key][1] is constraint[1]}


def depends_on(constraints: Constraints, source: LoopId | Origin) -> bool:
    taints = [taint_of(condition) for condition, _ in constraints]
    return any(source in sources or (source is Origin.UNSEEN and _is_out_of_sight(sources)) for sources in taints)


def _is_out_of_sight(taint: Taint) -> bool:
    return Origin.ENVIRONMENT in taint or has_gap(taint)


@remembered
def has_gap(taint: Taint) -> bool:
    return Gap in map(type, taint)


def gaps_in(constraints: Constraints) -> Taint:
    """What a closer look could still find out about the guards on the way to a place."""
    return NO_TAINT.union(*(only_gaps(guard.taint) for guard, _ in constraints))


def are_compatible(constraints: Constraints) -> bool:
    """Whether they can all hold at once, as far as their own parts tell."""
    known: dict[Condition, bool] = {
        constraint: holds for constraint, holds in constraints if not isinstance(constraint, Both)
    }
    return all(decide(condition, known.get) is not (not holds) for condition, holds in constraints)


def go_together(first: Constraints, second: Constraints) -> bool:
    """Whether whatever reaches one of two places reaches the other. Unrelated flags may exclude each other."""
    one, other = (
        {constraint for constraint in constraints if not varies(constraint[0])} for constraints in (first, second)
    )
    return one <= other or other <= one
