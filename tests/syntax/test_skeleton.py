"""A module that is parsed as its skeleton gives the tree that its whole text does."""

import sysconfig
from pathlib import Path

import pytest
from msgspec import Struct

from proflint.source.document import Document, read_document
from proflint.syntax import ParseError, ir, parser, validate
from proflint.syntax.outline import outline_of
from proflint.syntax.skeleton import Skeleton

PLAIN = [
    "import a",
    "import a.b.c",
    "import a.b as c",
    "from a import b, c as d",
    "from . import a",
    "from ..a.b import (\n    c,  # why\n    d as e,\n)",
    "def f(): g()",
    "def f(a, /, b, *, c): g()",
    "def f(a, *rest, b, **options,):\n    g()",
    "async def f(\n    a: int,\n    *b: T,\n) -> dict[str, int]:\n    await g()",
    "import a\ndef f(): g()\n\n# why\nfrom b import c",
]
OTHERS = [
    "import a, b",
    "import a; b()",
    "from a import *",
    "from größe import a",
    "try:\n    import a\nexcept ImportError:\n    a = None",
    "def f(a=g()): h()",
    "@wrap\ndef f(a): g()",
    "class A:\n    def f(self): g()\n    def h(self): g()\ndef i(): g()",
    "class A:\n    class B:\n        def f(self): g()\n    def h(self): g()",
    "if a:\n    def f(): g()\nelse:\n    def f(): h()",
    "def f():\n    a = 1\n    def g():\n        nonlocal a\n        a = 2",
    "text = '''\nimport a\ndef f(): pass\n'''",
]


def shape(node):
    if isinstance(node, list | tuple):
        return [shape(each) for each in node]
    if isinstance(node, ir.Code):
        return [node.kind, node.name, node.is_async, shape(node.parameters), shape(node.body)]
    if isinstance(node, ir.Body):
        return [sorted(node.bound), [each.name for each in node.children], shape(node.statements)]
    if isinstance(node, Struct):
        names = [name for name in node.__struct_fields__ if name not in ("parent", "siblings")]
        return [type(node).__name__, *(shape(getattr(node, name)) for name in names)]
    return node


def both_ways(document):
    """Not through `parse`, which would hide a skeleton that fails behind the whole text."""
    outline = outline_of(document)
    skeleton = Skeleton(outline, parser._parse_body)
    short = parser._lowered(skeleton.text, parser._module(outline), skeleton)
    return skeleton.text, shape(short), shape(parser._lowered(outline.text, parser._module(outline)))


def around(source, line_end="\n"):
    return Document.from_text(f"before()\n{source}\nafter()\n".replace("\n", line_end), Path("train.py"))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"], ids=["LF", "CRLF", "CR"])
@pytest.mark.parametrize("source", PLAIN + OTHERS)
def test_the_tree_is_the_same(source, line_end):
    _, short, whole = both_ways(around(source, line_end))
    assert short == whole


@pytest.mark.parametrize("source", PLAIN)
def test_statements_of_nothing_but_names_are_not_parsed(source):
    assert both_ways(around(source))[0] == "before()\nnonlocal _0\nafter()\n"


@pytest.mark.parametrize("module", ["contextlib.py", "asyncio/tasks.py", "shlex.py"])
def test_the_tree_is_the_same_in_the_standard_library(module):
    _, short, whole = both_ways(read_document(Path(sysconfig.get_path("stdlib"), module)))
    assert short == whole


@pytest.mark.parametrize("source", ["import\N{NO-BREAK SPACE}a", "def f(a b): pass", "import class", "def f(1): pass"])
def test_a_mistake_in_what_is_left_out_is_still_reported(source):
    with pytest.raises(ParseError):
        validate(around(source))


def test_a_nonlocal_of_the_module_is_not_taken_for_a_placeholder():
    statements = parser.parse(around("nonlocal _0\nimport a")).body.statements
    assert [type(each) for each in statements].index(ir.Import) == 2
