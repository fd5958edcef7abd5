import ast
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proflint.finding import Location
from proflint.source.document import Document, SourceError
from proflint.source.magics import mask_magics
from tests.frontend.samples import MARKDOWN, code_cell, notebook

hostile_text = st.text(alphabet="a \t\n\r\f\u2028é😀%!?#'\"()\\=>,", max_size=40)


def test_lines_end_only_where_python_ends_them():
    document = Document.from_text("a\r\nb\rc\f\u2028d\ne", "x.py")
    assert document.locate(8, 11) == Location("x.py", 3, 4, 4, 2)
    assert [document.line(number) for number in range(1, 6)] == ["a", "b", "c\f\u2028d", "e", ""]
    assert document.newline == "\r\n"


@settings(derandomize=True, database=None)
@given(hostile_text, st.data())
def test_offsets_undo_locate(text, data):
    start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    document = Document.from_text(text, "x.py")
    assert document.offsets(document.locate(start, end)) == (start, end)


@settings(derandomize=True, database=None, max_examples=500)
@given(hostile_text)
def test_masking_moves_nothing(cell):
    masked = mask_magics(cell).code
    assert len(masked) == len(cell)
    assert [i for i, c in enumerate(masked) if c in "\r\n"] == [i for i, c in enumerate(cell) if c in "\r\n"]


@pytest.mark.parametrize(
    "data",
    [
        "x = 'é'".encode(),
        "\ufeffx = 'é'".encode(),
        "# coding: latin-1\nx = 'é'".encode("latin-1"),
        "#!/bin/python\r# -*- coding: cp1252 -*-\rx = 'é'".encode("cp1252"),
        "# -*- coding: utf-8-unix -*-\nx = 'é'".encode(),
        "import a\n# coding: latin-1\nx = 'é'".encode(),
        "# café\n# coding: latin-1 (café)\nx = 'é'".encode("latin-1"),
        "\ufeff# coding: utf8\nx = 'é'".encode(),
        "#\r\n#\r\n# coding: latin-1\nx = 'é'".encode(),
    ],
)
def test_decoding(data):
    text = Document.from_bytes(data, "x.py").text
    assert text.endswith("x = 'é'")
    assert "\ufeff" not in text


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("x.py", "x = 1\n".encode("utf-16"), "UTF-16"),
        ("x.py", "x = 1\n".encode("utf-16-be"), "UTF-16"),
        ("x.py", "x = 1\n".encode("utf-32"), "UTF-32"),
        ("x.py", b"x = 1\n\0\0\0", "NUL bytes"),
        ("x.py", b"x = 1\n# caf\xe9\n", "'utf-8' codec can't decode byte 0xe9"),
        ("x.py", b"# coding: klingon\n", "unknown encoding: klingon"),
        ("x.py", b"# coding: hex\n", "not a text encoding"),
        ("x.py", b"\xef\xbb\xbf# coding: latin-1\n", "byte order mark"),
        ("x.py", b"#" * (4 * 1024 * 1024 + 1), "limit of 4 MB"),
        ("x.ipynb", b'{"cells": [', "not valid JSON"),
        ("x.ipynb", b'{"cells": [\n<<<<<<< HEAD\n', "merge conflict"),
        ("x.ipynb", b"[]", "not a notebook"),
        ("x.ipynb", b'{"cells": 3}', "no list of notebook cells"),
        ("x.ipynb", b'{"cells": [3]}', "cell 1"),
        ("x.ipynb", b'{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1"),
        ("x.ipynb", b'{"cells": [{"cell_type": "Code"}]}', "cell_type"),
        ("x.ipynb", b"[" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(name, data, cause):
    with pytest.raises(SourceError, match=cause):
        Document.from_bytes(data, name)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_a_byte_that_does_not_decode_is_placed_on_its_line(newline):
    with pytest.raises(SourceError) as refusal:
        Document.from_bytes(newline.join([b"x = 1", b"", b"\xe9 = 2", b""]), "x.py")
    assert refusal.value.line == 3


def calls(*cells):
    tree = ast.parse(Document.from_cells(cells, "x.ipynb").text)
    return [node.func.id for node in ast.walk(tree) if isinstance(node, ast.Call) and node.func.id.isascii()]


@pytest.mark.parametrize(
    "cell",
    [
        "!echo don't(\nwork()",
        "!pip install \\\n   torch(\nwork()",
        "if x:\n    %cd ..\nwork()",
        "files = !ls other()\nwork()",
        "a, b = %env other()\nwork()",
        "torch.profiler.profile??\n?other()\nwork()",
        "pip install -q torch\ncd ..\nwork()",
        "%time work()",
        "%time result = work()",
        "result = %time work()",
        "%timeit -n 10 -r3 work()",
        "timing = %timeit -o work()",
        "%time for x in y: other()\nwork()",
        "%%time\nwork()",
        "# how long?\n\n%%capture output\n!ls\nwork()",
        "%%capture\n%%time\nwork()",
        "x = (3\n% work())",
        "x = 3 \\\n% work()",
        "x = (a\n!= work())",
        "text = '''\n!not a shell line'''; work()",
        "run = work()",
        "env if a else work()",
        "cat -= work()",
        "    x = 1\n    work()",
    ],
)
def test_magics_leave_the_code_and_only_the_code(cell):
    assert calls("x = 0", cell, "y = 0") == ["work"]


@pytest.mark.parametrize("magic", ["bash", "writefile train.py", "sql", "html"])
def test_the_body_of_other_cell_magics_is_not_code(magic):
    assert calls(f"%%{magic}\nother()\n$(", "work()") == ["work"]


def test_notebook_positions_count_every_cell_and_lines_within_it():
    document = Document.from_text(notebook(MARKDOWN, "a = 1", "", "!ls\n%time work()"), "x.ipynb")
    start = document.text.index("work")
    location = document.locate(start, start + 4)
    assert location == Location("x.ipynb", 2, 7, 2, 11, cell=4)
    assert document.offsets(location) == (start, start + 4)
    assert document.line(2, cell=4) == "%time work()"


@pytest.mark.parametrize(
    "content",
    [
        {"cells": [{"cell_type": "code", "source": "a\nb"}]},
        {"cells": [code_cell("a\nb"), {"cell_type": "code"}], "metadata": None},
        {"worksheets": [{"cells": [{"cell_type": "code", "input": ["a\n", "b"]}]}]},
        {"worksheets": [{"cells": [{"cell_type": "code", "input": ["a", "b"]}]}]},
    ],
)
def test_older_and_minimal_layouts(content):
    assert Document.from_text(json.dumps(content), "x.ipynb").text.strip() == "a\nb"


def test_empty_notebooks_and_other_languages_hold_no_code():
    assert Document.from_text("", "x.ipynb").text == ""
    assert Document.from_text(notebook("x <- 1", kernelspec={"language": "R"}), "x.ipynb").text == ""
