"""What `proflint run` adds to a profiled training run, beside the same command without it. For Linux.

    python benchmarks/run_overhead.py [--steps 4000] [--pairs 5] [--record-all]

The two commands of a pair take turns on one core, so whatever else the machine does slows both alike. Their CPU times
are compared, and proflint's own process counts too. That is what the wall time grows by if no core is free.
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

# Left to itself, glibc hands memory back or not by the luck of the heap's layout: equal runs then differ by 5%.
ENVIRONMENT = {**os.environ, "MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
PROGRAM = """
import sys, time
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
print(time.process_time())
"""


def cpu_seconds(folder: str, arguments: list[str], watched: bool) -> tuple[float, float]:
    """Of the whole command, and of the training process up to its last line."""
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
        return usage.ru_utime + usage.ru_stime, float(output.read())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--record-all", action="store_true", help="use no schedule; try it with --steps 400")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        Path(folder, "train.py").write_text(PROGRAM)
        measure = partial(cpu_seconds, folder, [str(options.steps), str(options.record_all)])
        pairs = [tuple(pool.map(measure, (False, True))) for _ in range(options.pairs)]

    print(f"without proflint: {statistics.median(plain[0] for plain, _ in pairs):.1f} s for {options.steps} steps")
    for part, name in enumerate(("whole command", "training process")):
        ratios = sorted(watched[part] / plain[part] for plain, watched in pairs)
        added = statistics.median(watched[part] - plain[part] for plain, watched in pairs)
        print(f"{name}: {statistics.median(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f}), {added:+.2f} s")


if __name__ == "__main__":
    main()
