"""Programs that export to one path again and again, and keep every trace all the same."""

import json

import pytest

LOOP = """
import glob, os, pathlib, shutil, sys, torch
import helpers
for run in range(3):
    with torch.profiler.profile() as prof:
        work()
    prof.export_chrome_trace("out/trace.json")
    {}
"""
HELPERS = """
import os, shutil
def archive(run):
    shutil.move("out", f"run{run}")
def checkpoint(run):
    os.replace(f"{run}.tmp", "weights.pt")
def tag(run):
    os.environ.update(TAG=str(run))
def retag(run):
    os.environ["TAG"] = str(run)
def say():
    print(os.environ["TAG"])
"""
CYCLES = """
import os, threading, torch
done, seen, state, control = threading.Event(), [], {{"saved": 0}}, connect()
def finish():
    state["saved"] = 1
def save(prof):
    prof.export_chrome_trace("trace.json")
    {signal}
with torch.profiler.profile(schedule=torch.profiler.schedule(wait=1, warmup=1, active=2), on_trace_ready=save) as prof:
    {loop}
"""
LOOPS = [
    "for batch in range(51):\n        work()\n        prof.step()\n        if {}:\n            break",
    "for batch in range(51):\n        if {}:\n            break\n        work()\n        prof.step()",
    "while not ({}):\n        work()\n        prof.step()",
]
OVERWRITTEN = ["trace-overwritten"]


def rules(project, files):
    return [each.rule for each in project(files) if each.rule != "schedule-exceeds-loop"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('os.rename("out", f"out{run}")', []),
        ('for file in glob.glob("out/*"): shutil.move(file, f"{run}.json")', []),
        ('os.system(f"mv out/*.json run{run}")', []),
        ('os.symlink(f"run{run}", "out")', []),
        ('pathlib.Path("out").rename(f"out{run}")', []),
        ('pathlib.Path("out").replace(f"out{run}")', []),
        ('pathlib.Path("out").symlink_to(f"run{run}")', []),
        ('shutil.move(sys.argv[1], f"run{run}")', []),
        ('shutil.move(os.path.join(os.getcwd(), "out"), f"run{run}")', []),
        ('shutil.copy(pathlib.Path("out") / "trace.json", f"{run}.json")', []),
        ('for file in pathlib.Path("out").iterdir(): shutil.copy(file, f"{run}.json")', []),
        ('for file in pathlib.Path("out").iterdir(): file.rename(f"{run}.json")', []),
        ("helpers.archive(run)", []),
        ('archive.add("out")', []),
        ('os.makedirs("out", exist_ok=True)', OVERWRITTEN),
        ("helpers.checkpoint(run)", OVERWRITTEN),
        ('pathlib.Path(f"{run}.tmp").rename("weights.pt")', OVERWRITTEN),
        ('os.replace("weights.tmp", "weights.pt")', OVERWRITTEN),
    ],
)
def test_a_trace_may_be_moved_without_being_named(project, line, expected):
    assert rules(project, {"main.py": LOOP.format(line), "helpers.py": HELPERS}) == expected


@pytest.mark.parametrize(
    ("line", "expected"), [("helpers.tag(run)", []), ("helpers.retag(run)", []), ("helpers.say()", OVERWRITTEN)]
)
def test_a_helper_may_change_the_variable_that_names_a_trace(project, line, expected):
    program = LOOP.format(line).replace('"out/trace.json"', 'os.getenv("TAG", "first") + ".json"')
    assert rules(project, {"main.py": program, "helpers.py": HELPERS}) == expected


@pytest.mark.parametrize(
    ("options", "name", "expected"),
    [
        ("nprocs=2", "trace", OVERWRITTEN),
        ("nprocs=2", "{rank}", []),
        ("nprocs=1", "trace", []),
        ("nprocs=count()", "trace", []),
        ("", "trace", []),
    ],
)
def test_spawned_workers_share_a_path_without_a_process_group(project, options, name, expected):
    program = f"""
        import torch
        def worker(rank):
            with torch.profiler.profile() as prof:
                work()
            prof.export_chrome_trace(f"{name}.json")
        if __name__ == "__main__":
            torch.multiprocessing.spawn(worker, {options})
    """
    assert rules(project, {"main.py": program}) == expected


@pytest.mark.parametrize(
    ("signal", "test", "expected"),
    [
        ("done.set()", "done.is_set()", []),
        ("seen.append(1)", "seen", []),
        ("raise StopIteration", "converged()", []),
        ("state['saved'] = True", "state['saved']", []),
        ("state['saved'] += 1", "state.get('saved') > 0", []),
        ("finish()", "state['saved']", []),
        ("control.job.cancel()", "control.is_over()", []),
        ("control.stop = True", "control.stop", []),
        ("pass", "os.path.exists('trace.json')", []),
        ("seen.append(1)", "converged()", OVERWRITTEN),
        ("control.log.info('saved')", "converged()", OVERWRITTEN),
        ("state['other'] = True", "seen", OVERWRITTEN),
    ],
)
@pytest.mark.parametrize("loop", LOOPS)
def test_a_handler_may_end_the_loop_after_one_cycle(project, signal, test, expected, loop):
    assert rules(project, {"main.py": CYCLES.format(signal=signal, loop=loop.format(test))}) == expected


@pytest.mark.parametrize(("magic", "expected"), [("!mv *.json old", []), ("%cd next", []), ("!ls", OVERWRITTEN)])
def test_a_notebook_may_move_a_trace_by_a_magic(project, magic, expected):
    export = 'import torch\nwith torch.profiler.profile() as prof:\n    work()\nprof.export_chrome_trace("trace.json")'
    cells = [{"cell_type": "code", "metadata": {}, "source": source} for source in (export, magic, export)]
    assert rules(project, {"study.ipynb": json.dumps({"nbformat": 4, "metadata": {}, "cells": cells})}) == expected


def test_a_counter_on_the_class_tells_traces_apart(project):
    counting = "class Run:\n    number = 0\n    def __init__(self):\n        type(self).number += 1\n"
    program = counting + LOOP.format("pass").replace('"out/trace.json"', 'f"{Run().number}.json"')
    assert rules(project, {"main.py": program}) == []


@pytest.mark.parametrize(
    ("inner", "name", "expected"),
    [
        ('("train", "test")', "{part}", OVERWRITTEN),
        ("range(2)", "{part}", OVERWRITTEN),
        ("range(2)", "{os.getpid()}", OVERWRITTEN),
        ('("train", "test")', "{epoch}_{part}", []),
        ("parts_of(epoch)", "{part}", []),
        ("range(2 * epoch, 2 * epoch + 2)", "{part}", []),
        ("zip(range(2), counter)", "{part[1]}", []),
        ("zip(range(2), itertools.count())", "{part[1]}", OVERWRITTEN),
    ],
)
def test_a_name_must_follow_every_loop_around_its_export(project, inner, name, expected):
    program = f"""
        import itertools, os, torch
        counter = itertools.count()
        for epoch in range(3):
            for part in {inner}:
                with torch.profiler.profile() as prof:
                    work()
                prof.export_chrome_trace(f"{name}.json")
    """
    assert rules(project, {"main.py": program}) == expected


NESTED = """
import torch
for epoch in range(3):
    try:
        for batch in range(10):
            if {guard}:
                with torch.profiler.profile() as prof:
                    work()
                prof.export_chrome_trace(f"{name}.json")
        {after}
    except RuntimeError:
        print("failed")
"""


@pytest.mark.parametrize(
    ("guard", "name", "after", "expected"),
    [
        ("batch == 3", "{epoch}", "pass", []),
        ("batch >= 9", "{epoch}", "pass", []),
        ("batch >= 8", "{epoch}", "pass", OVERWRITTEN),
        ("batch % 5 == 3", "{epoch}", "pass", OVERWRITTEN),
        ("batch == 3", "{batch}", "pass", OVERWRITTEN),
        ("batch < 2", "{batch}", "break", []),
        ("batch < 2", "{batch}", "if is_slow(): continue\n        break", []),
        ("batch < 2", "{batch}", "for batch in range(2): upload(f'{batch}.json')", []),
        ("batch < 2", "{batch}", "for batch in range(2): upload(f'{batch}.pt')", OVERWRITTEN),
    ],
)
def test_only_a_loop_that_exports_twice_overwrites(project, guard, name, after, expected):
    assert rules(project, {"main.py": NESTED.format(guard=guard, name=name, after=after)}) == expected
