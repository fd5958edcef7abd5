"""The short programs of tests/fixtures/suites: the linter's verdict on each, and real torch's on the correct ones."""

import pytest

from tests.analysis.suites import CORRECT, PROGRAMS, marks_in

NEEDS_A_SERVER = [name for name in CORRECT if "from fastapi" in PROGRAMS[name] or "from flask" in PROGRAMS[name]]


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_gives_its_marks(name, project):
    marks = marks_in(PROGRAMS[name])
    assert bool(marks) != (name in CORRECT)
    assert {(each.line, each.severity, each.rule) for each in project({"main.py": PROGRAMS[name]})} == marks


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CORRECT if name not in NEEDS_A_SERVER])
def test_correct_program_records_its_work(name, runner):
    outcome = runner.run({"main.py": PROGRAMS[name]})
    assert (outcome.status, outcome.error) == (0, "")
    assert any([*outcome.traces, *outcome.tables])
