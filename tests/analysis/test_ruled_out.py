"""Findings that rest on a choice of flags or ranks, each beside a twin in which the program rules that choice out."""

import pytest

FLAGS = """
import argparse, dataclasses, json, sys
import pydantic
from torch.profiler import profile, tensorboard_trace_handler
import checks

@dataclasses.dataclass
class Settings:
    board: bool = False
    chrome: bool = False

    def __post_init__(self):
        if self.board and self.chrome:
            raise ValueError("choose one")

class Model(pydantic.BaseModel):
    board: bool = False
    chrome: bool = False

    @pydantic.model_validator(mode="after")
    def has_one_output(self):
        assert not (self.board and self.chrome)
        return self

parser = argparse.ArgumentParser()
parser.add_argument("--board", action="store_true")
parser.add_argument("--chrome", action="store_true")
chosen = parser.parse_args()
{}
with profile(on_trace_ready=tensorboard_trace_handler("log") if chosen.board else None) as prof:
    work()
if chosen.chrome:
    prof.export_chrome_trace("trace.json")
"""
CHECKS = """
import sys
import torch.distributed as dist

def require(condition):
    if not condition:
        raise ValueError("choose one")

def keep_the_first_rank():
    if dist.get_rank() != 0:
        sys.exit(0)

def refuse_several():
    if dist.get_world_size() > 1:
        raise ValueError("profile one process")

def greet():
    print(dist.get_rank())
"""
RANKS = """
import argparse, os
import torch.distributed as dist
from torch.profiler import ProfilerAction, profile, schedule
import checks

dist.init_process_group("gloo")
parser = argparse.ArgumentParser()
parser.add_argument("--trace", default={default})
plan = schedule(wait=1, warmup=1, active=2, repeat=1)
{line}
args = parser.parse_args()
with profile(schedule=plan, on_trace_ready=lambda prof: prof.export_chrome_trace(args.trace)) as prof:
    for batch in range(6):
        work()
        prof.step()
"""
OVERWRITTEN = ["trace-overwritten"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("checks.require(not (chosen.board and chosen.chrome))", []),
        ("checks.require(chosen.board + chosen.chrome <= 1)", []),
        ("if sum([chosen.board, chosen.chrome]) > 1: parser.error('choose one')", []),
        ("chosen = Settings(**json.loads(sys.argv[1]))", []),
        ("chosen = Model(**vars(chosen))", []),
        ("checks.require(chosen.board)", ["exported-twice"]),
        ("pass", ["exported-twice"]),
    ],
)
def test_two_flags_clash_unless_the_program_refuses_both(project, line, expected):
    assert [finding.rule for finding in project({"main.py": FLAGS.format(line), "checks.py": CHECKS})] == expected


@pytest.mark.parametrize(
    ("default", "line", "expected"),
    [
        ("os.environ['RANK'] + '.json'", "pass", []),
        ("None", "parser.set_defaults(trace=f'{dist.get_rank()}.json')", []),
        ("'trace.json'", "checks.keep_the_first_rank()", []),
        ("'trace.json'", "checks.refuse_several()", []),
        ("'trace.json'", "plan = plan if dist.get_rank() == 0 else lambda step: ProfilerAction.NONE", []),
        ("'trace.json'", "checks.greet()", OVERWRITTEN),
        ("'trace.json'", "import shutil; shutil.copy(best(), 'kept')", OVERWRITTEN),
    ],
)
def test_ranks_share_a_file_unless_the_program_keeps_them_apart(project, default, line, expected):
    files = {"main.py": RANKS.format(default=default, line=line), "checks.py": CHECKS}
    assert [finding.rule for finding in project(files)] == expected


@pytest.mark.parametrize(("folder", "expected"), [("out/${oc.env:RANK}", []), ("out", OVERWRITTEN)])
def test_hydra_may_give_each_rank_a_folder(project, folder, expected):
    main = """
        import hydra, torch
        @hydra.main(config_path=".", config_name="config", version_base=None)
        def main(cfg):
            torch.distributed.init_process_group("gloo")
            with torch.profiler.profile() as prof:
                work()
            prof.export_chrome_trace("trace.json")
        main()
    """
    config = f"hydra:\n  job:\n    chdir: true\n  run:\n    dir: {folder}\n"
    assert [finding.rule for finding in project({"main.py": main, "config.yaml": config})] == expected


def test_the_parent_of_a_process_group_is_no_rank(project):
    main = """
        import torch
        def worker(rank):
            torch.distributed.init_process_group("gloo", rank=rank, world_size=2)
        torch.multiprocessing.spawn(worker, nprocs=2)
        with torch.profiler.profile() as prof:
            work()
        prof.export_chrome_trace("trace.json")
    """
    assert project({"main.py": main}) == []


@pytest.mark.parametrize(("line", "expected"), [("trainer.should_stop = index == 4", []), ("pass", OVERWRITTEN)])
def test_a_callback_may_stop_the_trainer_after_one_cycle(project, line, expected):
    main = f"""
        import lightning
        from torch.profiler import profile, schedule
        class Tracing(lightning.Callback):
            def on_train_start(self, trainer, module):
                plan = schedule(wait=1, warmup=1, active=3)
                self.prof = profile(schedule=plan, on_trace_ready=lambda prof: prof.export_chrome_trace("trace.json"))
                self.prof.start()
            def on_train_batch_end(self, trainer, module, outputs, batch, index):
                self.prof.step()
                {line}
            def on_train_end(self, trainer, module):
                self.prof.stop()
    """
    assert [finding.rule for finding in project({"main.py": main})] == expected


@pytest.mark.parametrize(("early", "expected"), [("deepcopy(self.layer)", []), ("None", ["unpicklable-profiler"])])
def test_a_copy_that_is_made_early_rules_out_a_late_one(project, early, expected):
    main = f"""
        import lightning, torch
        from copy import deepcopy
        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(8, 1)
            def setup(self, stage):
                self.average = {early}
            def on_train_batch_end(self, outputs, batch, index):
                if self.average is None:
                    self.average = deepcopy(self.layer)
        lightning.Trainer(max_steps=20, profiler="pytorch").fit(Net(), loader)
    """
    assert [finding.rule for finding in project({"main.py": main})] == expected
