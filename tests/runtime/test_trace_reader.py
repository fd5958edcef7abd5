import gzip
import json
import os
import tracemalloc

import pytest

from proflint.runtime.trace import Cost, read_trace
from proflint.runtime.trace_folder import read_traces
from tests.runtime import synthetic
from tests.runtime.synthetic import cpu_steps, gpu_steps, kernel, launch, operator, span, step


@pytest.fixture
def read(tmp_path):
    def read(content, **metadata):
        path = tmp_path / "synthetic.json"
        path.write_bytes(content if isinstance(content, bytes) else synthetic.text(content, **metadata).encode())
        return read_trace(path)

    return read


def work_by_step(trace):
    return [(each.number, each.operators, each.kernels) for each in trace.steps]


def test_counts_steps_operators_labels_duration_and_rank(read):
    extras = [operator(20), operator(900), span("user_annotation", "forward", 5), span("Trace", "Profiler", -50, 5000)]
    trace = read(cpu_steps(2) + extras, distributedInfo={"backend": "gloo", "rank": 3})
    assert work_by_step(trace) == [(2, 2, 0), (3, 1, 0)]
    assert (trace.operators, trace.duration_us, trace.rank, trace.error) == (4, 901, 3, None)
    assert trace.names == {"aten::linear": 4, "forward": 1}


@pytest.mark.parametrize("order", [1, -1])
def test_a_kernel_belongs_to_the_step_that_launched_it(read, order):
    trace = read(gpu_steps()[::order])
    assert work_by_step(trace) == [(2, 1, 1), (3, 1, 1), (4, 1, 1)]
    assert (trace.kernels, trace.launches) == (3, 3)


def test_a_kernel_launched_before_the_window_belongs_to_no_step(read):
    trace = read([*cpu_steps(1), kernel(20, correlation=4), launch(30, correlation=9)])
    assert (trace.kernels, work_by_step(trace)) == (1, [(2, 1, 0)])


def test_without_launch_events_a_kernel_goes_by_its_own_time(read):
    assert work_by_step(read([*cpu_steps(2), kernel(120, correlation=4)])) == [(2, 1, 0), (3, 1, 1)]


def test_only_calls_that_launch_kernels_count_as_launches(read):
    launching = ["cudaLaunchKernelExC", "cuLaunchKernel", "cudaGraphLaunch", "hipExtModuleLaunchKernel"]
    others = ["cudaDeviceSynchronize", "cudaMemcpyAsync", "cudaLaunchHostFunc"]
    assert read([launch(1, 1, name) for name in launching + others]).launches == len(launching)


def test_a_kernel_from_an_untraced_call_goes_with_the_launch_before_it(read):
    events = [*cpu_steps(2), launch(11, 65_535), kernel(150, 65_535), kernel(160, 65_537), launch(111, 65_540)]
    assert work_by_step(read([*events, kernel(170, 65_540)])) == [(2, 1, 2), (3, 1, 1)]


def test_a_graph_launch_gives_its_step_all_its_kernels(read):
    trace = read([*cpu_steps(2), launch(11, 7, "hipGraphLaunch"), *(kernel(150 + n, 7) for n in range(4))])
    assert work_by_step(trace) == [(2, 1, 4), (3, 1, 0)]


def test_xpu_events(read):
    calls = [("urEnqueueKernelLaunch", 1), ("urEnqueueUSMMemcpy", 2), ("urCommandBufferAppendKernelLaunchExp", 3)]
    events = [span("xpu_runtime", name, 10 + each, correlation=each) for name, each in calls]
    trace = read([*cpu_steps(2), *events, kernel(150, 1), span("gpu_memcpy", "Memcpy M2D", 160, correlation=2)])
    assert (trace.launches, trace.copies, work_by_step(trace)) == (1, 1, [(2, 1, 1), (3, 1, 0)])


def test_mtia_events_whose_ids_rise_only_within_a_stream(read):
    events = [span("mtia_ccp_events", name, 20) for name in ("dma_request", "event_record", "event_wait", "pe_exe")]
    for start, each in [(10, 20_200_002), (20, 21_800_003), (110, 20_200_004)]:
        events += [
            span("mtia_runtime", "runFunction - job_prep_and_submit_for_execution", start, correlation=each),
            span("mtia_ccp_events", "remote", start + 150, correlation=each),
        ]
    trace = read([*cpu_steps(2), *events])
    assert (trace.launches, trace.copies, work_by_step(trace)) == (3, 1, [(2, 1, 3), (3, 1, 1)])


def test_an_operator_is_charged_only_its_own_time(read):
    nested = [operator(0, "aten::linear", 50), operator(1, "aten::t", 2), operator(5, "aten::addmm", 40)]
    backward = operator(6, "aten::mm", 30) | {"tid": 2}
    trace = read([*nested, backward, operator(50, "aten::addmm", 5), kernel(60, 1), kernel(70, 2)])
    assert trace.top_operators == (Cost("aten::addmm", 2, 45), Cost("aten::mm", 1, 30), Cost("aten::linear", 1, 8))
    assert trace.top_kernels == (Cost("synthetic_gemm", 2, 2),)


def test_the_rank_may_follow_the_events(read):
    info = {"rank": 5, "world_size": 8, "pg_config": [{"pg_name": "0"}, {"pg_name": "1"}]}
    trace = read(json.dumps({"traceEvents": cpu_steps(), "distributedInfo": info}).encode())
    assert (trace.rank, trace.world_size, trace.operators) == (5, 8, 3)


def test_older_layouts(read):
    categories = [span("Operator", "ProfilerStep#1", 0, 9), span("Operator", "aten::mm", 1), span("Kernel", "gemm", 2)]
    assert work_by_step(read(categories)) == [(1, 1, 1)]
    bare_list = json.dumps([{"name": "addmm", "ph": "X", "ts": 1.5, "dur": 2, "pid": "CPU functions"}])
    assert read(bare_list.encode()).operators == 1


@pytest.mark.parametrize("encode", [gzip.compress, lambda data: b"\xef\xbb\xbf \n" + data], ids=["gzip", "bom"])
def test_encodings_are_told_by_content(read, encode):
    trace = read(encode(synthetic.text(cpu_steps()).encode()))
    assert (len(trace.steps), trace.error) == (3, None)


def test_odd_events_are_passed_over(read):
    odd = [None, 7, [], {}, {"ph": "X"}, span([], "x", 1), span("cpu_op", 5, 1), span("cpu_op", "x", "soon")]
    odd += [span("cpu_op", "x", 10**400), span("python_function", "f", 1, address=2**64 - 1)]
    trace = read([*odd, operator(1), span("kernel", "k", 1, correlation=2**64)])
    assert (trace.operators, trace.kernels, trace.error) == (1, 1, None)


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_a_file_cut_anywhere_is_cut_off(read, encode):
    whole = encode(synthetic.text(cpu_steps(1), name="café").replace("\\u00e9", "é").encode())
    assert {read(whole[:length]).error.damage for length in range(2, len(whole))} == {"cut-off"}


def test_what_comes_before_the_damage_is_kept(read):
    whole = synthetic.text([*cpu_steps(), step(9, 900)]).encode()
    for damaged in (whole[:-20], whole.replace(b"Step#9", b'"9')):
        trace = read(damaged)
        assert trace.error
        assert work_by_step(trace) == [(2, 1, 0), (3, 1, 0), (4, 1, 0)]


@pytest.mark.parametrize(
    ("content", "damage"),
    [
        (b"", "cut-off"),
        (b"<html>", "invalid"),
        (b'{"traceEvents": [{"name": "a"b"}]}', "invalid"),
        (b'{"traceEvents": ["\xff"]}', "invalid"),
        (b'{"traceEvents": []} {"traceEvents": []}', "invalid"),
        (b"\x1f\x8b" + b"\0" * 40, "invalid"),
        (b'{"learning_rate": 0.1}', "not-a-trace"),
        (b'{"traceEvents": 3}', "not-a-trace"),
        (b"[[1, 2], [3, 4]]", "not-a-trace"),
        (b"12", "not-a-trace"),
        (b'{"loss": NaN}', "not-a-trace"),
        (b'{"loss": 1}\n{"loss": 2}\n', "not-a-trace"),
        (b'{"job": {"traceEvents": []}}', "not-a-trace"),
        (b'{"traceEvents": [{"ph": "X"},]}', "invalid"),
        pytest.param(b'{"traceEvents": [' + b"[" * 100_000, "invalid", id="deep"),
        pytest.param(b'{"traceEvents": [' + b"9" * 100_000 + b"]}", "invalid", id="long-number"),
    ],
)
def test_damage(read, content, damage):
    assert read(content).error.damage == damage


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
def test_in_a_folder_a_fifo_is_not_opened_and_a_dangling_link_is_unreadable(tmp_path):
    os.mkfifo(tmp_path / "fifo.json")
    (tmp_path / "link.json").symlink_to("nowhere")
    assert [(trace.path.name, trace.error.damage) for trace in read_traces(tmp_path)] == [("link.json", "unreadable")]


@pytest.mark.parametrize("frames", [0, 50_000])
def test_a_large_file_is_streamed_with_progress(tmp_path, frames):
    events = [span("cpu_op", "x", n, pad="p" * 800) for n in range(20_000)]
    path = synthetic.write(tmp_path / "synthetic.json", events, stackFrames={n: ["f" * 400] for n in range(frames)})
    reports = []
    tracemalloc.start()
    try:
        trace = read_trace(path, reports.append)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert trace.operators == 20_000
    assert len(reports) > 10
    assert sum(reports) == path.stat().st_size
    assert peak < path.stat().st_size / 5
