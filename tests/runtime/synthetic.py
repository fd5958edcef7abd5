"""Synthetic trace events in the layout that torch writes. None of them came from a GPU."""

import json


def span(category, name, start, duration=1, **arguments):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": 1,
        "ts": start,
        "dur": duration,
        "args": arguments,
    }


def step(number, start, duration=100):
    return span("user_annotation", f"ProfilerStep#{number}", start, duration)


def operator(start, name="aten::linear", duration=1):
    return span("cpu_op", name, start, duration)


def launch(start, correlation, name="cudaLaunchKernel"):
    return span("cuda_runtime", name, start, correlation=correlation)


def call(start, name):
    return span("cuda_runtime", name, start, correlation=10**6 + start)


def kernel(start, correlation):
    return span("kernel", "synthetic_gemm", start, correlation=correlation, stream=7)


def cpu_steps(count=3):
    """Steps 2, 3, ... of 100 us, with one operator each."""
    return [event for index in range(count) for event in (step(index + 2, index * 100), operator(index * 100 + 10))]


def gpu_steps(count=3):
    """The same, and each step launches a kernel that runs after the step has ended on the host."""
    events = cpu_steps(count)
    for index in range(count):
        start = index * 100
        events += [
            launch(start + 11, correlation=50 + index),
            kernel(start + 150, correlation=50 + index),
            span("gpu_user_annotation", f"ProfilerStep#{index + 2}", start + 150),
        ]
    return events


def text(events, **metadata):
    return json.dumps({"schemaVersion": 1, "synthetic": True, **metadata, "traceEvents": events})


def write(path, events, **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text(events, **metadata))
    return path
