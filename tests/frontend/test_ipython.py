"""Holds the reading of cells against the real IPython: what it takes must parse, and call what IPython would call."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from proflint.source.document import Document
from proflint.source.masking import UNKNOWN
from proflint.syntax.cells import without_broken_cells


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    yield shell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def read(cell):
    """Between two other cells, which it must not disturb."""
    return without_broken_cells(Document.from_cells(["before = 0", cell, "after = 0"], "x.ipynb"))


def compiles(shell, cell):
    try:
        ast.parse(shell.transform_cell(cell))
    except SyntaxError:
        return False
    return True


@pytest.mark.parametrize(
    "cell",
    [
        "%%capture\n%%time\n%%capture\nwork(1)",
        "%%capture\n%%bash\necho 'work(1)' there",
        "%%time\n\n%%writefile notes.txt\nwork(1) and so on",
        "%%!\necho 'work(1)' there",
        "%%time?",
        'd["k"] = !echo work\nwork(1)',
        'd["a=!b"], d["#"] = 1, 2\nd["("]: list = !echo "(" \\\n  work\nwork(1)',
        "if d is not None: d['k'] = %pwd\nwork(1)",
        "d['k'] = %time work(1)\nwork(2)",
        "work(1 if 5 %2 else 0); x = 5 %2; work(x!=2)",
        ">>> total = 1\n>>> work(total)",
        ">>> for i in (1, 2):\n...     work(i)\n...\n>>> work(\n... 3)\n3",
        "    >>> if True:\n    ...     work(1)\n    >>> !echo (",
        ">>> %%time\n>>> work(1)",
        'def f():\n    """\n    >>> work(1)\n    """\n    ...\nwork(2)',
        "In [1]: x = 2\n\nIn [2]: for i in (1, x):\n   ...:     work(i)\n   ...:",
        "time work(1)",
        "time x = work(1)",
        "prun -q work(1)",
        "timeit -n1 -r1 -q 1 + 1",
        "ls -d .",
        "ls ~",
        "env PROFLINT_TEST=1",
        "who function",
        "history -n 1-2",
        "precision 3",
        "time = 3; work(time); del time",
        "work?\nwork(1)",
        "d.ke*?",
        "does this work?",
    ],
)
def test_a_cell_does_what_it_does_in_ipython(shell, cell, monkeypatch):
    monkeypatch.setenv("PROFLINT_TEST", "")
    in_ipython, here = [], []
    shell.push({"work": in_ipython.append, "d": {}})
    shell.run_cell(cell).raise_error()
    document, errors = read(cell)
    assert errors == []
    exec(document.text, {"work": here.append, "d": {}, UNKNOWN: False})
    assert here == in_ipython


def test_every_magic_of_ipython_is_known_without_its_percent_sign(shell):
    manager = shell.magics_manager
    cells = [f"{name} thing" for name in sorted({*manager.magics["line"], *manager.lazy_magics})]
    taken = [cell for cell in cells if compiles(shell, cell)]
    assert len(taken) > 80
    assert [cell for cell in taken if read(cell)[1]] == []


LINES = [
    *("x = 1", "f(x\n  % y)", "s = '''\n!a\n>>> b\n'''", "# why?", "if x:\n    !ls (", "await f()", ""),
    *(
        "!echo don't",
        "!!ls",
        "%cd ..",
        "%unknown a b(",
        "x = !ls",
        "a, b = %env A",
        "d['='] = !ls \\\n -l",
        "x: int = !a",
    ),
    *(
        "?x",
        "??x",
        "?",
        "x.y??",
        "%time?",
        "/f a b",
        ",f a b",
        ";f a b",
        "%time f(x)",
        "%timeit -n 1 f(x)",
        "%run a.py",
    ),
    *("%time for i in x: f(i)", "%time !ls", "%time", "y = %timeit -o f(x)", "def g():\n    %pwd", "x = y  # = !a"),
]
PASTES = {
    "plain": lambda lines: lines,
    "indented": lambda lines: ["    " + line for line in lines],
    "python": lambda lines: [("... " if line.startswith(" ") else ">>> ") + line for line in lines],
    "ipython": lambda lines: [("   ...: " if at else "In [7]: ") + line for at, line in enumerate(lines)],
}


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(LINES), max_size=4), st.sampled_from(list(PASTES)), st.sampled_from(["\n", "\r\n"]))
def test_what_ipython_takes_has_no_syntax_error(shell, lines, paste, newline):
    cell = newline.join(PASTES[paste]("\n".join(lines).split("\n")))
    assert not compiles(shell, cell) or read(cell)[1] == []


@pytest.mark.parametrize("cell", ["TODO write this", "git clone a b", "x = (1,", "if x:", "s = '''", "f(!ls)", "("])
def test_what_ipython_refuses_is_an_error_of_that_cell(shell, cell):
    assert not compiles(shell, cell)
    document, (error,) = read(cell)
    assert document.locate(error.offset, error.offset).cell == 2
    assert without_broken_cells(document) == (document, [])
