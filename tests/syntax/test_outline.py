import ast
import random
import sysconfig
from pathlib import Path

import pytest

from proflint.syntax.mentions import Mentions
from proflint.syntax.outline import Outline

MODULES = random.Random(0).sample(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")), 20)
DEFINING = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def defined(node):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, DEFINING):
            yield child.name
        if isinstance(child, ast.ClassDef) or not isinstance(child, DEFINING):
            yield from defined(child)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.name)
def test_definitions_and_imports_are_those_that_python_sees(path):
    text = path.read_text(encoding="utf-8")
    outline, tree = Outline(str(path), text), ast.parse(text)
    assert [each.name for each in outline.definitions[1:]] == list(defined(tree))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert set(outline.imports) == {each.asname or each.name.partition(".")[0] for n in imports for each in n.names}


def test_comments_and_strings_mention_nothing_but_an_f_string_does():
    outline = Outline("a.py", "# a.step()\nx = 'b.step()'\ny = f'{c.step()} d.step()'\n")
    assert outline.module.mentions.calls == [("c", "step")]


def test_mentions_tell_reads_from_assignments():
    mentions = Mentions("global total\nself.a, self.b = pair.left(size=1)\nself.count += total")
    assert mentions.assigned_attributes == {"a", "b", "count"}
    assert mentions.assigned_outside == {"total"}
    assert mentions.calls == [("pair", "left")] and "size" not in mentions.names
