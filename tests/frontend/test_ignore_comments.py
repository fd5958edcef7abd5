import pytest

from proflint import lint_source
from tests.frontend.samples import BAD, GOOD, HEAD, LOOP, WITH, notebook

IGNORE = "# proflint: ignore[missing-step]"
SPREAD = "with profile({}\n    schedule=plan,{}\n    on_trace_ready=save,\n) as prof:{}"


def rules_of(source, path="a.py", **options):
    return sorted(finding.rule for finding in lint_source(source, path, **options))


@pytest.mark.parametrize(
    "header",
    [
        f"{WITH}  {IGNORE}",
        f"{IGNORE}\n{WITH}",
        f"{WITH}  # noqa: E501  {IGNORE} one long step is wanted",
        f"{WITH}  #proflint:ignore [ missing-step, ]",
        f"{IGNORE}\n# proflint: ignore[unused-ignore]\n{WITH}",
        f"# proflint: ignore-file[missing-step]\n\n\n{WITH}",
        SPREAD.format(IGNORE, "", ""),
        SPREAD.format("", IGNORE, ""),
        SPREAD.format("", "", IGNORE),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_comments_in_reach_suppress(header, newline):
    assert rules_of((HEAD + header + LOOP).replace("\n", newline)) == []


@pytest.mark.parametrize(
    "header",
    [
        f"{IGNORE}\n\n{WITH}",
        f"x = 1  {IGNORE}\n{WITH}",
        f"{WITH}  # proflint: ignore[never-started]",
        f"{WITH}  # proflint: ignore[missing_step]",
        f"{WITH}  # proflint: ignore",
        f"{WITH}  # proflint: ignore[]",
        f"{WITH}  # proflint: ignore[missing-step",
        f"{WITH}  # proflint: disable=missing-step",
    ],
)
def test_other_comments_suppress_nothing_and_are_reported(header):
    assert rules_of(HEAD + header + LOOP) == ["missing-step", "unused-ignore"]


def test_a_comment_at_any_place_that_the_finding_shows_suppresses_it():
    assert rules_of(f"{HEAD}{WITH}\n    {IGNORE}{LOOP}") == []


@pytest.mark.parametrize("string", ["'{}'", '"\\"{}"', '"""\n"\n{}\n"""', "r'''\\'''{}'''", 'f"{{1}} {}"'])
def test_strings_are_not_comments(string):
    assert rules_of(BAD + string.format("# proflint: ignore-file[missing-step]")) == ["missing-step"]


def test_a_stale_comment_is_reported_only_when_its_rule_was_checked():
    stale = GOOD.replace(WITH, f"{WITH}  {IGNORE}")
    assert rules_of(stale) == ["unused-ignore"]
    assert rules_of(stale, ignore=["missing-step"]) == []
    assert rules_of(stale, select=["unused-ignore"]) == []
    assert rules_of(stale, ignore=["unused-ignore"]) == []
    assert rules_of(stale.replace("[missing-step]", "[missing-step, unused-ignore]")) == []
    assert rules_of(stale + "def broken(:\n") == ["syntax-error"]
    assert rules_of("import unseen\n" + stale.replace("prof.step()", "unseen.advance(prof)")) == []


def test_an_unknown_name_is_reported_even_without_a_profiler_or_a_selection():
    (finding,) = lint_source("x = 1  # proflint: ignore[mising-step]\n", select=["unused-ignore"])
    assert (finding.rule, finding.column, finding.end_column) == ("unused-ignore", 27, 38)
    assert "`missing-step`" in finding.help


def test_a_comment_reaches_only_its_own_cell():
    assert rules_of(notebook(HEAD, f"{IGNORE}\n{WITH}{LOOP}"), "a.ipynb") == []
    assert rules_of(notebook(f"{IGNORE}\n{HEAD}", f"\n{WITH}{LOOP}"), "a.ipynb") == ["missing-step", "unused-ignore"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"x = 1  {IGNORE}\r\n", "x = 1\r\n"),
        (f"if x:\r\n\t{IGNORE}\r\n\ty = 1", "if x:\r\n\ty = 1"),
        (f"x = 1  # noqa  {IGNORE}\n", "x = 1  # noqa\n"),
        (f"x = 1  {IGNORE}  # noqa\n", "x = 1  # noqa\n"),
        (f"x = 1\n{IGNORE}", "x = 1\n"),
        ("x = 1  # proflint: ignore[missing-step, stage-reuse, never-started]\n", "x = 1\n"),
        ("x = 1  # proflint: ignore[typo, stage-reuse]\n", "x = 1  # proflint: ignore[typo]\n"),
        (f"x = 1  {IGNORE} the user's reason\n", f"x = 1  {IGNORE} the user's reason\n"),
    ],
)
def test_fixing_removes_stale_names_and_nothing_else(write, cli, before, after):
    file = write("a.py", before)
    cli("--fix")
    assert file.read_bytes() == after.encode()
