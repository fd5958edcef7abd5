"""Turns a marimo notebook into the plain program that marimo runs.

Its cells are functions, which take the names that they use and return those that they define. Here each becomes a block
at the top level, and comes after the cells that it depends on, wherever those stand in the file.
"""

import re
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

from proflint.source.masking import ALWAYS, Masked, blank, hidden, logical_lines, names_in, overwritten

_CELL = re.compile(r"@app\.cell\b")
_PLAIN_DEFINITION = re.compile(r"@app\.(?:function|class_definition)\b")
_SET_UP = re.compile(r"with app\.setup\b")
_BROKEN_CELL = re.compile(r"app\._unparsable_cell\b")
_FUNCTION = re.compile(r"(?:async )?def [^(]*\([^:]*:\s*\Z")


@dataclass(frozen=True)
class _Piece:
    """A statement at the top level of the file, with its decorators and the comments below it."""

    start: int
    masked: Masked
    is_cell: bool = False
    uses: frozenset[str] = frozenset()
    defines: frozenset[str] = frozenset()


def read_pieces(text: str) -> list[tuple[int, Masked]]:
    """All of the text, in the order in which it runs, with the offset of each piece."""
    lines = [(start, line) for start, line in logical_lines(text) if line.strip()]
    starts = [start for (_, above), (start, line) in pairwise(lines) if not (line[0].isspace() or above[0] == "@")]
    pieces = [_piece(start, text[start:end]) for start, end in pairwise([0, *starts, len(text)])]
    cells = _in_order([piece for piece in pieces if piece.is_cell])
    return [(piece.start, piece.masked) for piece in [piece for piece in pieces if not piece.is_cell] + cells]


def _piece(start: int, text: str) -> _Piece:
    lines = [(at, line) for at, line in logical_lines(text) if line.strip()]
    if _CELL.match(text) and len(lines) > 2 and _FUNCTION.match(lines[1][1]):
        return _cell(start, text, lines)
    if _BROKEN_CELL.match(text):
        return _Piece(start, Masked(hidden(text), ((0, len(text)),)))
    if _PLAIN_DEFINITION.match(text) or _SET_UP.match(text):
        header = text[: len(lines[0][1])]
        text = (overwritten(header, ALWAYS) if _SET_UP.match(text) else blank(header)) + text[len(header) :]
    return _Piece(start, Masked(text))


def _cell(start: int, text: str, lines: list[tuple[int, str]]) -> _Piece:
    _, (signature_start, signature), (_, first), *_ = lines
    body_start = signature_start + len(signature)
    uses = names_in(text[signature_start + signature.index("(") : body_start])
    last_start, last = lines[-1]
    indent = first[: len(first) - len(first.lstrip())]
    returned, end = "", len(text)
    if re.match(rf"{indent}return\b", last):
        end = last_start + len(indent)
        returned = text[end : last_start + len(last)]
    code = overwritten(text[:body_start], ALWAYS) + text[body_start:end]
    code += (returned and overwritten(returned, "pass")) + text[end + len(returned) :]
    return _Piece(start, Masked(code), True, uses, names_in(returned))


def _in_order(cells: list[_Piece]) -> list[_Piece]:
    """As in marimo, the first in the file goes next, of the cells that have all they need."""
    definer = {name: index for index, cell in enumerate(cells) for name in cell.defines}
    graph = TopologicalSorter(
        {index: {definer[name] for name in cell.uses if name in definer} - {index} for index, cell in enumerate(cells)}
    )
    try:
        graph.prepare()
    except CycleError:
        return cells  # marimo refuses to run these.
    ordered: list[_Piece] = []
    ready: list[int] = []
    while graph.is_active():
        for index in graph.get_ready():
            heappush(ready, index)
        graph.done(index := heappop(ready))
        ordered.append(cells[index])
    return ordered
