"""What a guard tests, when the analysis cannot tell whether it holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto


@dataclass(frozen=True, eq=False, slots=True)
class LoopId:
    """One run of a loop. It stands for the loop's index, which counts from 0."""


class Origin(Enum):
    """Something that an unknown value may depend on."""

    UNSEEN = auto()  # The result of unseen code, which may differ by process or by moment.
    RANK = auto()
    VERSION = auto()
    FILES = auto()  # What is on disk.
    ACTION = auto()  # The `action_name` that Lightning gives to a profiler.


Taint = frozenset[LoopId | Origin]
Terms = tuple[tuple[LoopId, int], ...]
Defaults = frozenset[str]
"""The defaults that a number rests on, as the user would write them: `--steps=20`."""

NO_TAINT: Taint = frozenset()
NO_DEFAULTS: Defaults = frozenset()
_LARGEST = 16


@dataclass(frozen=True, slots=True)
class Atom:
    """The truth of one unknown value. If that is only a default, `usual` is what the default gives."""

    subject: object
    taint: Taint = field(default=NO_TAINT, compare=False)
    usual: bool | None = field(default=None, compare=False)
    defaults: Defaults = field(default=NO_DEFAULTS, compare=False)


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
    joined = Both(left, right, leaves(left) + leaves(right), hash((left, right)))
    return joined if len(joined.leaves) <= _LARGEST else Atom(object(), taint_of(joined))


def either(left: Guard, right: Guard) -> Guard:
    return negate(both(negate(left), negate(right)))


def leaves(guard: Guard) -> tuple[Atom | IndexTest, ...]:
    if isinstance(guard, Not):
        return leaves(guard.inner)
    return guard.leaves if isinstance(guard, Both) else () if isinstance(guard, bool) else (guard,)


def taint_of(guard: Guard) -> Taint:
    return NO_TAINT.union(*(leaf.taint for leaf in leaves(guard)))


def varies(guard: Guard) -> bool:
    """Whether the guard may differ from one iteration of some loop to the next."""
    return any(isinstance(source, LoopId) for source in taint_of(guard))


def decide(guard: Guard, known: Callable[[Condition], bool | None]) -> Guard:
    """Simplifies `guard` with what is known of its parts."""
    if isinstance(guard, bool):
        return guard
    if isinstance(guard, Not):
        return negate(decide(guard.inner, known))
    answer = known(guard)
    if answer is not None:
        return answer
    if not isinstance(guard, Both):
        return guard
    left, right = decide(guard.left, known), decide(guard.right, known)
    return guard if left == guard.left and right == guard.right else both(left, right)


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
    return any(source in taint_of(condition) for condition, _ in facts)


def go_together(first: Facts, second: Facts) -> bool:
    """Whether whatever reaches one of two places reaches the other. Unrelated flags may exclude each other."""
    one, other = ({fact for fact in facts if not varies(fact[0])} for facts in (first, second))
    return one <= other or other <= one
