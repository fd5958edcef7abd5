"""Globals that a module with no profiler in it changes. Each correct program has a twin that leaves the change out."""

import pytest

from proflint import find_profilers

MAIN = """
from torch.profiler import profile, schedule, tensorboard_trace_handler
import shared
{change}
plan = schedule(wait=4, warmup=1, active=3, repeat=1)
with profile(schedule=plan, on_trace_ready=tensorboard_trace_handler("log")) as prof:
    for batch in range({count}):
        model(batch)
        {step}
"""
SHARED = """
import dataclasses

@dataclasses.dataclass
class Settings:
    steps: int = 2

    def lengthen(self):
        self.steps = 20

STEPS, TABLE, SETTINGS, HOOKS = 2, {"steps": 2}, Settings(), []

def register(hook):
    HOOKS.append(hook)

def fire(prof):
    for hook in HOOKS:
        hook(prof)

def after_step(prof):
    pass

def override(target, **values):
    for name, value in values.items():
        setattr(target, name, value)
"""
SHORT, UNSTEPPED = "schedule-exceeds-loop", "missing-step"
CHANGES = {
    "a number": ("shared.STEPS = 20", "shared.STEPS", "prof.step()", SHORT),
    "an entry": ("shared.TABLE['steps'] = 20", "shared.TABLE['steps']", "prof.step()", SHORT),
    "an update": ("shared.TABLE.update(steps=20)", "shared.TABLE['steps']", "prof.step()", SHORT),
    "a field": ("shared.SETTINGS.steps *= 10", "shared.SETTINGS.steps", "prof.step()", SHORT),
    "setattr": ("setattr(shared, 'STEPS', 20)", "shared.STEPS", "prof.step()", SHORT),
    "a computed name": ("setattr(shared, 'steps'.upper(), 20)", "shared.STEPS", "prof.step()", SHORT),
    "vars": ("vars(shared).update(STEPS=20)", "shared.STEPS", "prof.step()", SHORT),
    "its dictionary": ("shared.__dict__['STEPS'] = 20", "shared.STEPS", "prof.step()", SHORT),
    "an alias of the module": ("same = shared; same.STEPS = 20", "shared.STEPS", "prof.step()", SHORT),
    "a helper for the module": ("shared.override(shared, STEPS=20)", "shared.STEPS", "prof.step()", SHORT),
    "a helper for a field": (
        "shared.override(shared.SETTINGS, steps=20)",
        "shared.SETTINGS.steps",
        "prof.step()",
        SHORT,
    ),
    "a method": ("shared.SETTINGS.lengthen()", "shared.SETTINGS.steps", "prof.step()", SHORT),
    "an alias": ("table = shared.TABLE; table['steps'] = 20", "shared.TABLE['steps']", "prof.step()", SHORT),
    "unpacking": ("shared.STEPS, _ = 20, 0", "shared.STEPS", "prof.step()", SHORT),
    "an operator": ("shared.TABLE.__setitem__('steps', 20)", "shared.TABLE['steps']", "prof.step()", SHORT),
    "a plug-in": ("shared.register(lambda prof: prof.step())", "20", "shared.fire(prof)", UNSTEPPED),
    "a patch": ("shared.after_step = lambda prof: prof.step()", "20", "shared.after_step(prof)", UNSTEPPED),
}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize(
    ("change", "extras", "is_made"),
    [
        ("import extras", "import shared\n{}", True),
        ("import extras\nextras.apply()", "import shared\ndef apply():\n    {}", True),
        ("{}", "", True),
        ("", "import shared\n{}", False),
    ],
)
def test_a_change_counts_only_if_the_program_imports_it(project, name, change, extras, is_made):
    line, count, step, rule = CHANGES[name]
    main = MAIN.format(change=change.format(line), count=count, step=step)
    findings = project({"main.py": main, "shared.py": SHARED, "extras.py": extras.format(line)})
    assert [each.rule for each in findings] == ([] if is_made else [rule])


@pytest.mark.parametrize(
    "line",
    [
        "print(shared.TABLE, len(shared.TABLE), shared)",
        "log(shared.TABLE['steps'], shared.SETTINGS.steps, **shared.TABLE)",
        "copy = dict(shared.TABLE); copy['steps'] = 20",
        "pairs = [(key, value) for key, value in shared.TABLE.items()]",
        "found = 'steps' in shared.TABLE and getattr(shared, 'STEPS', f'{shared.SETTINGS}')",
        "setattr(shared, 'OTHER', 20)",
    ],
)
def test_to_read_a_global_is_no_change(project, line):
    count = "shared.STEPS + shared.TABLE['steps'] + shared.SETTINGS.steps - 4"
    main = MAIN.format(change="import extras", count=count, step="prof.step()")
    findings = project({"main.py": main, "shared.py": SHARED, "extras.py": f"import shared\n{line}"})
    assert [each.rule for each in findings] == [SHORT]


@pytest.mark.parametrize(("line", "checked"), [("shared.STEPS = 2", "partly"), ("print(shared.STEPS)", "fully")])
def test_a_loop_that_another_module_may_shorten_is_not_checked_fully(project, tmp_path, line, checked):
    main = MAIN.format(change="import extras", count="shared.STEPS", step="prof.step()")
    assert project({"main.py": main, "shared.py": "STEPS = 20", "extras.py": f"import shared\n{line}"}) == []
    assert [profiler.checked for profiler in find_profilers([tmp_path])] == [checked]


BASE = """
from torch.profiler import profile, schedule

STEPS = 1

class Base:
    steps = 1

    def run(self):
        with profile(schedule=schedule(wait=1, warmup=1, active=2, repeat=1), on_trace_ready=print) as prof:
            for batch in range(self.steps * STEPS):
                model(batch)
                prof.step()
"""


@pytest.mark.parametrize(
    "use",
    [
        "class Longer(base.Base):\n    steps = {}\nLonger().run()",
        "class Longer(base.Base):\n    def __init__(self):\n        self.steps = {}\nLonger().run()",
        "base.Base.steps = {}\nbase.Base().run()",
        "job = base.Base()\njob.steps = {}\njob.run()",
        "base.STEPS = {}\nbase.Base().run()",
    ],
)
@pytest.mark.parametrize(("steps", "expected"), [(10, []), (2, [SHORT])])
def test_a_number_that_the_caller_sets_is_the_one_that_counts(project, use, steps, expected):
    assert [
        each.rule for each in project({"base.py": BASE, "main.py": f"import base\n{use.format(steps)}"})
    ] == expected


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        ("settings.load(20)\nfrom engine import train\ntrain()", []),
        ("settings.STEPS = 20\nimportlib.import_module('engine').train()", []),
        ("from engine import train\ntrain()", [SHORT]),
    ],
)
def test_a_module_that_is_imported_late_gets_the_changed_number(project, main, expected):
    settings = "STEPS = 2\ndef load(steps):\n    global STEPS\n    STEPS = steps\n"
    engine = """
        from torch.profiler import profile, schedule
        from settings import STEPS
        def train():
            with profile(schedule=schedule(wait=3, warmup=1, active=2, repeat=1), on_trace_ready=print) as prof:
                for batch in range(STEPS):
                    model(batch)
                    prof.step()
    """
    files = {"main.py": f"import importlib, settings\n{main}", "settings.py": settings, "engine.py": engine}
    assert [finding.rule for finding in project(files)] == expected
