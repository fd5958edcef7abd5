import json
import os
import stat
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proflint.finding import Edit, Finding, Fix
from proflint.fixing import fix_all
from proflint.linting import LintResult
from proflint.report.edits import FixError
from proflint.report.files import replace_file
from proflint.source.document import Document
from proflint.source.notebook_edits import edit_cells
from tests.frontend.samples import BAD, GOOD, HEAD, LOOP, MARKDOWN, WITH, code_cell, notebook

WAYS_TO_SAVE = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "latin-1": lambda text: ("# coding: latin-1\n# café\n" + text).encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
    "form feed": lambda text: text.replace("\nmodel =", "\n\f\n# \u2028 😀\nmodel =").encode(),
}


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_every_other_byte_is_kept_and_fixing_twice_changes_nothing(write, cli, save):
    file = write("a.py", save(BAD))
    first = cli("--fix")
    assert (first.exit_code, first.stdout.splitlines()[0]) == (0, "Checked 1 file: 1 fixed, no findings left.")
    assert file.read_bytes() == save(GOOD)
    inode = file.stat().st_ino
    assert cli("--fix").exit_code == 0
    assert file.stat().st_ino == inode


@pytest.mark.parametrize("layout", [{}, {"indent": None}, {"indent": "\t", "ensure_ascii": True}])
@pytest.mark.parametrize("as_string", [False, True])
@pytest.mark.parametrize("last", [False, True])
def test_notebooks_keep_outputs_metadata_and_spelling(write, cli, layout, as_string, last):
    def saved(code):
        code = f"%%time\n# é 😀 <\n{code}".rstrip()
        cell = code_cell(code, outputs=[{"source": ["decoy"], "size": 1.5}], **({"source": code} if as_string else {}))
        text = notebook(MARKDOWN, HEAD, cell, *([] if last else ["!ls"]), **layout, title="é")
        return text.replace("1.5", "1.50").replace("<", "\\u003c").replace("\n", "\r\n").encode()

    file = write("a.ipynb", saved(WITH + LOOP))
    assert cli("--fix").exit_code == 0
    assert file.read_bytes() == saved(WITH + LOOP + "        prof.step()")


@settings(derandomize=True, database=None)
@given(*[st.text(alphabet='a\n"\\é😀', max_size=8)] * 4, st.booleans())
def test_editing_the_json_equals_editing_the_cell(before, old, after, new, ensure_ascii):
    text = notebook("x", before + old + after, "y", ensure_ascii=ensure_ascii)
    edited = json.loads(edit_cells(text, {2: [(len(before), len(before + old), new)]}))
    assert ["".join(cell["source"]) for cell in edited["cells"]] == ["x", before + new + after, "y"]


def test_mode_and_links_are_kept(write, cli, project):
    target = write("real/a.py", BAD)
    target.chmod(0o750)
    os.symlink(target, "link.py")
    assert cli("--fix", "link.py").exit_code == 0
    assert os.path.islink("link.py")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (GOOD, 0o750)
    assert os.listdir(target.parent) == ["a.py"]


def test_a_read_only_file_is_left_and_the_others_are_fixed(write, cli):
    locked, other = write("a.py", BAD), write("b.py", BAD)
    locked.chmod(0o444)
    result = cli("--fix")
    assert result.exit_code == 2
    assert "a.py: a fix was not made: the file is read-only" in result.stderr
    assert "1 fixed, 1 finding (1 error) left" in result.stdout
    assert (locked.read_text(), other.read_text()) == (BAD, GOOD)


def test_a_file_saved_meanwhile_is_not_overwritten(write):
    file = write("a.py", "newer")
    with pytest.raises(FixError, match="changed"):
        replace_file(file, b"older", b"fixed")
    assert (file.read_text(), os.listdir()) == ("newer", ["a.py"])


def test_a_failed_write_loses_nothing(write, cli, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    file = write("a.py", BAD)
    monkeypatch.setattr(os, "fsync", full_disk)
    result = cli("--fix")
    assert (result.exit_code, file.read_text(), os.listdir()) == (2, BAD, ["a.py"])
    assert "no space left" in result.stderr


@pytest.mark.parametrize("way", ["plain", "crlf", "latin-1", "no final newline", "form feed"])
def test_the_diff_changes_nothing_and_git_applies_it(write, cli, way):
    save = WAYS_TO_SAVE[way]
    files = [write(name, save(BAD)) for name in ("a.py", 'sub dir/é"\t.py')]
    result = cli("--diff")
    assert (result.exit_code, result.stderr) == (1, "Would fix 2 findings in 2 files, and leave 0.\n")
    assert [file.read_bytes() for file in files] == [save(BAD)] * 2
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "-c", "core.autocrlf=false", "apply"], input=result.stdout_bytes, check=True)
    assert [file.read_bytes() for file in files] == [save(GOOD)] * 2
    assert cli("--diff").exit_code == 0


@pytest.mark.parametrize(("source", "fixed"), [(BAD, GOOD), (GOOD, GOOD), ("x = 1", "x = 1")])
def test_standard_input_comes_back_on_standard_output(write, cli, source, fixed):
    file = write("a.py", "on disk")
    result = cli("--fix", "--stdin-filename", "a.py", "-", input=source)
    assert (result.exit_code, result.stdout, file.read_text()) == (0, fixed, "on disk")


def test_unsafe_ignored_and_unselected_fixes_are_not_made(write, cli):
    explained = "x = 1  # proflint: ignore[stage-reuse] a reason\n"
    ignored = "# proflint: ignore-file[missing-step]\n" + BAD
    files = [write("a.py", explained), write("b.py", ignored), write("c.py", BAD)]
    assert "1 can be fixed with --fix, and 1 more with --fix --unsafe-fixes" in cli().stdout
    cli("--fix", "--ignore", "missing-step")
    assert [file.read_text() for file in files] == [explained, ignored, BAD]
    cli("--fix", "--unsafe-fixes")
    assert [file.read_text() for file in files] == ["x = 1\n", ignored, GOOD]


def replacing(data, *pairs, name="a.py"):
    """Runs the fix loop with a linter whose fixes replace one string by another."""
    original = Document.from_bytes(data, name)

    def lint(replaced):
        document = replaced.get(original.file, original)
        result = LintResult(documents={name: document})
        for old, new in pairs:
            if (start := document.source.find(old)) >= 0:
                place = document.locate(start, start + len(old))
                result.findings.append(Finding("r", "error", place, "", "", fix=Fix("", (Edit(place, new),), True)))
        return result

    fixed = fix_all(lint({}), lint, lambda file: data, unsafe=False)
    change = fixed.changes.get(original.file)
    return change.new if change else data, fixed.refusals.get(name)


def test_overlapping_fixes_take_turns():
    assert replacing(b"abc", ("ab", "xb"), ("bc", "by")) == (b"xby", None)


def test_a_result_that_does_not_parse_is_dropped_and_other_fixes_are_kept():
    assert replacing(b"a = b", ("a", "("), ("b", "c")) == (b"a = c", "the result would not parse")


def test_fixes_that_never_settle_are_all_dropped():
    data, refusal = replacing(b"a", ("a", "aa"))
    assert (data, "never settle" in refusal) == (b"a", True)


@pytest.mark.parametrize(
    ("name", "data", "pair", "reason"),
    [
        ("a.py", b"# coding: cp932\nx = '\x87\x90'", ("x", "y"), "would change other bytes"),
        ("a.py", b"# coding: latin-1\nx = 1", ("x", "\u6b65"), "cannot be written"),
        ("a.ipynb", notebook("!ls").encode(), ("!ls", "x"), "magic"),
        ("a.ipynb", b'{"worksheets": [{"cells": [{"cell_type": "code", "input": ["a", "b"]}]}]}', ("b", "x"), "old"),
    ],
)
def test_a_fix_that_would_damage_the_file_is_refused(name, data, pair, reason):
    result, refusal = replacing(data, pair, name=name)
    assert result == data
    assert reason in refusal
