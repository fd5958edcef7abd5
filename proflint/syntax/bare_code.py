"""Code as the outline searches it: as long as its text, with no comments or strings, and one statement to a line."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from proflint.source.tokens import STRING

_PROSE = re.compile(rf"(#[^\n]*|\\\r?\n|{STRING})", re.DOTALL)
_FIELD = re.compile(r"(\{[^{}]*\})")
_NOT_CODE = str.maketrans("\"'#\\\n\r", "      ")
_NOT_BRACKETS = bytes(range(256)).translate(None, b"()[]{}\n")
_ONE_BRACKET = bytes.maketrans(b"[{]}", b"(())")
_BEFORE_A_FORM_FEED = re.compile(r"\n([ \f]*)\f")


def bare_code(text: str) -> str:
    """A string keeps its quotes and, as an f-string, the code in its braces."""
    pieces = _PROSE.split(text)
    pieces[1::2] = [
        " " * len(prose)
        if prose[0] in "#\\" or len(prose) < 2
        else _with_fields(prose)
        if "{" in prose and not {"f", "t"}.isdisjoint(before[-2:].lower())
        else '"'.ljust(len(prose) - 1) + '"'
        for before, prose in zip(pieces[::2], pieces[1::2], strict=False)
    ]
    code = _one_statement_to_a_line("".join(pieces).replace("\r", " ").replace("\t", " "))
    if "\f" in code:  # Indentation counts from the last form feed.
        code = _BEFORE_A_FORM_FEED.sub(lambda blank: "\n".rjust(len(blank[0])), f"\n{code}")[1:]
    return code


def strings_in(text: str) -> set[str]:
    """As they are written."""
    return {each.strip("\"'") for each in _PROSE.findall(text) if each[0] != "#"}


def places_of(word: str, text: str) -> Iterator[int]:
    """Where it is no part of a longer word."""
    start = -1
    while (start := text.find(word, start + 1)) >= 0:
        after = text[start + len(word) : start + len(word) + 1]
        if not (text[start - 1 : start].isidentifier() or after.isidentifier() or after.isdigit()):
            yield start


def open_brackets(code: str) -> int:
    return _opened_by(_brackets_in(code))


def _with_fields(string: str) -> str:
    pieces = enumerate(_FIELD.split(string[1:-1]))
    kept = [each.translate(_NOT_CODE) if i % 2 and not open_brackets(each) else " " * len(each) for i, each in pieces]
    return f'"{"".join(kept)}"'


def _brackets_in(code: str) -> bytes:
    return code.encode().translate(_ONE_BRACKET, _NOT_BRACKETS)


@lru_cache(maxsize=4096)
def _opened_by(brackets: bytes) -> int:
    return brackets.count(b"(") - brackets.count(b")")


def _one_statement_to_a_line(code: str) -> str:
    """Joins the lines within brackets."""
    changes = list(map(_opened_by, _brackets_in(code).split(b"\n")))
    depths = list(accumulate(changes))
    if min(depths) < 0:  # A stray closing bracket must not hide the next one that opens.
        depths = list(accumulate(changes, lambda depth, change: max(depth + change, 0), initial=0))[1:]
    parts = [""] * (2 * len(depths))
    parts[::2], parts[1::2] = code.split("\n"), [" " if depth else "\n" for depth in depths]
    return "".join(parts[:-1])
