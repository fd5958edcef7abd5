"""What `proflint run` adds to a profiled training run, beside the same command without it. For Linux.

    python benchmarks/run_overhead.py [--steps 4000] [--pairs 5] [--record-all]

The two commands of a pair take turns on one core, so whatever else the machine does slows both alike. Their CPU times
are compared. With no core free, the job is longer by the whole difference. With one free, what proflint's own process
does while the program runs costs the job nothing, and is left out.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

# Left to itself, glibc hands memory back or not by the luck of the heap's layout: equal runs then differ by 5%.
ENVIRONMENT = {**os.environ, "MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
PROGRAM = """
import atexit, os, sys, time

parents_clock = ~os.getppid() << 3 | 2  # As from clock_getcpuclockid(3).
at_first = time.clock_gettime(parents_clock)
atexit.register(lambda: print(time.process_time(), time.clock_gettime(parents_clock) - at_first))
import torch
from torch.profiler import profile, schedule, tensorboard_trace_handler

steps, records_all = int(sys.argv[1]), sys.argv[2] == "True"
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 256))
optimizer = torch.optim.Adam(model.parameters())
windows = None if records_all else schedule(wait=5, warmup=2, active=10, repeat=2)
with profile(schedule=windows, on_trace_ready=tensorboard_trace_handler("log")) as prof:
    for _ in range(steps):
        batch = torch.randn(128, 256)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(batch), batch).backward()
        optimizer.step()
        prof.step()
"""


class Seconds(NamedTuple):
    command_cpu: float
    training_cpu: float
    beside_cpu: float
    """Of the program's parent, between the program's first line and its last."""


def timed(folder: str, arguments: list[str], watched: bool) -> Seconds:
    prefix = [sys.executable, "-m", "proflint", "run", "--fail-fast", "--"] if watched else []
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        command = [*prefix, sys.executable, "train.py", *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors, env=ENVIRONMENT)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        report = errors.read()
        if process.returncode or (watched and "(sound)" not in report):
            sys.exit(f"the run failed:\n{report}")
        return Seconds(usage.ru_utime + usage.ru_stime, *map(float, output.read().split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--record-all", action="store_true", help="use no schedule; try it with --steps 400")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        Path(folder, "train.py").write_text(PROGRAM)
        measure = partial(timed, folder, [str(options.steps), str(options.record_all)])
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        pairs = [tuple(pool.map(measure, (False, True))) for _ in range(options.pairs)]

    seconds = statistics.median(plain.command_cpu for plain, _ in pairs)
    inside = statistics.median(watched.training_cpu - plain.training_cpu for plain, watched in pairs)
    print(f"without proflint: {seconds:.1f} s for {options.steps} steps")
    beside = statistics.median(watched.beside_cpu for _, watched in pairs)
    print(f"added in the training process: {inside:.2f} s; beside it: {beside:.2f} s")
    ratios = {
        "a core free": [(it.command_cpu - it.beside_cpu) / plain.command_cpu for plain, it in pairs],
        "no core free": [it.command_cpu / plain.command_cpu for plain, it in pairs],
    }
    for name, each in ratios.items():
        print(f"with {name}: {statistics.median(each):.3f} ({min(each):.3f} to {max(each):.3f})")


if __name__ == "__main__":
    main()
