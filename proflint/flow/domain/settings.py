"""Where a value comes from. One from a configuration file is a default, and one under a launch is certain."""

from __future__ import annotations

from collections.abc import Iterable

from proflint.flow.domain.conditions import Atom, Condition, Constraints, decide, leaves
from proflint.flow.domain.site import Site


class Setting(str):
    """A default as the user would write it, `train.steps=8`, with the place that sets it."""

    key: str
    """The last part of its name."""
    site: Site

    @classmethod
    def at(cls, site: Site, path: tuple[str, ...], written: str) -> Setting:
        return cls.spelled(f"{'.'.join(path)}={written}", path[-1] if path else "", site)

    @classmethod
    def spelled(cls, text: str, key: str, site: Site) -> Setting:
        setting = cls(text)
        setting.key, setting.site = key, site
        return setting


class Given(Setting):
    """A setting as a launch leaves it. It decides guards as a literal does, and only tells where a value is set."""

    spellings: tuple[str, ...]
    """The flags, keys or variables by which a launch can set it."""
    is_default: bool
    """Whether whoever starts the launch can still change it, so that a finding which hangs on it is a warning."""
    was_tested = False
    """Whether it has decided a guard, a key or a file."""


def is_certain(defaults: Iterable[str]) -> bool:
    """Whether a value that rests on these settings can be nothing else."""
    return all(isinstance(setting, Given) for setting in defaults)


def decides(defaults: Iterable[str]) -> bool:
    """Like `is_certain`, for a value that is about to be tested. That is noted on its settings."""
    for setting in defaults:
        if not isinstance(setting, Given):
            return False
        setting.was_tested = True
    return True


def settings_among(defaults: Iterable[str]) -> frozenset[Setting]:
    return frozenset(default for default in defaults if isinstance(default, Setting))


def by_the_files(condition: Condition) -> bool | None:
    """Whether it holds with the settings as they are, if those alone decide it."""
    atoms = (leaf for leaf in leaves(condition) if isinstance(leaf, Atom) and settings_among(leaf.defaults))
    usual: dict[Condition, bool | None] = {atom: atom.usual for atom in atoms}
    answer = decide(condition, usual.get) if usual else None
    return answer if isinstance(answer, bool) else None


def contradict_settings(constraints: Constraints) -> bool:
    """Whether a place is reached only with other settings than those in the files."""
    return any(by_the_files(condition) is (not holds) for condition, holds in constraints)
