"""What users see when a profile goes wrong, as `rules/symptoms.toml` describes it, and which of it a text speaks of."""

import re
from dataclasses import dataclass, field
from functools import cache

from proflint.catalog import RULES_FOLDER, read_toml


@dataclass(frozen=True)
class Symptom:
    title: str
    says: list[str]
    diagnoses: list[str] = field(default_factory=list)
    text: str = ""
    causes: list[list[str]] = field(default_factory=list)
    """Each a cause, and then the rules that report it."""
    advice: str = ""


@cache
def symptoms() -> tuple[Symptom, ...]:
    return tuple(Symptom(**entry) for entry in read_toml(RULES_FOLDER / "symptoms.toml")["symptom"])


def best_matches(text: str) -> list[Symptom]:
    """For a few words, or a whole log. Several if they fit equally well."""
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # A log may be coloured.
    # Beside an exception, the rest of a log is chatter: its "step 0" is no symptom.
    telling = [line for line in text.splitlines() if re.search(r"\wError\b", line)] or text.splitlines()
    lines = {frozenset(_words(line)) for line in telling}
    fits = [(max(_fit(phrase, lines) for phrase in [each.title, *each.says]), each) for each in symptoms()]
    best = max(fit for fit, _ in fits)
    return [symptom for fit, symptom in fits if fit and fit == best]


def _fit(phrase: str, lines: set[frozenset[str]]) -> int:
    wanted = [set(either.split("|")) for either in _words(phrase, joined_by="|")]
    return len(wanted) if any(all(either & line for either in wanted) for line in lines) else 0


def _words(text: str, joined_by: str = "") -> list[str]:
    return re.findall(rf"[\w{joined_by}]+", re.sub("['\u2019]", "", text.lower()))
