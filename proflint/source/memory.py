"""Answers that are kept for the next look at the same files, as after an edit, and let go between projects."""

import gc
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar, cast

F = TypeVar("F", bound=Callable[..., object])

_clearing: list[Callable[[], None]] = []


def remembered(most: int) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        cached = lru_cache(most)(function)
        _clearing.append(cached.cache_clear)
        return cast(F, cached)

    return decorate


def forget() -> None:
    for clear in _clearing:
        clear()
    gc.collect(1)  # The oldest generation has the modules, which take long to walk and never go.
