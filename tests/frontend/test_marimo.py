import textwrap

import pytest

from proflint.source.document import Document
from tests.frontend.marimo_samples import BAD, GOOD, NAMES, SET_UP, cell, marimo
from tests.frontend.samples import HEAD, LOOP, WITH


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("order", [1, -1], ids=["imports first", "imports last"])
def test_a_finding_and_its_fix_land_on_the_lines_of_the_file(write, findings, cli, order, newline):
    text = marimo(*[SET_UP, BAD][::order])
    file = write("a.py", text.replace("\n", newline))
    (finding,) = findings()
    assert (finding["rule"], finding["cell"]) == ("missing-step", None)
    assert text.split("\n")[finding["line"] - 1].strip() == WITH
    assert WITH in cli().stdout
    assert cli("--fix").exit_code == 0
    assert file.read_bytes().decode() == marimo(*[SET_UP, GOOD][::order]).replace("\n", newline)


def test_cells_run_after_those_that_they_depend_on(write, rules):
    build = cell("prof = profile()", "profile", "prof")
    read = cell("print(prof.key_averages().table())", "prof, done")
    run = cell("with prof:\n    model(torch.ones(4))\ndone = True", "model, prof, torch", "done")
    write("a.py", marimo(SET_UP, build, read, run))
    assert rules() == []
    write("a.py", marimo(SET_UP, build, read.replace(", done", ""), run))
    assert rules() == ["read-too-early"]


def test_the_set_up_block_and_functions_are_plain_code(write, rules):
    set_up = f"with app.setup:\n{textwrap.indent(HEAD, '    ')}\n\n"
    function = "@app.function\ndef train(prof):\n    model(torch.ones(4))\n\n\n"
    user = cell(WITH + "\n    for _ in range(4):\n        train(prof)")
    write("a.py", marimo(set_up, user, function))
    assert rules() == ["missing-step"]
    write("a.py", marimo(set_up, user, function.replace("4))", "4))\n    prof.step()")))
    assert rules() == []


def test_a_cell_that_marimo_could_not_parse_is_unseen_code(write, rules):
    broken = 'app._unparsable_cell(\n    r"""\n    def train(:\n        prof.step()\n    """,\n    name="_",\n)\n\n\n'
    write("a.py", marimo(SET_UP, cell(WITH + LOOP + "        train()", NAMES), broken))
    assert rules() == []


def test_results_may_wait_for_a_cell_that_is_not_written_yet(write, rules):
    write("a.py", marimo(SET_UP, cell("with profile() as prof:" + LOOP, NAMES)))
    assert rules() == []


def test_ignore_comments_hold(write, rules):
    write("a.py", marimo(BAD.replace(WITH, WITH + "  # proflint: ignore[missing-step]"), SET_UP))
    assert rules() == []


def test_every_line_keeps_its_number_however_much_has_been_typed():
    whole = marimo(BAD, cell("", "b", "a"), SET_UP, cell("b = a", "a", "b"), "# The end.\n")
    for length in range(0, len(whole), 5):
        lines = whole[:length].split("\n")
        document = Document.from_text(whole[:length], "a.py")
        assert [document.line(number) for number in range(1, len(lines) + 1)] == lines
        assert len(document.text) == len(document.source)
