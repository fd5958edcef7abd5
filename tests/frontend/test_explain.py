import re
from pathlib import Path
from typing import get_args

import pytest

from proflint.catalog import load_rule, rule_names
from proflint.runtime import diagnosis
from proflint.symptoms import symptoms

MANUAL = (Path(__file__).parents[2] / "docs" / "symptoms.md").read_text(encoding="utf-8")
LOG = """\
step 0 loss 2.31
Traceback (most recent call last):
  File "train.py", line 12, in <module>
    with profile() as prof:
\x1b[31mRuntimeError\x1b[0m: \x1b[1mCan't disable Kineto profiler when it's not running
"""


def titles(result):
    assert result.exit_code == 0, result.output
    return [line[2:] for line in result.stdout.splitlines() if line.startswith("# ")]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("can't disable profiler when it's not running", "Can't disable"),
        ("RuntimeError: Can\u2019t disable Kineto profiler", "Can't disable"),
        ("no log folder", "No log folder"),
        ("the log directory is not created", "No log folder"),
        ("step 0", "only step 0"),
        ("my trace is empty", "An empty table"),
        ("no CUDA kernels in my trace", "No GPU kernels"),
        ("Segmentation fault (core dumped)", "segmentation"),
        ("AssertionError: Invalid profiler schedule arguments", "Invalid profiler"),
        ("  error[no-work] no work was recorded", "An empty table"),
        ("--> RuntimeError: Trace is already saved.", "already saved"),
    ],
)
def test_a_symptom_in_quotes_or_without(cli, text, title):
    (found,) = titles(cli("explain", text))
    assert title in found
    assert titles(cli("explain", *text.split())) == [found]


def test_a_log_on_standard_input_is_judged_by_its_error(cli):
    result = cli("explain", "-", input=LOG.encode() + b"\xff")
    assert titles(result) == ["\"Can't disable Kineto profiler when it's not running\""]
    assert "[nested-profiler]" in result.stdout


def test_a_pasted_finding_gives_its_rule(cli):
    assert cli("explain", "a.py:7:6: error[missing-step] no step").stdout == load_rule("missing-step").page


@pytest.mark.parametrize("arguments", [["my loss is NaN"], ["step 0 loss 2.3\nKeyError: 7"], ["zzz"], [""], []])
def test_what_it_does_not_know_exits_2(cli, arguments):
    result = cli("explain", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")


def test_the_terminal_and_the_manual_say_the_same(cli):
    listed = cli("explain", "--list").stdout.splitlines()
    assert listed == re.findall(r"^## (.*)", MANUAL, re.MULTILINE)
    for title, symptom in zip(listed, symptoms(), strict=True):
        result = cli("explain", title)
        assert titles(result) == [title]
        for cause, *rules in symptom.causes:
            assert cause in MANUAL and cause in " ".join(result.stdout.split())
            assert set(rules) <= set(rule_names())


def test_every_name_that_trace_prints_is_explained(cli):
    names = re.findall(r'Diagnosis\(\s*"([a-z-]+)"', Path(diagnosis.__file__).read_text(encoding="utf-8"))
    assert "no-work" in names
    assert [name for name in [*names, *get_args(diagnosis.Damage)] if cli("explain", name).exit_code] == []


def test_every_message_that_a_proof_declares_leads_back_to_its_rule(cli):
    declared = [
        (name, bad[key])
        for name in rule_names()
        for bad in load_rule(name).declaration.get("bad", ())
        for key in ("raises", "warns")
        if key in bad
    ]
    assert declared
    assert [(name, message) for name, message in declared if name not in cli("explain", message).stdout] == []
