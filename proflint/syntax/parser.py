"""From a document to its tree. A module is parsed as its skeleton, and the body of each function when it is read."""

import re
import symtable
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from proflint.source.document import Document
from proflint.source.memory import remembered
from proflint.syntax import ir
from proflint.syntax.errors import ParseError, check_nesting, diagnose, may_nest_too_deeply
from proflint.syntax.outline import Outline, outline_of
from proflint.syntax.skeleton import Skeleton
from proflint.syntax.stack import with_deep_stack

# Valid Python that libcst rejects, with spellings of the same length that it takes.
_RESPELLINGS = (
    (re.compile(r"^([ \t]*)\\(?=\r?$)", re.MULTILINE), r"\1 "),
    (re.compile(r"^([ \t]*)\(([\w.]+)\)(?=[ \t]*:)", re.MULTILINE), r"\1\2  "),
    (re.compile(r"""(?<![\w"'\\{%])([rR]?)[tT]([rR]?["'])"""), r"\1f\2"),
)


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
    code, skeleton = _module(outline), Skeleton(outline, _parse_body)
    try:
        code.body = _lowered(skeleton.text, code, skeleton)
    except (ParseError, ValueError):
        code.body = _lowered(outline.text, code)  # A real error, or a wrong outline. The whole text tells which.
    return code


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


def _lowered(piece: str, code: ir.Code, skeleton: Skeleton | None = None) -> ir.Body:
    from proflint.syntax.lower_statements import lower

    outline = code.outlined.outline
    if may_nest_too_deeply(outline):
        check_nesting(piece)
    statements, is_respelled = _parse_piece(piece)
    text = skeleton.source if skeleton else outline.text
    block = statements[0].body.body if code.kind == "function" else statements
    return lower(block, _respelled(text) if is_respelled else text, code, skeleton)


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
