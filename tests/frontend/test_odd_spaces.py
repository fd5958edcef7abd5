import pytest

from tests.frontend.samples import BAD, notebook

PROGRAM = "from torch.profiler import profile\n\nwith profile():\n    work()\n"


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u2003", "\u3000", " \u200b"])
@pytest.mark.parametrize("gap", [at for at, character in enumerate(PROGRAM[:34]) if character == " "])
def test_a_space_from_a_web_page_in_the_import_line_is_reported(write, findings, space, gap):
    code = PROGRAM[:gap] + space + PROGRAM[gap + 1 :]
    write("a.py", code), write("b.ipynb", notebook(code, ensure_ascii=True))
    assert [(finding["rule"], finding["line"]) for finding in findings()] == [("syntax-error", 1)] * 2
    assert all(f"U+{ord(space[-1]):04X}" in finding["message"] for finding in findings())


def test_also_in_a_latin_encoding(write, rules):
    write("a.py", ("# coding: latin-1\n" + PROGRAM.replace(" import", "\xa0import")).encode("latin-1"))
    assert rules() == ["syntax-error"]


def test_in_a_comment_or_a_string_it_changes_nothing(write, rules):
    write("a.py", "# à\xa0la\nnote = 'a\xa0b'\n" + BAD)
    assert rules() == ["missing-step"]
