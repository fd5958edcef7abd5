"""From a document to its tree. A module is parsed without annotations and bodies of functions, and each body later."""

import re
import symtable
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from proflint.source.document import Document
from proflint.source.memory import remembered
from proflint.syntax import ir
from proflint.syntax.bare_code import bare_code
from proflint.syntax.errors import ParseError, check_nesting, diagnose, may_nest_too_deeply
from proflint.syntax.outline import Outline, outline_of
from proflint.syntax.stack import with_deep_stack

# Valid Python that libcst rejects, with spellings of the same length that it takes.
_RESPELLINGS = (
    (re.compile(r"^([ \t]*)\\(?=\r?$)", re.MULTILINE), r"\1 "),
    (re.compile(r"^([ \t]*)\(([\w.]+)\)(?=[ \t]*:)", re.MULTILINE), r"\1\2  "),
    (re.compile(r"""(?<![\w"'\\{%])([rR]?)[tT]([rR]?["'])"""), r"\1f\2"),
)
_BETWEEN_SPACES = re.compile(r'(?:[^ "]+|"[^"]*"?| (?=[^ ])(?<=[^ ] ))+')
"""In bare code, a stretch with no two spaces in a row outside strings."""


def parse(document: Document) -> ir.Code:
    """Raises `ParseError`, but not for the body of a function. Callers share the tree, and must not change it."""
    return with_deep_stack(lambda: _parse_module(outline_of(document)))


def validate(document: Document) -> None:
    """Raises `ParseError` for a mistake anywhere. Python's own parser is the fast way to tell that there is none."""

    def check() -> None:
        outline = outline_of(document)
        _parse_module(outline)
        starts = [each.start for each in outline.module.children if outline.code[each.start - 1] == "\n"]
        if not all(_is_python(outline.text[start:end]) for start, end in pairwise([0, *starts, None])):
            _lowered(outline.text, _module(outline))

    with_deep_stack(check)


@remembered(1024)
def _is_python(text: str) -> bool:
    """Asked of one definition at a time, so that an edit costs only the one that it is in."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            symtable.symtable(text, "", "exec")  # Twice as fast as `ast`, since it builds no tree.
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _module(outline: Outline) -> ir.Code:
    return ir.Code("module", "<module>", mentions=outline.mentions, definition=outline.module)


@remembered(512)
def _parse_module(outline: Outline) -> ir.Code:
    """A function whose header has only names is left out. `nonlocal f`, which no module can have, holds its place."""
    code = _module(outline)
    functions = [each for each in outline.definitions if each.kind == "function"]
    text = _blanked(outline.text, [span for each in functions for span in each.annotations])
    pieces, position = [], 0
    for each in functions:
        if each.plain_parameters is None:
            pieces += [text[position : each.header_end], " ..."]
        else:
            pieces += [text[position : each.start], f"nonlocal {each.name}"]
        position = each.end
    try:
        code.body = _lowered(_compact("".join([*pieces, text[position:]])), code, _parse_body, text)
    except (ParseError, ValueError):
        code.body = _lowered(outline.text, code)  # A real error, or a wrong outline. The whole text tells which.
    return code


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], " " * (end - start)]
        position = end
    return "".join([*pieces, text[position:]])


def _compact(text: str) -> str:
    """Without comments, empty lines and line breaks in brackets, for which libcst builds a third of its nodes."""
    lines, start = [], 0
    for line in bare_code(text).split("\n"):
        if tokens := list(_BETWEEN_SPACES.finditer(line)):
            indent = text[start : start + tokens[0].start()]
            lines.append(indent + " ".join([text[start + each.start() : start + each.end()] for each in tokens]))
        start += len(line) + 1
    return "\n".join([*lines, ""])


def _parse_body(code: ir.Code) -> ir.Body:
    definition = code.outlined
    start, end = definition.header_end, definition.end
    try:
        return with_deep_stack(lambda: _lowered(f"if 1:{definition.outline.text[start:end]}", code))
    except ParseError:
        # It counts as unseen code, which is handed everything that the function can see.
        names = [*code.free_names, *(each.name for each in code.parameters)]
        handed = [ir.Argument(start, end, None, 0, ir.Name(start, end, name)) for name in names]
        call = ir.Leave(
            "return", ir.Call(start, end, ir.Expr(start, end), handed), start=start, end=end, header_end=start
        )
        return ir.Body([call], bound={each.name for each in code.parameters})


def _lowered(
    piece: str, code: ir.Code, parse_body: Callable[[ir.Code], ir.Body] | None = None, text: str | None = None
) -> ir.Body:
    """`text` is what the piece was cut from, if that is not the file as it stands."""
    from proflint.syntax.lower_statements import lower

    outline = code.outlined.outline
    if may_nest_too_deeply(outline):
        check_nesting(piece)
    statements, is_respelled = _parse_piece(piece)
    text = text or outline.text
    block = statements[0].body.body if code.kind == "function" else statements
    return lower(block, _respelled(text) if is_respelled else text, code, parse_body)


def _respelled(text: str) -> str:
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    return text


@remembered(64)
def _parse_piece(piece: str) -> tuple[Sequence[Any], bool]:
    """Kept by its text, so that an edit in an editor costs only the function that it is in."""
    import libcst as cst  # It costs more than searching a project, and most runs find nothing to parse.

    try:
        return cst.parse_module(piece).body, False
    except cst.ParserSyntaxError as error:
        failure = (error.message.splitlines()[-1].strip(), error.raw_line, error.raw_column)
    except (cst.CSTLogicError, cst.CSTValidationError) as error:
        failure = (str(error), 1, 0)
    with suppress(cst.ParserSyntaxError, cst.CSTLogicError, cst.CSTValidationError):
        if (respelled := _respelled(piece)) != piece:
            return cst.parse_module(respelled).body, True
    raise diagnose(piece, *failure)
