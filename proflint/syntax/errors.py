"""Says why a text cannot be parsed, and refuses what would overflow the parser."""

import ast
import re
import warnings

from proflint.source.memory import remembered
from proflint.source.tokens import STRING
from proflint.syntax.outline import Outline

MOST_NESTED_BRACKETS = 200  # Python's own limit.
LONGEST_CHAIN = 2500
_LONGEST_HARMLESS_STRING = 20_000  # No expression in a shorter f-string can overflow the stack.

_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7})( |$)", re.MULTILINE)
_PYTHON_2 = re.compile(r"""^\s*(print\s+[^\s=(]|exec\s+["'\w]|raise \w+\s*,)|\b0\d+\b|\b\d+L\b|\bur["']|`""")
_FORMAT_PREFIX = re.compile(r"""(?:(?<=[ft])|(?<=[ft]r))["']""", re.IGNORECASE)
_TOKEN = re.compile(
    rf"{STRING}|#[^\n]*|\\\r?\n|(?<![^\n])[ \t]*(?:el)?if\b|\b(?:and|or|not|else|await)\b|\blambda\b[\w \t,*=]*:?|"
    r"[-+*/%@&|^~<>.,;()\[\]{}\n]",
    re.DOTALL,
)


class ParseError(Exception):
    def __init__(self, message: str, offset: int, help: str) -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset
        self.help = help


@remembered(64)
def may_nest_too_deeply(outline: Outline) -> bool:
    """False for most files, since none of their statements is long enough."""
    long = (each for each in outline.code.split("\n") if len(each) > MOST_NESTED_BRACKETS)
    return outline.code.count("elif") > LONGEST_CHAIN or any(map(_is_too_long, long))


def _is_too_long(statement: str) -> bool:
    return (
        len(statement) > _LONGEST_HARMLESS_STRING
        or len(statement) - statement.count(" ") > LONGEST_CHAIN
        or sum(map(statement.count, "([{")) > MOST_NESTED_BRACKETS
    )


def check_nesting(text: str) -> None:
    """Raises if `text` nests deeper than the parser's stack allows, for it would crash the process."""
    _check_span(text, 0, len(text), is_string=False)


def _check_span(text: str, start: int, end: int, is_string: bool) -> None:
    # Each operator since the last comma is a level of the tree, on top of the levels in its bracketed operands.
    chain = deepest_operand = deepest_item = 0
    enclosing: list[tuple[int, int, int]] = []
    arms: dict[int, int] = {}
    for match in _TOKEN.finditer(text, start, end):
        token = match[0]
        first = token[0]
        if first in "\"'#\\":
            if len(token) > _LONGEST_HARMLESS_STRING and _FORMAT_PREFIX.match(text, match.start()):
                _check_span(text, match.start() + len(token) - len(token.lstrip(first)), match.end(), is_string=True)
        elif first in ",;" or (first == "\n" and not enclosing):
            deepest_item = max(deepest_item, chain + deepest_operand)
            chain = deepest_operand = 0
        elif first in ")]}":
            if enclosing:
                inner = max(deepest_item, chain + deepest_operand)
                chain, deepest_operand, deepest_item = enclosing.pop()
                deepest_operand = max(deepest_operand, inner)
        elif token.endswith("if"):
            indent = len(token) - len(token.lstrip())
            arms[indent] = arms.get(indent, 0) + 1 if token.endswith("elif") else 0
            if arms[indent] > LONGEST_CHAIN:
                raise _too_deep(f"more than {LONGEST_CHAIN:,} `elif` arms follow one `if`", match.end())
        elif first != "\n" and (enclosing or not is_string or first == "{"):
            chain += 1
            if first in "([{":
                enclosing.append((chain, deepest_operand, deepest_item))
                chain = deepest_operand = deepest_item = 0
                if len(enclosing) > MOST_NESTED_BRACKETS:
                    raise _too_deep(f"brackets nest more than {MOST_NESTED_BRACKETS} deep", match.start())
        if chain + deepest_operand > LONGEST_CHAIN:
            raise _too_deep(f"one expression chains more than {LONGEST_CHAIN:,} operators", match.start())


def _too_deep(cause: str, offset: int) -> ParseError:
    return ParseError(f"too deeply nested to analyse: {cause}", offset, "split it up, or exclude the file")


def diagnose(text: str, message: str, line: int, column: int) -> ParseError:
    """The best account of a failed parse, given libcst's. Python's own parser places errors better."""
    if marker := _CONFLICT_MARKER.search(text):
        return ParseError("the file holds an unresolved merge conflict", marker.start(), "resolve the conflict")
    lines = text.split("\n")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(text)
    except SyntaxError as error:
        # Python may have stopped early, at syntax that is newer than itself.
        if error.lineno and (error.msg != "invalid syntax" or abs(error.lineno - line) <= 1):
            message, line, column = error.msg, error.lineno, max((error.offset or 1) - 1, 0)
    except (ValueError, RecursionError, MemoryError) as error:
        message = str(error) or message
    else:
        message = f"libcst cannot read this valid Python ({message})"
    line = min(max(line, 1), len(lines))
    offset = sum(len(each) + 1 for each in lines[: line - 1]) + min(column, len(lines[line - 1].rstrip("\r")))
    if _PYTHON_2.search(lines[line - 1]):
        return ParseError(f"this looks like Python 2: {message}", offset, "port the file to Python 3, or exclude it")
    return ParseError(f"cannot parse the file: {message}", offset, "mend the syntax, or exclude the file")
