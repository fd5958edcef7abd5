import pytest
from lsprotocol import types

from tests.frontend import marimo_samples
from tests.lsp.programs import GOOD, MISSING_STEP, STEP_AFTER_LOOP, TOO_SHORT

pytestmark = pytest.mark.asyncio(loop_scope="session")

AUTOMATIC = types.CodeActionTriggerKind.Automatic
STALE = "x = 1  # proflint: ignore[never-started]\n"
UNSAFE_STALE = "x = 1  # proflint: ignore[never-started] the reason in my own words\n"


@pytest.mark.parametrize("program", [MISSING_STEP, STEP_AFTER_LOOP], ids=["add", "move"])
async def test_a_quick_fix_mends_the_finding(either_editor, tmp_path, program):
    uri = either_editor.open(tmp_path / "train.py", program)
    [diagnostic] = await either_editor.next_diagnostics(uri)
    fix, _ = await either_editor.actions(uri, diagnostic.range, only=["quickfix"])
    assert fix.is_preferred and [it.code for it in fix.diagnostics] == [diagnostic.code]
    assert either_editor.after(fix) == {uri: GOOD}


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("    ", "\t"),
        lambda text: "\ufeff" + text,
        lambda text: "# coding: latin-1\n# café\n" + text,
        lambda text: "\f\n# \u2028\n" + text.replace("(batch)", '("🔥計測")').rstrip("\n"),
    ],
    ids=["CRLF", "tabs", "BOM", "cookie", "emoji and no final newline"],
)
async def test_a_fix_keeps_the_files_own_ways(either_editor, tmp_path, dress):
    uri = either_editor.open(tmp_path / "train.py", dress(MISSING_STEP))
    fix, _ = await either_editor.actions(uri, only=["quickfix"])
    assert either_editor.after(fix) == {uri: dress(GOOD)}


async def test_only_an_editor_that_can_check_versions_is_sent_them(editor, plain_editor, tmp_path):
    [fix] = await editor.actions(editor.open(tmp_path / "a.py", STALE), only=["quickfix"])
    assert fix.edit.document_changes and not fix.edit.changes
    [fix] = await plain_editor.actions(plain_editor.open(tmp_path / "a.py", STALE), only=["quickfix"])
    assert fix.edit.changes and not fix.edit.document_changes


async def test_a_line_without_a_finding_has_no_quick_fix(editor, tmp_path):
    uri = editor.open(tmp_path / "train.py", MISSING_STEP)
    assert await editor.actions(uri, editor.range_of(uri, "from model"), trigger_kind=AUTOMATIC) == []
    assert await editor.actions(uri, only=["refactor", "source.organizeImports"]) == []


async def test_an_unsafe_fix_says_so_and_is_left_out_of_fix_all(editor, tmp_path):
    [fix] = await editor.actions(editor.open(tmp_path / "train.py", UNSAFE_STALE))
    assert fix.kind == "quickfix" and fix.title.endswith("(unsafe)") and not fix.is_preferred


@pytest.mark.parametrize("only", [None, ["source"], ["source.fixAll"], ["source.fixAll.proflint"]])
async def test_fix_all_goes_on_until_nothing_is_left(editor, tmp_path, only):
    # The two stale names are fixed in two rounds, since their edits touch.
    stale = STALE.replace("never-started", "never-started, never-stopped")
    uri = editor.open(tmp_path / "train.py", stale + UNSAFE_STALE + MISSING_STEP)
    [fix_all] = [action for action in await editor.actions(uri, only=only) if action.kind == "source.fixAll.proflint"]
    assert editor.after(fix_all) == {uri: "x = 1\n" + UNSAFE_STALE + GOOD}


IGNORE = "# proflint: ignore[schedule-exceeds-loop]"


@pytest.mark.parametrize(
    ("header", "ignored"),
    [
        ("for batch in range(2):", f"for batch in range(2):  {IGNORE}"),
        ("for batch in range(2):  # 🔥 note", f"for batch in range(2):  # 🔥 note  {IGNORE}"),
        ("for batch in range(\n2\n):", f"for batch in range(  {IGNORE}\n2\n):"),
        ("for batch in \\\nrange(2):", f"for batch in \\\nrange(2):  {IGNORE}"),
        ('for batch in ["""a\nb""", 1]:', f'for batch in ["""a\nb""", 1]:  {IGNORE}'),
        ('for batch in ["# proflint: ignore[x]", 1]:', f'for batch in ["# proflint: ignore[x]", 1]:  {IGNORE}'),
        (
            "for batch in range(2):  # proflint: ignore[unused-ignore] why",
            "for batch in range(2):  # proflint: ignore[unused-ignore, schedule-exceeds-loop] why",
        ),
    ],
    ids=["plain", "comment", "brackets", "backslash", "long string", "comment in a string", "another ignore"],
)
async def test_ignoring_a_finding_silences_it_and_leaves_the_code_alone(either_editor, tmp_path, header, ignored):
    program = TOO_SHORT.replace("for batch in range(2):", header)
    uri = either_editor.open(tmp_path / "train.py", program)
    assert await either_editor.next_rules(uri) == ["schedule-exceeds-loop"]
    ignore = (await either_editor.actions(uri, only=["quickfix"]))[-1]
    assert ignore.title == "Ignore schedule-exceeds-loop on this line"
    assert either_editor.after(ignore) == {uri: program.replace(header, ignored)}
    either_editor.change(uri, either_editor.after(ignore)[uri])
    assert await either_editor.next_rules(uri) == []


async def test_actions_land_on_their_lines_in_a_marimo_notebook(editor, tmp_path):
    program = marimo_samples.marimo(marimo_samples.BAD, marimo_samples.SET_UP)
    uri = editor.open(tmp_path / "study.py", program)
    fix, ignore = await editor.actions(uri, only=["quickfix"])
    assert editor.after(fix) == {uri: marimo_samples.marimo(marimo_samples.GOOD, marimo_samples.SET_UP)}
    assert editor.after(ignore) == {uri: program.replace("as prof:", "as prof:  # proflint: ignore[missing-step]")}
