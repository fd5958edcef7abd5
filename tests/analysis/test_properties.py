"""Seeded properties of the analysis as a whole. Set PROFLINT_STDLIB_FILES to try more of the standard library."""

import ast
import os
import random
import sysconfig
from collections import Counter
from pathlib import Path

import pytest

from proflint import lint_source
from proflint.analysis import analyse
from proflint.flow.entries.hot_code import HotCode
from proflint.source.document import SourceError, read_document
from proflint.source.project import Project
from proflint.source.screen import admitted

FIXTURES = Path(__file__).parents[1] / "fixtures"
SCRIPTS = [path for path in sorted(FIXTURES.glob("*/*.py")) if "proflint:" not in path.read_text()]
STANDARD_LIBRARY = sorted(
    path for path in Path(sysconfig.get_path("stdlib")).rglob("*.py") if "site-packages" not in path.parts
)
# The analysis takes these names as a hint that a value is a rank, settings, or a count of accumulated batches.
TELLING = ("rank", "main", "args", "cfg", "conf", "opt", "flags", "params", "settings", "accum", "micro")


@pytest.fixture
def screen_off(monkeypatch):
    """Makes every function an entry point, whatever it mentions."""
    screened = HotCode.functions

    def every_function(self, document, module):
        screened(self, document, module)
        return dict.fromkeys(code for code in module.walk() if code.kind == "function")

    return lambda: monkeypatch.setattr(HotCode, "functions", every_function)


def test_the_analysis_never_raises_on_the_standard_library(screen_off):
    screen_off()
    size = min(int(os.environ.get("PROFLINT_STDLIB_FILES", "25")), len(STANDARD_LIBRARY))
    for path in random.Random(0).sample(STANDARD_LIBRARY, size):
        try:
            document = read_document(path)
        except SourceError:  # Its own tests hold files that are wrongly encoded on purpose.
            continue
        analysis = analyse([document], Project())
        assert analysis.crashes == {}
        assert {each.rule for each in analysis.findings} <= {"syntax-error"}


def test_the_screen_changes_no_finding(screen_off):
    files = sorted(path for path in FIXTURES.rglob("*") if path.suffix in (".py", ".ipynb"))

    def findings(paths):
        return {(each.rule, each.location) for each in analyse([*map(read_document, paths)], Project()).findings}

    passed = admitted(files, Project())
    with_screen = findings(passed)
    screen_off()
    assert len(passed) < len(files)
    assert findings(files) == with_screen


def renamed(source, rng):
    """Gives new names to the variables that are only ever assigned and read."""
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    spelled_elsewhere = {
        word
        for node in nodes
        if not isinstance(node, ast.Name)
        for field in ("attr", "arg", "name", "asname", "names", "value")
        for value in [getattr(node, field, None)]
        for word in (value if isinstance(value, list) else [value])
        if isinstance(word, str)
    }
    in_classes = {
        target.id
        for node in nodes
        if isinstance(node, ast.ClassDef)
        for each in node.body
        for target in getattr(each, "targets", ())
    }
    assigned -= in_classes
    free = sorted(name for name in assigned - spelled_elsewhere if not any(hint in name.lower() for hint in TELLING))
    new_names = {name: f"v{rng.randrange(10**9)}" for name in free}
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = new_names.get(node.id, node.id)
    return ast.unparse(tree)


def commented(source, rng):
    remarks = ["# prof.step()", "# (an open bracket", "# it's \"quoted", "# with profile() as prof:", "# é 漢字 :)"]
    return "\n".join(
        f"{rng.choice(remarks)}\n{line}  {rng.choice(remarks)}" for line in reformatted(source, rng).split("\n")
    )


def reformatted(source, rng):
    return ast.unparse(ast.parse(source))


def as_saved_elsewhere(source, rng):
    return source.replace("    ", "\t").replace("\n", rng.choice(["\r\n", "\r"])).rstrip()


@pytest.mark.parametrize("change", [renamed, commented, reformatted, as_saved_elsewhere])
def test_spelling_changes_no_finding(change):
    def verdict(source):
        return Counter((each.rule, each.severity) for each in lint_source(source))

    rng = random.Random(0)
    for path in SCRIPTS:
        source = path.read_text()
        assert verdict(change(source, rng)) == verdict(source), path.name
