"""Sets what the linter said about a program against what its run left behind."""

import tempfile
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from proflint.finding import Finding
from tests.differential.draft import Program, Wanted
from tests.differential.faults import SECOND_FAULTS
from tests.differential.runner import Outcome, write_files

LEAST_CAUGHT = 0.98


class Truth(Enum):
    CRASHED = "crashed"
    NOTHING = "recorded nothing"
    PARTIAL = "recorded a part"
    COMPLETE = "complete"


class Disagreement(Enum):
    FALSE_ALARM = "a finding on a program without a fault"
    FALSE_ERROR = "an error on a complete profile"
    MISS = "no finding on a crash or an empty profile"
    HIDDEN = "one of two faults is not reported"
    LINTER_CRASH = "the linter crashed"
    BAD_PROGRAM = "the generator's own bug: no fault, yet the profile is not complete"


def judge(wanted: Wanted, outcome: Outcome) -> Truth:
    """Goes by the run alone; it is not told whether the program has a fault."""
    if outcome.status != 0:
        return Truth.CRASHED
    if not any([*outcome.traces, *outcome.tables, outcome.stacks]):
        return Truth.NOTHING
    full_windows = {
        "traces": sum(batches >= wanted.batches for batches in outcome.traces),
        "tables": sum(batches >= wanted.batches for batches in outcome.tables),
        "stacks": int(outcome.stacks > 0),
    }
    return Truth.COMPLETE if all(full_windows[kind] >= wanted.windows for kind in wanted.outputs) else Truth.PARTIAL


@dataclass(frozen=True)
class Case:
    program: Program
    outcome: Outcome
    findings: list[Finding]
    linter_crash: str = ""
    due: frozenset[str] = frozenset()
    """For a program with two faults, the rules that each of them trips alone."""

    @property
    def truth(self) -> Truth:
        return judge(self.program.wanted, self.outcome)

    @property
    def is_lost(self) -> bool:
        return self.truth in (Truth.CRASHED, Truth.NOTHING)

    @property
    def disagreements(self) -> list[Disagreement]:
        is_sound, is_complete = self.program.fault is None, self.truth is Truth.COMPLETE
        tests = {
            Disagreement.BAD_PROGRAM: is_sound and not is_complete,
            Disagreement.LINTER_CRASH: self.linter_crash,
            Disagreement.FALSE_ALARM: is_sound and self.findings,
            Disagreement.FALSE_ERROR: is_complete and any(finding.severity == "error" for finding in self.findings),
            Disagreement.MISS: self.is_lost and not self.findings,
            Disagreement.HIDDEN: self.due - {finding.rule for finding in self.findings},
        }
        return [kind for kind, applies in tests.items() if applies]

    def describe(self) -> str:
        said = ", ".join(f"{finding.severity}[{finding.rule}]" for finding in self.findings) or "nothing"
        ending = self.outcome.error or (f"status {self.outcome.status}" if self.outcome.status else "")
        run = f"{self.truth.value} ({ending[:70]})" if ending else self.truth.value
        faults = " and ".join(filter(None, (self.program.fault, self.program.second_fault))) or "no fault"
        return f"seed {self.program.seed}: {faults}; {run}; said {self.linter_crash or said}"


def _findings(program: Program) -> list[Finding]:
    from proflint import lint_paths

    with tempfile.TemporaryDirectory(prefix="proflint-differential-") as folder:
        write_files(program.files, Path(folder))
        return list(lint_paths([folder]))


def lint(program: Program, outcome: Outcome) -> Case:
    try:
        due = set()
        if program.with_one_fault:
            due = {finding.rule for finding in _findings(program.with_one_fault)}
            due.update(SECOND_FAULTS[program.second_fault].rules)
        return Case(program, outcome, _findings(program), due=frozenset(due))
    except Exception as error:
        return Case(program, outcome, [], linter_crash=repr(error))


@dataclass(frozen=True)
class Tally:
    cases: list[Case]

    def having(self, kind: Disagreement) -> list[Case]:
        return [case for case in self.cases if kind in case.disagreements]

    @property
    def caught_share(self) -> float:
        lost = sum(case.is_lost for case in self.cases)
        return 1 - len(self.having(Disagreement.MISS)) / lost if lost else 1.0

    @property
    def passes(self) -> bool:
        unforgiven = [kind for kind in Disagreement if kind is not Disagreement.MISS]
        return self.caught_share >= LEAST_CAUGHT and not any(self.having(kind) for kind in unforgiven)

    def report(self) -> str:
        lines = []
        for kind in Disagreement:
            if cases := sorted(self.having(kind), key=lambda case: case.program.fault or ""):
                lines += [f"{kind.value}:", *(f"  {case.describe()}" for case in cases), ""]
        sound = sum(case.program.fault is None for case in self.cases)
        complete = sum(case.truth is Truth.COMPLETE for case in self.cases)
        lost = sum(case.is_lost for case in self.cases)
        double = sum(case.program.second_fault is not None for case in self.cases)
        caught = lost - len(self.having(Disagreement.MISS))
        return "\n".join(
            [
                *lines,
                f"{len(self.cases)} programs",
                f"generated without a fault:   {sound}, with a finding: {len(self.having(Disagreement.FALSE_ALARM))}",
                f"profile complete:            {complete}, with an error: {len(self.having(Disagreement.FALSE_ERROR))}",
                f"crashed or recorded nothing: {lost}, with a finding: {caught} ({self.caught_share:.1%})",
                f"two faults:                  {double}, with one hidden: {len(self.having(Disagreement.HIDDEN))}",
            ]
        )
