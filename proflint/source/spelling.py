"""Suggestions for misspelt names."""

from collections.abc import Iterable
from functools import lru_cache


def nearest(name: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The known name most like `name`, if their similarity, from 0 to 1, reaches `cutoff`."""
    from difflib import get_close_matches

    by_plain_form = {candidate.lower().replace("_", "-"): candidate for candidate in known}
    plain = name.lower().replace("_", "-")
    # Part of a name is a better clue than a likeness: `nested` means `nested-profiler`, not `never-stopped`.
    containing = [candidate for candidate in by_plain_form if plain in candidate]
    matches = get_close_matches(plain, containing or by_plain_form, n=1, cutoff=cutoff)
    return by_plain_form[matches[0]] if matches else None


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """Stricter than `nearest`, for where a likeness is the evidence of a mistake and not just a hint."""
    return _near_miss(name, frozenset(known))


@lru_cache(maxsize=256)
def _near_miss(name: str, known: frozenset[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name, known, n=1, cutoff=0.75)), None)


def require_rule(name: str) -> str:
    from proflint.catalog import rule_names

    if name not in rule_names():
        raise ValueError(f"unknown rule '{name}'; did you mean '{nearest(name, rule_names())}'?")
    return name
