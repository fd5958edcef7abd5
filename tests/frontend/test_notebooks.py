import pytest

from tests.frontend.samples import BAD, GOOD, HEAD, LOOP, MARKDOWN, WITH, code_cell, notebook

STARTED = "prof = profile(schedule=plan, on_trace_ready=save)\nprof.start()"


@pytest.fixture
def places(write, findings):
    def places(*cells):
        write("a.ipynb", notebook(*cells))
        return [(finding["cell"], finding["line"], finding["rule"]) for finding in findings()]

    return places


@pytest.mark.parametrize("broken", ["TODO profile this with torch", "x = f(1,", "s = '''", "for x in y:", "  a b", ")"])
def test_a_broken_cell_hides_no_other(places, broken):
    found = places(MARKDOWN, broken, HEAD, "1 +\n", WITH + LOOP, "\nand so on")
    assert found == [(2, 1, "syntax-error"), (4, 1, "syntax-error"), (5, 1, "missing-step"), (6, 2, "syntax-error")]


@pytest.mark.parametrize(
    "cells",
    [
        [STARTED, "for _ in range(4)\n    model(x)\n    prof.step()\nprof.stop()"],
        ["def train(:\n    prof.step()", WITH + LOOP + "        train()"],
        ["def train(): pass", "def train(:\n    prof.step()", WITH + LOOP + "        train()"],
        ["steps = 1", "steps = 100 +", WITH + LOOP.replace("range(4)", "range(steps)") + "        prof.step()"],
        ["plan = None)", WITH + LOOP + "print(prof.key_averages())"],
    ],
    ids=["uses", "defines", "redefines", "assigns a number", "assigns the schedule"],
)
def test_a_broken_cell_may_do_anything_with_the_names_in_it(places, cells):
    assert [rule for _, _, rule in places(HEAD, *cells)] == ["syntax-error"]


@pytest.mark.parametrize(
    "magic",
    [
        "%time for _ in range(4): model(x); prof.step()",
        "%lprun -f train train(prof)",
        "result = %mprun train(prof)",
        "/train prof",
        "%%snakeviz\nfor _ in range(4):\n    model(x)\n    prof.step()",
    ],
)
def test_so_may_a_magic_that_cannot_be_followed(places, magic):
    assert places(HEAD, STARTED, magic, "model(x)\nprof.stop()") == []


@pytest.mark.parametrize("magic", ["!ls prof", "%tensorboard --logdir prof", "%%bash\nls prof", "prof?", "%lprun f()"])
def test_a_magic_that_cannot_reach_the_profiler_hides_nothing(places, magic):
    found = places(HEAD, STARTED, magic, "for _ in range(4):\n    model(x)\nprof.stop()")
    assert [rule for _, _, rule in found] == ["missing-step"]


def test_a_fix_is_made_beside_a_broken_cell(write, cli):
    file = write("a.ipynb", notebook("TODO write this", BAD))
    assert "1 fixed, 1 finding (1 error) left" in cli("--fix").stdout
    assert file.read_text() == notebook("TODO write this", GOOD)


def test_a_broken_cell_can_be_ignored(places):
    assert places("TODO write this  # proflint: ignore[syntax-error]", GOOD) == []


def test_a_cell_in_another_language_is_passed_over_unless_the_note_is_stale(places):
    def noted(code, language):
        return code_cell(code, metadata={"vscode": {"languageId": language}})

    assert places(noted("git clone a b", "shellscript"), noted(BAD, "plaintext")) == [(2, 7, "missing-step")]


def test_a_finding_in_pasted_code_keeps_its_column(write, findings):
    write("a.ipynb", notebook(HEAD, WITH + LOOP))
    write("b.ipynb", notebook(HEAD, ">>> " + (WITH + LOOP).replace("\n", "\n... ")))
    plain, pasted = findings()
    assert (pasted["rule"], pasted["line"], pasted["column"]) == (plain["rule"], 1, plain["column"] + 4)
