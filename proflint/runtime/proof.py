"""A rule's proof: its two programs, and what `rule.toml` says that they show."""

from dataclasses import dataclass
from pathlib import Path

from proflint.catalog import Rule
from proflint.runtime.expectation import DeclarationError, Expectation, unsound
from proflint.runtime.interpreter import Device
from proflint.runtime.observation import Observation


@dataclass(frozen=True, slots=True)
class Proof:
    bad: Path
    good: Path
    symptoms: tuple[Expectation, ...]
    """`bad.py` must show one of those that apply to the torch at hand."""
    expectation: Expectation
    requires: tuple[str, ...]
    """The modules that the programs import, apart from torch."""

    def good_differences(self, run: Observation, device: Device) -> list[str]:
        """Each way in which a run falls short of the profile that `good.py` must give."""
        flaws = [flaw for trace in run.traces for flaw in unsound(trace, on_gpu=device == "cuda")]
        return list(dict.fromkeys([*self.expectation.differences(run), *flaws]))


def needs_proof(rule: Rule) -> bool:
    """Rules about files and comments make no claim about torch."""
    return rule.family != "files"


def required_modules(rule: Rule) -> tuple[str, ...]:
    return tuple(rule.declaration.get("requires", ()))


def load_proof(rule: Rule) -> Proof:
    bad, good = rule.folder / "bad.py", rule.folder / "good.py"
    for program in (bad, good):
        if not program.is_file():
            raise DeclarationError(f"there is no {program.name}")
    symptoms = rule.declaration.get("bad")
    if not isinstance(symptoms, list) or not symptoms:
        raise DeclarationError("rule.toml has no [[bad]] table")
    expectation = _parse(rule.declaration.get("good"), "[good]")
    if not expectation.traces or not any(expectation.events.values()):
        raise DeclarationError("[good] in rule.toml: needs `traces` and `events`")
    return Proof(
        bad, good, tuple(_parse(symptom, "[[bad]]") for symptom in symptoms), expectation, required_modules(rule)
    )


def _parse(table: object, heading: str) -> Expectation:
    try:
        return Expectation.parse(table)
    except DeclarationError as error:
        raise DeclarationError(f"{heading} in rule.toml: {error}") from None
