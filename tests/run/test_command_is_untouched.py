"""`proflint run` must make no difference to the command that it runs."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

COUNTS_SIGNALS = """
    import signal, sys, time
    seen = []
    signal.signal(getattr(signal, sys.argv[1]), lambda *_: seen.append(1))
    print("ready", flush=True)
    while not seen:
        time.sleep(0.01)
    time.sleep(0.5)
    print(len(seen))
    """


def test_arguments_input_and_output_pass_through(here):
    here.write("import sys; print(sys.argv[1:], sys.stdin.read()); print('é', file=sys.stderr)", prelude="")
    result = here.run(sys.executable, "train.py", "--format", "a b", "--", "$HOME", stdin="typed")
    assert (result.code, result.stdout) == (0, "['--format', 'a b', '--', '$HOME'] typed\n")
    assert result.stderr == "é\nproflint: no watched process built a profiler.\n"


def test_torch_is_not_imported_and_the_search_path_is_the_same(here):
    here.write("import sys; print('torch' in sys.modules, sys.path)", prelude="")
    plain = subprocess.check_output([sys.executable, "train.py"], cwd=here.folder, text=True)
    assert plain.startswith("False")
    assert here.run().stdout == plain


def test_the_commands_own_sitecustomize_runs(here):
    (here.folder / "site").mkdir()
    (here.folder / "site" / "sitecustomize.py").write_text("print('customised'); MARK = 7")
    here.write("import sitecustomize; print(sitecustomize.MARK)", prelude="")
    result = here.run(env={"PYTHONPATH": "site"})
    # proflint's own interpreter reads PYTHONPATH too.
    assert result.stdout.split().count("customised") == 2
    assert "7" in result.stdout.split()


def test_inherited_descriptors_stay_open(here):
    with open(here.folder / "side.txt", "w") as side:
        here.write(f"import os; os.write({side.fileno()}, b'through')", prelude="")
        assert here.run(pass_fds=[side.fileno()]).code == 0
    assert (here.folder / "side.txt").read_text() == "through"


@pytest.mark.parametrize(("ending", "code"), [("sys.exit(7)", 7), ("os.kill(os.getpid(), 9)", 137)])
def test_the_exit_code_is_the_commands(here, ending, code):
    here.write(f"import os, sys; {ending}", prelude="")
    assert here.run().code == code


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR1"])
def test_a_signal_arrives_exactly_once(here, send, name):
    here.write(COUNTS_SIGNALS, prelude="")
    process = here.start(
        *(sys.executable, "train.py", name),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.stdout.readline() == "ready\n"
    send(process.pid, getattr(signal, name))
    result = here.finish(process)
    assert (result.code, result.stdout) == (0, "1\n")


def test_an_ignored_signal_stays_ignored(here):
    here.write("import signal; print(signal.getsignal(signal.SIGHUP) == signal.SIG_IGN)", prelude="")
    assert here.run(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)).stdout == "True\n"


def test_traces_warnings_and_tracebacks_are_the_same(here):
    here.write("""
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        save = lambda p: p.export_chrome_trace(sys.argv[1])
        with profile(schedule=schedule(wait=1, warmup=1, active=2, repeat=1), on_trace_ready=save, use_cuda=False) as p:
            for _ in range(5):
                work()
                optimizer.step()
                p.step()
        p.key_averages().table(sort_by="nothing")
        """)
    plain = subprocess.run([sys.executable, "train.py", "plain.json"], cwd=here.folder, capture_output=True, text=True)
    watched = here.run(sys.executable, "train.py", "watched.json")

    def spans(name):
        events = json.loads((here.folder / name).read_text())["traceEvents"]
        return [event["name"] for event in events if event.get("cat") in ("cpu_op", "user_annotation")]

    def pythons_part(stderr):
        return re.sub(r"(?m)^(USDT|STAGE|proflint).*\n", "", stderr)

    assert "ProfilerStep#3" in spans("plain.json")
    assert spans("watched.json") == spans("plain.json")
    assert "train.py:8: FutureWarning" in watched.stderr
    if sys.version_info >= (3, 11):  # Before that, a frame cannot leave itself out of a traceback.
        assert pythons_part(watched.stderr) == pythons_part(plain.stderr)


def test_compiled_and_scripted_code_still_works(here):
    result = here.watch("""
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        graphs = []

        def backend(graph, inputs):
            graphs.append(graph)
            return graph

        @torch.compile(backend=backend)
        def update(p):
            optimizer.step()
            p.step()

        @torch.jit.script
        def labelled(x):
            with record_function("label"):
                return x + 1

        with profile() as p:
            for _ in range(4):
                work()
                update(p)
                labelled(torch.ones(1))
        print(len(graphs), "label" in p.key_averages().table())
        """)
    plain = subprocess.run([sys.executable, "train.py"], cwd=here.folder, capture_output=True, text=True)
    assert (result.stdout, result.found) == (plain.stdout, [("warning[compile-in-window]", "with profile() as p:")])
    assert "proflint_probe" not in result.stderr


def test_a_command_that_hides_from_the_probe_is_pointed_out(here):
    result = here.run(sys.executable, "-I", "-c", "pass")
    assert result.code == 0
    assert "no Python process was watched" in result.stderr


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        (["no-such-program"], [], "cannot run no-such-program"),
        (["./train.py"], [], "try `proflint run -- python ./train.py`"),
        (["touch", "ran"], ["--output", "missing/out.txt"], "cannot write missing/out.txt"),
        (["touch", "ran"], ["--select", "missing-stp"], "missing-step"),
    ],
)
def test_bad_usage_is_refused_before_the_command_runs(here, words, options, message):
    here.write("")
    result = here.run(*words, options=options)
    assert result.code == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (here.folder / "ran").exists()
