"""Splices fixes into a file's bytes, and keeps every other byte."""

from collections.abc import Iterable, Sequence

from proflint.finding import Edit, Fix, Location
from proflint.source.decoding import decode
from proflint.source.document import Document
from proflint.source.notebook_edits import Splice, edit_cells


class FixError(Exception):
    """A fix cannot be made. The message says why."""


def compatible(fixes: Iterable[Fix], document: Document) -> list[Fix]:
    """As many as can be made at once. One that touches an earlier one must wait until the file is linted again."""
    chosen = []
    taken: list[tuple[int, int]] = []
    for fix in fixes:
        spans = [document.offsets(edit.location) for edit in fix.edits]
        if not any(
            start <= other_end and other_start <= end for start, end in spans for other_start, other_end in taken
        ):
            chosen.append(fix)
            taken += spans
    return chosen


def apply_fixes(data: bytes, document: Document, fixes: Sequence[Fix]) -> bytes:
    """`document` was read from `data`, and `fixes` are compatible."""
    text, encoding = decode(data, is_notebook=document.is_notebook)
    if text.encode(encoding) != data:
        raise FixError(f"writing the file as {encoding} would change other bytes")
    edits = sorted((edit for fix in fixes for edit in fix.edits), key=lambda edit: document.offsets(edit.location))
    for edit in edits:
        span = slice(*document.offsets(edit.location))
        if document.source[span] != document.text[span]:
            raise FixError("it would rewrite a magic, a shell line or the frame of a cell")
    if document.is_notebook:
        text = _edit_notebook(text, document, edits)
    else:
        script = Document.from_script(text, document.file)  # marimo's cells run in another order than the file's.
        edits.sort(key=lambda edit: script.offsets(edit.location))
        for edit in reversed(edits):
            start, end = script.offsets(edit.location)
            text = text[:start] + edit.text + text[end:]
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise FixError(f"the new text cannot be written as {encoding}") from error


def _edit_notebook(text: str, document: Document, edits: Sequence[Edit]) -> str:
    from proflint.source.notebook import read_cells

    expected = read_cells(text)
    splices: dict[int, list[Splice]] = {}
    for edit in edits:
        start, end = document.offsets(edit.location)
        cell = edit.location.cell or 1
        origin, _ = document.offsets(Location(document.path, 1, 1, 1, 1, cell))
        splices.setdefault(cell, []).append((start - origin, end - origin, edit.text))
    for cell, in_cell in splices.items():
        for start, end, replacement in reversed(in_cell):
            source = expected[cell - 1] or ""
            expected[cell - 1] = source[:start] + replacement + source[end:]
    edited = edit_cells(text, splices)
    if read_cells(edited) != expected:
        raise FixError("the notebook's layout is too old to edit; save it again in Jupyter")
    return edited
