"""Every fixture carries its own expectation, and is linted as a project of its own.

A comment such as `# error[missing-step]` marks a line that must be reported, and then no other may be. A program
without such marks has an `# expect:` line with the rules to trip: `nothing`, `a`, `a, b`, or `a|b` for either.
"""

import re
import shutil
from pathlib import Path

import pytest

from proflint import lint_paths
from proflint.catalog import load_rule, rule_names
from tests.analysis.suites import PROGRAMS, marks_in

FIXTURES = Path(__file__).parents[1] / "fixtures"
ALL = sorted(
    path
    for folder in ("boundaries", "programs")
    for path in (FIXTURES / folder).iterdir()
    if path.name != "__pycache__"
)


def files_of(fixture):
    return sorted(path for path in fixture.rglob("*") if path.suffix in (".py", ".yaml")) or [fixture]


def marked(fixture):
    return {(path.name, *each) for path in files_of(fixture) for each in marks_in(path.read_text())}


def labelled(fixture):
    label = re.search(r"# expect: ([a-z|, -]+)", (fixture / "main.py" if fixture.is_dir() else fixture).read_text())
    items = label[1].split(",") if label else []
    return [set(item.strip().split("|")) for item in items if item.strip() != "nothing"]


@pytest.fixture
def copied(tmp_path):
    def copy(fixture):
        (tmp_path / ".git").mkdir()
        shutil.copytree(fixture, tmp_path, dirs_exist_ok=True) if fixture.is_dir() else shutil.copy(fixture, tmp_path)
        return tmp_path

    return copy


@pytest.mark.parametrize("fixture", ALL, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_fixture_gives_what_it_expects(fixture, copied):
    findings = lint_paths([copied(fixture)])
    if marks := marked(fixture):
        assert {(Path(each.path).name, each.line, each.severity, each.rule) for each in findings} == marks
    else:
        wanted, reported = labelled(fixture), {each.rule for each in findings}
        assert all(either & reported for either in wanted)
        assert reported <= set().union(*wanted)


@pytest.mark.parametrize("fixture", [each for each in ALL if each.is_dir()], ids=lambda path: path.stem)
def test_which_files_are_named_changes_no_verdict(fixture, copied):
    root = copied(fixture)
    whole = lint_paths([root])
    for file in files_of(root):
        alone = lint_paths([file])
        assert {each.rule for each in alone} <= {each.rule for each in whole}
        assert set(alone) >= {each for each in whole if Path(each.path) == file}


def test_every_rule_that_reads_source_has_a_fixture_that_trips_it():
    tripped = {rule for fixture in ALL for either in labelled(fixture) for rule in either}
    tripped |= {rule for fixture in ALL for *_, rule in marked(fixture)}
    tripped |= {rule for text in PROGRAMS.values() for *_, rule in marks_in(text)}
    assert tripped == {name for name in rule_names() if load_rule(name).reads_source} - {"syntax-error"}
