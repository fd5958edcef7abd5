"""A quick slice of the differential test. `python -m tests.differential` runs thousands of programs."""

import pytest

from proflint.finding import Finding, Location
from tests.differential import frameworks, ranks
from tests.differential.comparison import Case, Disagreement, Tally, Truth, judge, lint
from tests.differential.draft import Program, Wanted
from tests.differential.faults import FAULTS, SECOND_FAULTS
from tests.differential.generator import generate
from tests.differential.runner import Outcome, Runner

QUICK_SLICE = range(60)
TWO_WINDOWS = Wanted(("traces",), windows=2, batches=3)


def outcome(*traces, status=0):
    return Outcome(status, "", list(traces), [], 0)


def test_the_linter_agrees_with_real_torch():
    with Runner() as runner:
        tally = Tally([lint(program, runner.outcome(program)) for program in map(generate, QUICK_SLICE)])
    assert {case.truth for case in tally.cases} == set(Truth)
    assert tally.passes, tally.report()


def test_a_seed_gives_one_program_and_every_fault_turns_up():
    programs = [generate(seed) for seed in range(2000)]
    assert programs[:50] == [generate(seed) for seed in range(50)]
    framework_faults = {fault for faults in frameworks.FAULTS.values() for fault in faults}
    assert {program.fault for program in programs} == {None, *FAULTS, *framework_faults, *ranks.FAULTS}
    assert {program.second_fault for program in programs} == {None, *SECOND_FAULTS}
    assert len({str(program.files) for program in programs}) > 0.99 * len(programs)


@pytest.mark.parametrize(
    ("left_behind", "truth"),
    [
        (outcome(3, 3), Truth.COMPLETE),
        (outcome(3, 2), Truth.PARTIAL),
        (outcome(0), Truth.NOTHING),
        (outcome(), Truth.NOTHING),
        (outcome(3, 3, status=-11), Truth.CRASHED),
    ],
)
def test_the_truth_comes_from_what_was_left_behind(left_behind, truth):
    assert judge(TWO_WINDOWS, left_behind) is truth


@pytest.mark.parametrize(
    ("fault", "left_behind", "severity", "expected"),
    [
        (None, outcome(3, 3), "warning", [Disagreement.FALSE_ALARM]),
        (None, outcome(3), None, [Disagreement.BAD_PROGRAM]),
        ("no-stop", outcome(3, 3), "error", [Disagreement.FALSE_ERROR]),
        ("no-stop", outcome(3, 3), "warning", []),
        ("no-step", outcome(), None, [Disagreement.MISS]),
        ("no-step", outcome(), "error", []),
    ],
)
def test_the_comparison_can_fail(fault, left_behind, severity, expected):
    findings = [Finding("missing-step", severity, Location("main.py", 1, 1, 1, 1), "", "")] if severity else []
    case = Case(Program(7, {}, fault, TWO_WINDOWS, {}), left_behind, findings)
    assert case.disagreements == expected
    assert Tally([case]).passes == (not expected)
    assert ("seed 7" in Tally([case]).report()) == bool(expected)


def test_the_comparison_sees_a_hidden_finding():
    finding = Finding("missing-step", "error", Location("main.py", 1, 1, 1, 1), "", "")
    due = frozenset({"missing-step", "invalid-argument"})
    case = Case(Program(7, {}, "no-step", TWO_WINDOWS, {}), outcome(), [finding], due=due)
    assert case.disagreements == [Disagreement.HIDDEN]
