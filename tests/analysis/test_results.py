"""The rules about result rows and library names: their faults under real torch, and what a suite's marks cannot say."""

import json

import pytest

from proflint import find_profilers, lint_paths, lint_source
from tests.analysis.suites import CORRECT, PROGRAMS

TOTALS = [name for name, text in PROGRAMS.items() if name.startswith("sums/") and "total = " in text]
REFUSED = [name for name in PROGRAMS if name.startswith("library_names/") and name not in CORRECT]
HEADER = "import torch\nfrom torch.profiler import ProfilerActivity, profile\n"
LAYER = "with profile() as prof:\n    layer()\nprint(sum(event.flops for event in prof.events()))\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", TOTALS)
def test_a_total_is_too_high_only_where_the_rule_says_so(name, runner, tmp_path):
    program = PROGRAMS[name] + "\nprint(total / prof.key_averages().self_cpu_time_total)\n"
    assert runner.run_in(tmp_path, {"main.py": program}, 1) == 0
    ratio = float((tmp_path / "stdout.txt").read_text().split()[-1])
    assert 0 < ratio < 1.001 if name in CORRECT else ratio > 1.001


@pytest.mark.slow
@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_name_raises_what_the_finding_says(name, runner):
    (finding,) = lint_source(PROGRAMS[name])
    error = runner.run({"main.py": PROGRAMS[name]}).error.partition(":")[0]
    assert error and error in finding.effect


def test_a_copied_mistake_is_one_finding_whose_fix_mends_every_copy():
    (finding,) = lint_source(HEADER + LAYER * 75)
    assert (finding.line, finding.message.partition("; ")[2]) == (5, "the same in 74 more places")
    assert len(finding.related) < 10
    assert not finding.fix.safe  # The program may act on the numbers that it now gets.
    assert [edit.text for edit in finding.fix.edits] == ["with_flops=True"] * 75


def test_each_file_with_the_mistake_has_its_finding(project):
    files = {
        "counting.py": "def flops(prof):\n    return sum(event.flops for event in prof.events())\n",
        **dict.fromkeys(
            ("first.py", "second.py"),
            HEADER + "from counting import flops\nwith profile() as prof:\n    layer()\nprint(flops(prof))\n",
        ),
    }
    for name in files:
        assert [finding.rule for finding in project(files, name)] == ["missing-option"]


@pytest.mark.parametrize("field", ["device_time_total", "self_device_time_total", "cpu_time_total"])
def test_a_device_alone_has_no_rows_that_overlap(field):
    program = f"with profile(activities=[{{}}]) as prof:\n    layer()\nprint(sum(e.{field} for e in prof.events()))\n"
    assert lint_source(HEADER + program.format("ProfilerActivity.CUDA")) == []
    (finding,) = lint_source(HEADER + program.format("ProfilerActivity.CUDA, ProfilerActivity.CPU"))
    assert ("not row.is_user_annotation" in finding.help) == ("device" in field)


@pytest.mark.parametrize(
    ("line", "version", "severities"),
    [
        ("from torch.profiler import ExecutionGraphObserver", "2.0", []),
        ("from torch.profiler import ExecutionGraphObserver", "2.1", ["error"]),
        ("from torch.profiler import ExecutionTraceObserver", "2.0", ["error"]),
        ("from torch.profiler import ExecutionTraceObserver", "2.1", []),
        ("print(prof.events()[0].is_user_annotation)", "2.4", ["error"]),
        ("print(prof.events()[0].is_user_annotation)", "2.5", []),
        ("print(prof.get_trace_id())", "2.5", ["error"]),
    ],
)
def test_a_name_is_held_to_the_configured_release(line, version, severities, tmp_path):
    (tmp_path / "pyproject.toml").write_text(f'[tool.proflint]\ntorch-version = "{version}"\n')
    (tmp_path / "main.py").write_text(f"{HEADER}with profile() as prof:\n    layer()\nprint(prof.events())\n{line}\n")
    assert [finding.severity for finding in lint_paths([tmp_path])] == severities


@pytest.mark.parametrize(("options", "checked"), [("", "partly"), ("activities=[ProfilerActivity.CPU]", "fully")])
def test_a_device_sum_is_checked_only_if_the_activities_are_known(options, checked, tmp_path):
    program = f"with profile({options}) as prof:\n    layer()\nprint(sum(e.device_time_total for e in prof.events()))\n"
    (tmp_path / "main.py").write_text(HEADER + program)
    assert [profiler.checked for profiler in find_profilers([tmp_path / "main.py"])] == [checked]


@pytest.mark.parametrize(
    "total",
    [
        "pandas.DataFrame([dict(name=row.key, time=row.{}) for row in rows]).time.sum()",
        "numpy.mean([row.{} for row in rows]) * len(rows)",
        "sum(row.{} for row in sorted(rows, key=lambda row: row.count)[:10])",
        "sum(row.{} for row in rows if is_wanted(row.key))",
    ],
)
@pytest.mark.parametrize(("field", "checked"), [("cpu_time_total", "partly"), ("self_cpu_time_total", "fully")])
def test_a_sum_that_cannot_be_followed_is_not_checked_fully(total, field, checked, project, tmp_path):
    program = f"with profile() as prof:\n    layer()\nrows = prof.key_averages()\nprint({total.format(field)})\n"
    assert project({"main.py": f"import numpy, pandas\n{HEADER}{program}"}) == []
    assert [profiler.checked for profiler in find_profilers([tmp_path])] == [checked]


def test_a_table_at_the_end_of_a_cell_is_shown(project):
    program = HEADER + "with profile() as prof:\n    layer()\nprof.key_averages().table()\n"
    cell = {"cell_type": "code", "source": program, "metadata": {}, "outputs": [], "execution_count": 1}
    notebook = json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
    assert [finding.path.rpartition(".")[2] for finding in project({"a.py": program, "a.ipynb": notebook})] == ["py"]


def test_a_long_chain_of_guarded_additions_takes_no_exponential_time():
    additions = "    if row.count > 1:\n        total += row.count\n    total += row.self_cpu_time_total\n" * 60
    loop = f"total = 0\nfor row in prof.key_averages():\n{additions}    total += row.cpu_time_total\nprint(total)\n"
    (finding,) = lint_source(HEADER + "with profile() as prof:\n    layer()\n" + loop)
    assert finding.rule == "double-counted"


OPTION = """
import argparse, library, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("--folder", type={}, default=".")
folder = parser.parse_args().folder
prof.export_chrome_trace({})
"""


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("print(sum(row.cpu_time_total for row in rows) / sum(row.count for row in rows))", []),
        ("total = n = 0\nfor row in rows:\n    total += row.cpu_time_total\n    n += 1\nprint(total / n)", []),
        ("print(sum(row.cpu_time_total for row in rows) / steps)", ["double-counted"]),
        ("for row in rows:\n    row.share = row.count / 2\nprint(rows.table(sort_by='share'))", []),
        ("print(rows.table(sort_by='share'))", ["invalid-argument"]),
        (OPTION.format("pathlib.Path", "folder / 'trace.json'"), ["invalid-argument"]),
        (OPTION.format("pathlib.Path", "str(folder / 'trace.json')"), []),
        (OPTION.format("library.Folder", "folder / 'trace.json'"), []),
        ("import places\nprof.export_chrome_trace(places.trace())", ["invalid-argument"]),
    ],
)
def test_what_a_program_does_with_its_results(project, lines, expected):
    program = f"{HEADER}with profile() as prof:\n    layer()\nrows = prof.key_averages()\n{lines}\n"
    places = "from pathlib import Path\ndef trace():\n    return Path('out').joinpath('trace.json')\n"
    assert [finding.rule for finding in project({"main.py": program, "places.py": places})] == expected
