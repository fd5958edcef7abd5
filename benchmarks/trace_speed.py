"""CPU time and peak memory of `proflint trace`, beside `json.load` on the same files. Each is a whole process.

    python benchmarks/trace_speed.py [--megabytes 1000]    a synthetic trace in each layout
    python benchmarks/trace_speed.py FOLDER                the .json and .json.gz traces in a folder

For a folder, it also compares each trace's counts with those from `json.load`, and shows what `proflint verify` would
hold against the trace if a good.py had written it on a GPU. It exits 1 if counts differ.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proflint.runtime.diagnosis import is_sound
from proflint.runtime.expectation import unsound
from proflint.runtime.trace_folder import read_traces

PEER = """
import gzip, json, sys
for name in sys.argv[1:]:
    json.load((gzip.open if name.endswith(".gz") else open)(name, "rb"))
"""
OPERATORS_PER_STEP = 5_000
RANK = '"distributedInfo": {"rank": 0, "world_size": 1, "pg_config": [{"pg_name": "0"}, {"pg_name": "1"}]}'
Event = dict[str, Any]


def one_line(event: Event) -> str:
    return json.dumps(event, separators=(",", ":"), ensure_ascii=False)


def with_nested_objects(event: Event) -> str:
    return one_line(event | {"args": event["args"] | {"inputs": [{"name": "é},{"}, {"name": "→"}]}})


@dataclass(frozen=True)
class Layout:
    encode: Callable[[Event], str] = one_line
    head: str = f'{{"schemaVersion": 1, {RANK}, "traceEvents": ['
    tail: str = "]}"
    suffix: str = ".json"
    has_device: bool = True


LAYOUTS = {
    "indented": Layout(lambda event: "\n" + json.dumps(event, indent=2)),
    "one line": Layout(),
    "gzipped": Layout(suffix=".json.gz"),
    "sorted keys, rank last": Layout(lambda e: json.dumps(e, sort_keys=True), '{"traceEvents": [', f"], {RANK}}}"),
    "bare list": Layout(head="[", tail="]"),
    "nested objects, UTF-8": Layout(with_nested_objects),
    "operators only": Layout(has_device=False),
}


def templates(layout: Layout) -> Iterator[str]:
    """The text of a step and of each event that goes with an operator. Encoding millions of them would take minutes."""
    kinds = [("user_annotation", "ProfilerStep#%(step)d", OPERATORS_PER_STEP * 10.0), ("cpu_op", "aten::addmm", 8.125)]
    if layout.has_device:
        kinds += [("cuda_runtime", "cudaLaunchKernel", 3.125), ("kernel", "synthetic_gemm", 6.125)]
    for category, name, duration in kinds:
        arguments = {"External id": "ID", "correlation": "ID", "Ev Idx": "ID"}
        event = {"ph": "X", "cat": category, "name": name, "pid": 42, "tid": 42, "ts": "TS", "dur": duration}
        yield layout.encode(event | {"args": arguments}).replace('"ID"', "%(id)d").replace('"TS"', "%(ts)d.125") + ","


def write_trace(path: Path, layout: Layout, size: int) -> int:
    """Writes `size` characters of steps, and returns how many operators they hold."""
    step, *spans = templates(layout)
    work, count = "".join(spans), 0
    with gzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as file:
        file.write(layout.head.encode())
        while file.tell() < size:
            ids = range(count, count + OPERATORS_PER_STEP)
            numbers = [{"step": each // OPERATORS_PER_STEP, "id": each, "ts": 10**12 + each * 10} for each in ids]
            file.write((step % numbers[0] + "".join(work % each for each in numbers)).encode())
            count += OPERATORS_PER_STEP
        file.write(('{"ph": "i", "name": "Record Window End", "ts": 0}' + layout.tail).encode())
    return count


def measure(*arguments: str) -> tuple[float, float, bytes]:
    """Peak resident megabytes, CPU seconds and output of a Python child."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    # proflint exits 1 for a faulty trace, which it has read all the same.
    if status and not output:
        sys.exit(f"{' '.join(arguments)} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return peak_bytes / 1e6, usage.ru_utime + usage.ru_stime, output


def compare(label: str, paths: list[Path]) -> list[dict[str, Any]]:
    """Prints one row, and returns what proflint printed."""
    memory, seconds, output = measure("-m", "proflint", "trace", "--format", "json", *map(str, paths))
    peer_memory, peer_seconds, _ = measure("-c", PEER, *map(str, paths))
    print(
        f"{label:24} proflint {seconds:5.2f} s {memory:4.0f} MB   json.load {peer_seconds:5.2f} s {peer_memory:5.0f} MB"
        f"   ratio of times {seconds / peer_seconds:.2f}",
        flush=True,
    )
    return json.loads(output)


def run_synthetic(size: int) -> None:
    for label, layout in LAYOUTS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "synthetic" + layout.suffix)
            operators = write_trace(path, layout, size)
            [trace] = compare(label, [path])
        counts = [sum(step[key] for step in trace["steps"]) for key in ("operators", "kernels")]
        if not trace["sound"] or counts != [operators, operators * layout.has_device]:
            sys.exit("proflint trace miscounted")


def loaded_counts(path: Path) -> tuple[int, int, int, int | None]:
    """Steps, operators, kernels and rank, counted with none of proflint's code."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        trace = json.load(file)
    counts: Counter[str] = Counter()
    for event in trace["traceEvents"]:
        category, name = event.get("cat", "").lower(), event.get("name", "")
        if category in ("cpu_op", "operator", "user_annotation") and name.startswith("ProfilerStep#"):
            counts["steps"] += 1
        elif category in ("cpu_op", "operator"):
            counts["operators"] += 1
        elif category == "kernel" or (category == "mtia_ccp_events" and not name.startswith(("dma_", "event_"))):
            counts["kernels"] += 1
    return counts["steps"], counts["operators"], counts["kernels"], trace.get("distributedInfo", {}).get("rank")


def run_folder(folder: Path) -> None:
    traces = list(read_traces(folder))
    if not traces:
        sys.exit(f"{folder} holds no traces")
    # First, since a child's peak starts from the size of this process.
    compare(f"{len(traces)} traces", [trace.path for trace in traces])
    agreed = 0
    for trace in traces:
        counts, loaded = (len(trace.steps), trace.operators, trace.kernels, trace.rank), loaded_counts(trace.path)
        agreed += counts == loaded
        print(
            f"{trace.path.name}: {'sound' if is_sound(trace) else 'faulty'}; "
            f"{'counts agree' if counts == loaded else f'counted {counts}, not {loaded}'}; "
            f"verify: {', '.join(unsound(trace, on_gpu=True)) or 'passes'}"
        )
    sys.exit(agreed < len(traces))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--megabytes", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.folder:
        run_folder(arguments.folder)
    else:
        run_synthetic(arguments.megabytes * 10**6)


if __name__ == "__main__":
    main()
