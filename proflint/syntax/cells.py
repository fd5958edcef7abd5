"""In a notebook, a cell that does not parse costs only that cell."""

from proflint.source.document import Document
from proflint.syntax import ParseError, validate


def without_broken_cells(document: Document) -> tuple[Document, list[ParseError]]:
    """A document in which those cells are unseen code, and the error of each. A script raises its `ParseError`."""
    try:
        validate(document)
        return document, []
    except ParseError:
        if not document.is_notebook:
            raise
    # The error of the whole text may lie cells below its cause, as that of an open bracket does.
    errors = []
    for start, cell in list(document.cells()):
        try:
            validate(cell)
        except ParseError as error:
            message = error.message.replace("the file", "the cell")
            help = "mend the cell, or make it a Markdown or raw cell; the other cells are still checked"
            errors.append(ParseError(message, start + min(error.offset, len(cell.text) - 1), help))
            document = document.without_cell(start)
    return document, errors
