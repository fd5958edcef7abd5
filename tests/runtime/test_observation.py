"""The runner and the declarations, on programs that need no torch."""

import sys
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Event

import pytest

from proflint.catalog import load_rule
from proflint.runtime.expectation import DeclarationError, Expectation
from proflint.runtime.interpreter import Interpreter, InterpreterError, find_interpreter
from proflint.runtime.observation import Observation, Raised, observe
from proflint.runtime.proof import load_proof
from proflint.runtime.trace import Trace, read_trace
from proflint.runtime.trace_text import TraceError
from tests.runtime.synthetic import cpu_steps, gpu_steps, kernel, launch, step, write

PYTHON = Interpreter(sys.executable, "2.13.0", "cpu")
SEGFAULT = "import os, signal; os.kill(os.getpid(), signal.SIGSEGV)"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


@pytest.fixture
def run(tmp_path):
    def run(code, **options):
        (tmp_path / "program.py").write_text(code)
        return observe(tmp_path / "program.py", tmp_path / "run", PYTHON, **options)

    return run


@posix_only
def test_output_survives_a_crash(run):
    observed = run(f"print('trained'); {SEGFAULT}")
    assert (observed.ending, observed.stdout) == ("crash", "trained\n")


@posix_only
def test_a_kill_from_outside_is_not_a_crash(run):
    assert run(SEGFAULT.replace("SIGSEGV", "SIGKILL")).ending == "other"


@posix_only
def test_the_fatal_exception_outranks_its_context_and_what_follows_at_exit(run):
    observed = run(
        f"import atexit\natexit.register(exec, {SEGFAULT!r})\n"
        "def events():\n    try: 1 / 0\n    finally: assert False, 'too early'\nevents()"
    )
    assert (observed.ending, observed.raised) == ("exception", Raised("AssertionError: too early", "events"))


def test_an_exception_from_a_destructor_is_not_the_cause(run):
    observed = run("class A:\n    def __del__(self): raise KeyError\na = A()\nraise ValueError('cause')")
    assert "KeyError" in observed.stderr
    assert observed.raised.exception == "ValueError: cause"


def test_a_hang_ends_at_the_time_limit(run):
    assert run("import time; time.sleep(600)", time_limit_s=0.3).ending == "hang"


def test_a_run_can_be_cancelled(run):
    cancel = Event()
    cancel.set()
    with pytest.raises(CancelledError):
        run("import time; time.sleep(600)", cancel=cancel)


def test_a_cpu_run_sees_no_gpu_and_no_cluster_job(run, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "8")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0")
    names = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "SLURM_NTASKS"]
    assert run(f"import os; print(*map(os.getenv, {names}))").stdout == "-1 -1 None\n"


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ({}, ("0", "0")),
        ({"CUDA": "2,3"}, ("2", "2")),
        ({"CUDA": "GPU-8f6e,GPU-41aa"}, ("GPU-8f6e", "GPU-8f6e")),
        ({"CUDA": "2,3", "HIP": "5,6"}, ("2", "5")),
        ({"CUDA": ""}, ("", "")),
    ],
)
def test_a_gpu_run_sees_only_the_first_gpu_that_it_was_given(monkeypatch, given, shown):
    for vendor in ("CUDA", "HIP"):
        monkeypatch.delenv(f"{vendor}_VISIBLE_DEVICES", raising=False)
    for vendor, visible in given.items():
        monkeypatch.setenv(f"{vendor}_VISIBLE_DEVICES", visible)
    environment = Interpreter(sys.executable, "2.13.0", "cuda").environment
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["HIP_VISIBLE_DEVICES"]) == shown


@pytest.fixture
def stand_in_gpu(tmp_path, monkeypatch):
    """A stand-in for torch that claims a GPU unless it is hidden."""
    (tmp_path / "torch.py").write_text(
        "import os\n__version__ = '2.13.0+cu130'\nclass version: cuda, hip = '13.0', None\nclass cuda:\n"
        "    is_available = lambda: os.getenv('CUDA_VISIBLE_DEVICES') != '-1'\n"
        "    get_device_name = lambda index: 'stand-in'\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")


@pytest.mark.parametrize(
    ("asked", "taken", "visible"), [("auto", "cuda", "3"), ("cuda", "cuda", "3"), ("cpu", "cpu", "-1")]
)
def test_device_choice(stand_in_gpu, asked, taken, visible):
    interpreter = find_interpreter(sys.executable, asked, ["json", "no_such_framework"])
    assert (interpreter.device, interpreter.environment["CUDA_VISIBLE_DEVICES"]) == (taken, visible)
    assert interpreter.modules == {"json"}
    assert (interpreter.versions.keys(), interpreter.versions["CUDA"]) == ({"Python", "CUDA"}, "13.0")


def test_cuda_without_a_gpu_is_refused(stand_in_gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with pytest.raises(InterpreterError, match="needs a GPU"):
        find_interpreter(sys.executable, "cuda")


@pytest.mark.parametrize(
    ("events", "differences"),
    [
        (gpu_steps(), []),
        (cpu_steps(), ["a trace has no GPU kernels"]),
        ([*cpu_steps(), launch(11, 1)], ["a trace has no GPU kernels"]),
        ([*cpu_steps(), launch(11, 1), kernel(12, 1), launch(211, 2), kernel(212, 2)], ["step 3 has no GPU kernels"]),
        ([*cpu_steps(), launch(900, 1), kernel(901, 1)], [f"step {n} has no GPU kernels" for n in (2, 3, 4)]),
        ([*gpu_steps(2), step(4, 200)], ["recorded 2 x aten::linear, not 3", "step 4 has no operators"]),
    ],
)
def test_on_cuda_each_step_of_a_synthetic_trace_needs_kernels(tmp_path, events, differences):
    observed = Observation(0, "final loss", traces=(read_trace(write(tmp_path / "synthetic.json", events)),))
    assert load_proof(load_rule("missing-step")).good_differences(observed, "cuda") == differences


TRACEBACK = 'Traceback (most recent call last):\n  File "bad.py", line 1, in main\n    x\nAssertionError\n'
ONE_TRACE = Observation(0, "done", traces=(Trace(Path("t.json"), operators=2),))
CUT_TRACE = Observation(0, "done", traces=(Trace(Path("t.json"), error=TraceError("cut-off", "short")),))


@pytest.mark.parametrize(
    ("table", "observed", "difference"),
    [
        ({"traces": 0}, Observation(0), 'did not print "done"'),
        ({"traces": 0}, Observation(-11, "done"), "ended with a crash, not a clean exit"),
        ({"traces": 0}, ONE_TRACE, "wrote 1 trace, not 0"),
        ({"traces": 1, "operators": 0}, CUT_TRACE, "t.json is damaged: short"),
        ({"operators": 0}, ONE_TRACE, "a trace has 2 operators, not 0"),
        ({"steps": 3}, ONE_TRACE, "a trace has no steps, not 3"),
        ({"endings": ["crash"]}, ONE_TRACE, "ended with a clean exit, not a crash"),
        ({"table": "empty"}, Observation(0, "aten::mm done"), "its table is filled"),
        ({"omits": "Shapes"}, Observation(0, "Shapes done"), 'printed "Shapes"'),
        ({"warns": "no session"}, ONE_TRACE, 'did not warn "no session"'),
        ({"raises": "TypeError"}, Observation(1, "done", TRACEBACK), "ended with AssertionError, not TypeError"),
        (
            {"raises": "AssertionError", "raised-in": "stop"},
            Observation(1, "done", TRACEBACK),
            "did not raise in stop()",
        ),
    ],
)
def test_each_key_can_fail(table, observed, difference):
    assert Expectation.parse({"prints": "done", **table}).differences(observed) == [difference]


@pytest.mark.parametrize(
    "table",
    [{"traces": 0}, *({"prints": "x", **bad} for bad in ({"trace": 0}, {"traces": "0"}, {"endings": ["segv"]}))],
)
def test_a_loose_or_misspelt_declaration_is_refused(table):
    with pytest.raises(DeclarationError):
        Expectation.parse(table)


def test_versions_compare_as_numbers():
    symptom = Expectation(since="2.6", before="2.13")
    versions = ["2.5.1+cu124", "2.6.0", "2.10.0a0+git12", "2.13.0+cpu"]
    assert [symptom.applies_to(version) for version in versions] == [False, True, True, False]
