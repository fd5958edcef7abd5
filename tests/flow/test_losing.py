"""A function that has only handed its profiler to unseen code is not run again, and hides nothing by that."""

import pytest

from proflint import find_profilers, lint_source
from proflint.flow.domain.limits import MOST_CALLS

START = """
import engine, torch
from torch.profiler import profile, schedule, tensorboard_trace_handler

def scheduled():
    return profile(schedule=schedule(wait=1, warmup=1, active=2), on_trace_ready=tensorboard_trace_handler("log"))

lost = profile()
with lost:
    engine.train()
"""


def rules(source):
    return [each.rule for each in lint_source(START + source, isolated=True)]


def test_calls_after_the_first_cost_no_effort(tmp_path):
    inner = "def show(prof):\n    engine.show(prof)\ndef show_all(prof):\n" + "    show(prof)\n" * 50
    (tmp_path / "main.py").write_text(START + inner + "show_all(lost)\n" * (MOST_CALLS // 25))
    reasons = [reason.message for each in find_profilers(tmp_path, isolated=True) for reason in each.reasons]
    assert not [each for each in reasons if "effort" in each]


def test_it_is_run_again_for_a_profiler_that_it_has_not_lost():
    source = """
class Saver:
    def __init__(self, prof):
        self._prof = prof
    def save(self):
        self._prof.export_chrome_trace("trace.json")
other = profile()
def report(first, second, is_last):
    engine.show(first)
    if is_last:
        second.save()
with other:
    engine.train()
    report(lost, Saver(other), False)
    report(lost, Saver(other), True)
"""
    assert rules(source) == ["read-too-early"]


@pytest.mark.parametrize(("change", "expected"), [("second.steps = 20", []), ("pass", ["schedule-exceeds-loop"])])
def test_what_a_later_call_may_assign_is_forgotten(change, expected):
    source = f"""
class Settings:
    def __init__(self):
        self.steps = 1
    def show(self):
        print(self)
settings = Settings()
def report(first, second, is_last):
    engine.show(first)
    if is_last:
        {change}
report(lost, settings, False)
report(lost, settings, True)
with scheduled() as prof:
    for _ in range(settings.steps):
        engine.train()
        prof.step()
"""
    assert rules(source) == expected
