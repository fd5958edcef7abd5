"""Mistakes that the analysis cannot prove. Each is checked only in part, and its plain twin is checked fully."""

import pytest

from proflint import find_profilers

HEAD = """
import argparse, library
from torch.profiler import ProfilerActivity, profile, schedule
parser = argparse.ArgumentParser()
parser.add_argument("--verbose", action="store_true")
args = parser.parse_args()
"""
READ = "with profile(activities={}) as prof:\n    work()\nprint(prof.key_averages().table())\n"
PLAIN = READ.format("[ProfilerActivity.CPU]")
STEPPED = """
with profile(schedule=schedule(wait=1, warmup=1, active=3, repeat=1), on_trace_ready=print) as prof:
    for batch in range(10):
        work()
        if {}:
            prof.step()
"""
EXPORTS = """
import shutil
for run in range(3):
    with profile() as prof:
        work()
    prof.export_chrome_trace({})
    shutil.move(library.newest(), "kept")
"""
GENERATOR = """
def batches():
    prof = profile(on_trace_ready=print)
    prof.start()
    {}
        yield from load()
    {}
"""
PAIRS = {
    "a step behind a flag": (STEPPED.format("args.verbose"), STEPPED.format("True")),
    "activities": (READ.format("[name.upper() for name in ['cpu']]"), PLAIN),
    "a sort key": (PLAIN + "print(prof.key_averages().table(sort_by=library.key()))", PLAIN),
    "a field": (PLAIN + "print([getattr(row, library.key()) for row in prof.events()])", PLAIN),
    "results that are handed on": (PLAIN + "library.export(prof)", PLAIN),
    "a file that may be moved": (EXPORTS.format("'trace.json'"), EXPORTS.format("f'{run}.json'")),
    "a generator": (
        GENERATOR.format("if True:", "prof.stop()"),
        GENERATOR.format("try:", "finally:\n        prof.stop()"),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_what_cannot_be_told_is_not_checked_fully(project, tmp_path, name):
    for program, checked in zip(PAIRS[name], ("partly", "fully"), strict=True):
        assert project({"main.py": HEAD + program}) == []
        assert [profiler.checked for profiler in find_profilers([tmp_path])] == [checked]


def test_a_profiler_that_may_open_inside_lightnings_leaves_both_in_doubt(project, tmp_path):
    main = """
        import lightning, torch
        class Net(lightning.LightningModule):
            def on_train_batch_end(self, outputs, batch, index):
                if index == 3:
                    with torch.profiler.profile(on_trace_ready=print):
                        self(batch)
        lightning.Trainer(profiler="pytorch", max_steps=10).fit(Net(), torch.utils.data.DataLoader(range(20)))
    """
    assert project({"main.py": main}) == []
    assert [profiler.checked for profiler in find_profilers([tmp_path])] == ["partly", "partly"]
