"""Finds import statements by their text.

Every file is searched, so the patterns see only the paragraphs that spell `import`, and each starts with a literal.
They also match in comments and strings. That at worst adds a file to those that get a closer look.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stringzilla import find

from proflint.source.decoding import with_plain_spaces

_REST_OF_LINE = rb"[^\n\\#;()]*(?:\\\n[^\n\\#;()]*)*"
_IN_BRACKETS = rb"[ \t\\\n]*\([^#()]*(?:#[^\n]*[^#()]*)*"
_FROM_IMPORT = re.compile(
    rb"from([ \t.][ \t.\\\n]*[\w.\x80-\xff]*)[ \t\\\n]*\bimport\b(?=(%b|%b))" % (_IN_BRACKETS, _REST_OF_LINE)
)
_PLAIN_IMPORT = re.compile(rb"import(?<![\w.] import)(?<!\wimport)[ \t](?=(%b))" % _REST_OF_LINE)
_OPEN_AT_THE_END = re.compile(rb"import[^\w(]*\([^#()]*(?:#[^\n]*(?![^\n])[^#()]*)*\Z")
_SEPARATORS = bytes.maketrans(b".,(#\\\t\n\f", b" " * 8)
_NOT_A_NAME = re.compile(rb"#[^\n]*|[\\(]")


class Import(NamedTuple):
    module: str
    level: int
    member: str | None
    """None for `import module`."""
    alias: str


def _paragraphs_with_imports(code: bytes) -> bytes:
    paragraphs, end = [], 0
    while (word := find(code, b"import", end)) >= 0:
        start, end = max(code.rfind(b"\n\n", end, word), end), find(code, b"\n\n", word)
        paragraph = code[start:end]
        may_be_open = b"#" in paragraph or paragraph.rfind(b"(") > paragraph.rfind(b")")
        if end < 0 or (may_be_open and _OPEN_AT_THE_END.search(paragraph)):
            paragraphs.append(code[start:])
            break
        paragraphs.append(paragraph)
    code = with_plain_spaces(b"".join(paragraphs))
    return code.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in code else code


def imports_in(code: bytes) -> Iterator[Import]:
    code = _paragraphs_with_imports(code)
    for names in _PLAIN_IMPORT.findall(code):
        yield from (Import(name, 0, None, alias) for name, alias in _aliases(names))
    for module, names in _FROM_IMPORT.findall(code):
        dotted = module.translate(None, b" \t\\\n").decode("utf-8", "replace")
        level = len(dotted) - len(dotted.lstrip("."))
        yield from (Import(dotted[level:], level, name, alias) for name, alias in _aliases(names))


def imported_names(code: bytes) -> str:
    """What is imported and, after a slash, the last part of where it is from. Each stands between spaces.

    It is one string, since there is one for every file of the project. It may hold a few other words.
    """
    code = _paragraphs_with_imports(code)
    names = _PLAIN_IMPORT.findall(code)
    names += [
        b"/%b %b" % (module.rpartition(b".")[2].lstrip(b" \t\\\n"), members)
        for module, members in _FROM_IMPORT.findall(code)
    ]
    return b" ".join([b"", *names, b""]).translate(_SEPARATORS).decode("utf-8", "replace")


def _aliases(names: bytes) -> list[tuple[str, str]]:
    """`a as b, c` gives `(a, b)` and `(c, c)`."""
    items = (item.split() for item in _NOT_A_NAME.sub(b" ", names).decode("utf-8", "replace").split(","))
    return [(words[0], words[-1]) for words in items if words]
