"""Values that come from a configuration file. Each is a default: another file or a command line may change it."""

from __future__ import annotations

from collections.abc import Iterable

from proflint.flow.domain.conditions import Atom, Condition, Facts, decide, leaves
from proflint.flow.domain.site import Site


class Setting(str):
    """A default as the user would write it, `train.steps=8`, with the place that sets it."""

    key: str
    """The last part of its name."""
    site: Site

    @classmethod
    def at(cls, site: Site, path: tuple[str, ...], written: str) -> Setting:
        setting = cls(f"{'.'.join(path)}={written}")
        setting.key, setting.site = path[-1] if path else "", site
        return setting


def settings_among(defaults: Iterable[str]) -> frozenset[Setting]:
    return frozenset(each for each in defaults if isinstance(each, Setting))


def by_the_files(condition: Condition) -> bool | None:
    """Whether it holds with the settings as they are, if those alone decide it."""
    atoms = (each for each in leaves(condition) if isinstance(each, Atom) and settings_among(each.defaults))
    usual: dict[Condition, bool | None] = {each: each.usual for each in atoms}
    answer = decide(condition, usual.get) if usual else None
    return answer if isinstance(answer, bool) else None


def contradict_settings(facts: Facts) -> bool:
    """Whether a place is reached only with other settings than those in the files."""
    return any(by_the_files(condition) is (not holds) for condition, holds in facts)
