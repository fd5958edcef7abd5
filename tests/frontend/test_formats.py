import json
import os
import re
from urllib.parse import unquote

import pytest

from proflint.catalog import load_rule
from proflint.finding import Finding, Location, Related
from proflint.report import FORMATS, render
from tests.frontend.samples import BAD, GOOD, MARKDOWN, notebook

ODD_NAME = "a b,c:%#\n::error::\x1b[31m\u202eé.py"
ODD = Finding(
    "missing-step",
    "warning",
    Location(ODD_NAME, 1, 2, 1, 4),
    "100% {0} [x](1)\n::stop-commands::\x1b[0m",
    "mend it",
    related=(Related(Location("/lib/b c.py", 3, 1, 4, 2), "built here"),),
)


def test_json_fields(write, findings):
    write("a.py", GOOD)
    assert findings() == []
    write("a.py", BAD)
    write("b.ipynb", notebook(MARKDOWN, BAD))
    script, cells = findings()
    place = {"path", "cell", "line", "column", "end_line", "end_column"}
    assert set(script) == place | {"rule", "severity", "message", "effect", "help", "steps", "related", "fix"}
    assert (script["path"], script["cell"], script["line"], script["severity"]) == ("a.py", None, 7, "error")
    assert (cells["path"], cells["cell"], cells["line"]) == ("b.ipynb", 2, 7)
    assert set(script["fix"]["edits"][0]) == place | {"text"}


@pytest.mark.parametrize("format", FORMATS)
def test_names_and_code_cannot_control_the_terminal_or_the_workflow(write, format):
    write(ODD_NAME, "x = '\x1b]0;title\x07\u202e'\n")
    lines = render([ODD], format).split("\n")
    assert all(line.isprintable() for line in lines)
    assert sum(line.lstrip().startswith("::") and not line.lstrip().startswith(":::") for line in lines) == (
        format == "github"
    )


def test_github_command():
    assert render([ODD], "github") == (
        "::warning file=a b%2Cc%3A%25#%0A%3A%3Aerror%3A%3A\\x1b[31m\\u202eé.py,line=1,endLine=1,col=2,endColumn=4,"
        "title=proflint (missing-step)::100%25 {0} [x](1)\\n::stop-commands::\\x1b[0m%0Ahelp: mend it"
        "%0A/lib/b c.py:3:1: built here"
    )


def test_github_paths_start_at_the_workspace_and_cells_are_named(write, cli, project, monkeypatch):
    write("a.ipynb", notebook(MARKDOWN, BAD))
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.parent))
    output = cli("--format", "github").stdout
    assert output.startswith("::error file=project/a.ipynb,line=1,title=proflint (missing-step)::cell 2, line 7: ")


def test_sarif_log():
    log = json.loads(render([ODD], "sarif"))
    (run,) = log["runs"]
    (result,) = run["results"]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert (log["version"], run["columnKind"], result["level"]) == ("2.1.0", "unicodeCodePoints", "warning")
    assert (rule["id"], rule["help"]["markdown"]) == ("missing-step", load_rule("missing-step").page)
    assert result["message"]["text"].startswith(r"100% {{0}} \[x\](1)")
    place = result["locations"][0]["physicalLocation"]
    assert place["region"] == {"startLine": 1, "startColumn": 2, "endLine": 1, "endColumn": 4}
    assert unquote(place["artifactLocation"]["uri"]) == ODD_NAME
    assert not set(place["artifactLocation"]["uri"]) & set(" :#\n")
    assert result["relatedLocations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "file:///lib/b%20c.py"


def sarif_results(cli, *paths):
    return json.loads(cli("--format", "sarif", *paths).stdout)["runs"][0]["results"]


@pytest.mark.parametrize("mark", [".git/HEAD", "GITHUB_WORKSPACE"])
@pytest.mark.parametrize("folder", [".", "src", "docs", ".."])
def test_ci_paths_start_at_the_repository_from_any_working_folder(write, cli, project, monkeypatch, mark, folder):
    file = write("src/a.py", BAD)
    write("docs/index.md"), write(mark)
    if mark == "GITHUB_WORKSPACE":
        monkeypatch.setenv(mark, str(project))
    from_the_top = sarif_results(cli, file)
    monkeypatch.chdir(folder)
    assert sarif_results(cli, file) == from_the_top
    assert set(re.findall(r'"uri": "(.*?)"', json.dumps(from_the_top))) == {"src/a.py"}
    assert cli("--format", "github", file).stdout.startswith("::error file=src/a.py,")


def test_a_submodule_is_part_of_the_repository_that_is_checked(write, cli):
    write(".git/HEAD"), write("lib/.git", "gitdir: ../.git/modules/lib"), write("lib/a.py", BAD)
    assert sarif_results(cli)[0]["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "lib/a.py"}


def test_fingerprints_tell_a_notebooks_results_apart_and_survive_moves(write, cli):
    def fingerprints(*cells):
        write("a.ipynb", notebook(*cells))
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in sarif_results(cli)]

    other = BAD.replace("as prof", "as other")
    three = fingerprints(other, BAD, BAD)
    assert len(set(three)) == 3
    assert fingerprints(MARKDOWN, "\n\n" + BAD, MARKDOWN, BAD) == three[1:]


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_name_that_is_not_utf8(write, cli, format):
    try:
        write(os.fsdecode(b"caf\xe9.py"), BAD)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    result = cli("--format", format)
    assert result.exit_code == 1
    assert "caf" in result.stdout
