"""The numbers in a message are right, and following its remedy ends the finding."""

import re
from pathlib import Path

import pytest

from proflint import lint_source
from proflint.checks.wording import shorter_schedule
from proflint.model.schedule import Schedule
from tests.analysis.suites import PROGRAMS

PROGRAM = """
from torch.profiler import profile, schedule, tensorboard_trace_handler
with profile(schedule=schedule(**{numbers}), on_trace_ready=tensorboard_trace_handler("t")) as prof:
    for _ in range({steps}):
        work()
        prof.step()
"""
SCHEDULES = [
    {"skip_first": 10, "wait": 5, "warmup": 1, "active": 3},
    {"wait": 1, "warmup": 2, "active": 4, "repeat": 3},
    {"wait": 0, "warmup": 1, "active": 6},
    {"skip_first": 3, "wait": 4, "warmup": 1, "active": 2, "repeat": 2, "skip_first_wait": 1},
]


def lint(numbers, steps):
    return lint_source(PROGRAM.format(numbers=numbers, steps=steps))


def test_a_short_loop_is_explained_with_its_numbers():
    (finding,) = lint(SCHEDULES[0], 12)
    assert finding.label == "12 steps"
    assert finding.steps.startswith("ssssssssssww|wwwuRRR ")
    assert finding.effect == "no trace is written, and nothing is raised"
    assert finding.help == "run at least 19 iterations, or use skip_first=3"
    assert [each.message for each in finding.related] == ["recording starts after 16 steps"]


@pytest.mark.parametrize("numbers", SCHEDULES)
def test_both_remedies_for_a_short_loop_work(numbers):
    for steps in range(2, Schedule(**numbers).steps_needed):
        (finding,) = lint(numbers, steps)
        longer, changes = re.fullmatch(r"run at least (\d+) iterations, or use (.*)", finding.help).groups()
        changed = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", changes)}
        assert lint(numbers, longer) == []
        assert lint(numbers | changed, steps) == []


def test_no_schedule_is_offered_for_a_single_step():
    assert shorter_schedule(Schedule(wait=1, warmup=1, active=3), 1) is None


def test_a_default_is_named():
    source = PROGRAM.format(numbers=SCHEDULES[0], steps="args.steps")
    options = (
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('--steps', default=5)\nargs = p.parse_args()"
    )
    (finding,) = lint_source(options + source)
    assert finding.message.endswith("with the default `--steps=5`")


HEADER = """
import contextlib, lightning, transformers
from torch.profiler import profile, schedule
ONCE = schedule(wait=1, warmup=1, active=2, repeat=1)
"""
CALLBACK = """
class Trace({base}):
    def __init__(self):
        self._prof = profile({options}on_trace_ready=print)
    def {start}(self, *given):
        self._prof.start()
    def {step}(self, *given):
        self._prof.step()
    def {stop}(self, *given):
        self._prof.stop()
"""


def only_finding(source):
    (finding,) = lint_source(HEADER + source)
    return finding


def marked(source, location):
    return (HEADER + source).splitlines()[location.line - 1][location.column - 1 : location.end_column - 1]


@pytest.mark.parametrize(
    ("body", "call"),
    [
        ("if not training:\n            continue\n        p.step()", "p.step()"),
        ("if profiler:\n            profiler.step()", "profiler.step()"),
    ],
)
def test_a_step_that_never_reaches_the_profiler_is_marked_and_not_added_again(body, call):
    source = f"""
training, profiler = False, None
with profile(schedule=ONCE, on_trace_ready=print) as p:
    for batch in range(9):
        optimizer.step()  # not prof.step()
        {body}
"""
    finding = only_finding(source)
    assert (finding.rule, finding.fix) == ("missing-step", None)
    assert marked(source, finding.related[-1].location) == call
    assert f"`{call}`" in finding.help


def test_a_start_without_brackets_is_pointed_out():
    finding = only_finding("prof = profile(on_trace_ready=print)\nprof.start\nwork()\nprof.stop()")
    assert finding.help == "call it: `prof.start()`"
    assert [edit.text for edit in finding.fix.edits] == ["()"]


def test_a_stop_on_an_exit_stack_is_reported_where_it_is_pushed():
    source = "with contextlib.ExitStack() as stack:\n    stack.callback(profile().stop)\n    work()"
    assert marked(source, only_finding(source).location) == "stack.callback(profile().stop)"


def test_a_missing_f_prefix_is_named():
    source = "for n in range(3):\n    with profile() as p:\n        work()\n    p.export_chrome_trace('trace_{n}.json')"
    assert "`f`" in only_finding(source).help
    assert lint_source(HEADER + source.replace("'trace", "f'trace")) == []


def test_the_remedy_for_a_callback_names_a_hook_that_ends_the_finding():
    names = {"base": "lightning.Callback", "options": "", "start": "on_train_start", "step": "on_train_batch_end"}
    trainer = "lightning.Trainer(max_epochs=3, callbacks=[Trace()]).fit(model)"
    finding = only_finding(CALLBACK.format(**names, stop="on_train_epoch_end") + trainer)
    assert finding.help == "stop it once, in `on_train_end`"
    assert lint_source(HEADER + CALLBACK.format(**names, stop="on_train_end") + trainer) == []


@pytest.mark.parametrize(
    ("options", "severity", "effect"),
    [
        ("", "error", "stop() raises"),
        ("schedule=ONCE, ", "warning", "works only because step() drives the schedule"),
        ("schedule=schedule(wait=0, warmup=1, active=2), ", "error", "step() raises AssertionError"),
    ],
)
def test_the_effect_of_a_start_in_an_unknown_hook_follows_the_schedule(options, severity, effect):
    names = {"start": "on_train_start", "step": "on_step_end", "stop": "on_train_end"}
    finding = only_finding(CALLBACK.format(base="transformers.TrainerCallback", options=options, **names))
    assert (finding.rule, finding.severity) == ("unknown-hook", severity)
    assert effect in finding.effect


def test_a_callback_that_the_trainer_lacks_is_pointed_out_and_not_asked_for():
    source = """
class Step(transformers.TrainerCallback):
    def __init__(self, prof):
        self.prof = prof
    def on_step_end(self, *given, **others):
        self.prof.step()
with profile(schedule=ONCE, on_trace_ready=print) as tracer:
    callback = Step(tracer)
    transformers.Trainer(model).train()
"""
    finding = only_finding(source)
    assert finding.help.startswith("give the Trainer the callback with `self.prof.step()`")
    assert marked(source, finding.related[-1].location) == "self.prof.step()"


def test_a_fault_in_a_helper_is_reported_there_once_and_with_its_fix(project):
    helper = (
        HEADER + "def bench(work):\n    with profile(schedule=ONCE, on_trace_ready=print):\n"
        "        for _ in range(9):\n            work()\n"
    )
    caller = "from helper import bench\nbench(first)\nbench(second)\n"
    (finding,) = project({"helper.py": helper, "one.py": caller, "two.py": caller})
    assert (finding.rule, Path(finding.path).name) == ("missing-step", "helper.py")
    assert finding.fix.title == "Add step() to the loop"


def test_no_more_epochs_are_promised_than_the_loop_has():
    finding = only_finding("""
with profile(schedule=schedule(wait=0, warmup=1, active=5), on_trace_ready=print) as prof:
    for epoch in range(3):
        for batch in torch.utils.data.DataLoader(rows):
            model(batch)
        prof.step()
""")
    assert finding.effect.endswith("nothing is recorded for 1 whole epoch, and then one trace holds 2 whole epochs")


def test_the_help_for_a_short_fit_says_that_test_needs_as_much():
    finding = only_finding("""
profiler = lightning.pytorch.profilers.PyTorchProfiler(schedule=schedule(wait=3, warmup=1, active=2))
trainer = lightning.Trainer(profiler=profiler, max_steps=2, limit_val_batches=0)
trainer.fit(model)
trainer.test(model)
""")
    assert finding.help.endswith("`test` starts the schedule over, and needs as many batches of its own")


def test_a_memory_timeline_is_not_told_to_accumulate_events():
    (finding,) = lint_source(PROGRAMS["loops_and_owners/timeline_of_the_last_cycle"].replace(", acc_events=True", ""))
    assert "repeat=1" in finding.help and "acc_events" not in finding.help


def test_a_loop_too_long_to_record_is_not_told_to_drop_its_schedule():
    source = "with profile(schedule=ONCE, on_trace_ready=print):\n    for _ in range({}):\n        model().backward()"
    assert "remove the schedule" in only_finding(source.format(10)).help
    assert "remove the schedule" not in only_finding(source.format(5000)).help


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ("print(sum(row.count for row in prof.key_averages()))", "no work is done while the profiler records"),
        ("for batch in data:\n    model(batch)\nprint(prof.key_averages())", "the profiler is stopped before the work"),
    ],
)
def test_a_loop_over_the_results_is_not_called_the_work(project, after, message):
    program = (
        f"import torch\nwith torch.profiler.profile() as prof:\n    for _ in range(0):\n        model()\n{after}\n"
    )
    assert [finding.message for finding in project({"main.py": program})] == [message]


@pytest.mark.parametrize(
    ("numbers", "severity", "effect"),
    [
        ("wait=3, warmup=0, active=2", "error", "no trace is written"),
        ("wait=0, warmup=0, active=2", "warning", "the whole run is recorded as one step"),
        ("wait=3, warmup=0, active=2, skip_first_wait=1", "warning", "the whole run is recorded as one step"),
        ("**settings()", "warning", "or, if the schedule records from its first step"),
    ],
)
def test_a_step_in_a_hook_that_never_runs_costs_what_a_missing_step_does(project, numbers, severity, effect):
    program = f"""
        import lightning, torch
        class Tracing(lightning.Callback):
            def on_train_start(self, trainer, module):
                self.prof = torch.profiler.profile(schedule=torch.profiler.schedule({numbers}), on_trace_ready=save)
                self.prof.start()
            def on_step_end(self, *arguments):
                self.prof.step()
            def on_train_end(self, trainer, module):
                self.prof.stop()
    """
    (finding,) = [finding for finding in project({"main.py": program}) if finding.rule == "unknown-hook"]
    assert finding.severity == severity
    assert effect in finding.effect


@pytest.mark.parametrize(("indent", "rule"), [("    ", "schedule-exceeds-loop"), ("", "step-outside-loop")])
def test_a_step_in_a_loop_of_one_iteration_is_not_outside_it(project, indent, rule):
    program = f"""
        from torch.profiler import profile, schedule
        with profile(schedule=schedule(wait=3, warmup=1, active=2, repeat=1), on_trace_ready=print) as prof:
            for batch in range(1):
                model(batch)
            {indent}prof.step()
            for batch in range(5):
                model(batch)
    """
    assert [finding.rule for finding in project({"main.py": program})] == [rule]
