"""From the cells that IPython ran to a notebook in which findings can stand."""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from proflint.runtime.watch.log import Frame
from proflint.source.decoding import SourceError
from proflint.source.document import Document, is_notebook_path
from proflint.source.notebook import read_cells

_CELL_MAGIC = re.compile(r"get_ipython\(\)\.run_cell_magic(\(.*\))\s*", re.DOTALL)
_BODIES_OF_MAGICS = ("<timed exec>", "<timed eval>", "<magic-timeit>")


class Notebook:
    """The notebook that the command names, if that holds the cells. Otherwise they go by their execution counts."""

    def __init__(self, cells: Mapping[str, tuple[int, str]], command: Sequence[str], fallback_name: str) -> None:
        texts = {file: _as_written(text) for file, (_, text) in cells.items()}
        self._magics = {file for file, text in texts.items() if text.startswith("%%")}
        self._places: dict[str, tuple[int, int]] = {}
        """By file name, the cell's number and how many of its lines come before those that ran."""
        for path in filter(is_notebook_path, command):
            with suppress(OSError, UnicodeError, SourceError):
                saved = read_cells(Path(path).read_text(encoding="utf-8-sig"))
                places = {file: place for file, text in texts.items() if (place := _find(text, saved))}
                if len(places) == len(texts):
                    self._places, self.document = places, Document.from_cells(saved, path)
                    return
        numbered: dict[int, str] = {}
        for file, (count, _) in cells.items():
            number = max(numbered, default=0) + 1 if count in numbered or count < 1 else count
            numbered[number], self._places[file] = texts[file], (number, 0)
        self.document = Document.from_cells([numbered.get(n + 1) for n in range(max(numbered))], fallback_name)

    def translate(self, stack: tuple[Frame, ...]) -> tuple[Frame, ...]:
        """The same stack, with the frames of cells as places in `document`."""
        frames = []
        for frame, caller in zip(stack, (*stack[1:], None), strict=False):
            if frame.file in _BODIES_OF_MAGICS and caller is not None and caller.file in self._magics:
                number, skipped = self._places[caller.file]
                frames.append(self._in_cell(frame, number, skipped + 1))
            elif frame.file not in self._places:
                frames.append(frame)
            else:
                written = replace(frame, span=None) if frame.file in self._magics else frame
                frames.append(self._in_cell(written, *self._places[frame.file]))
        return tuple(frames)

    def _in_cell(self, frame: Frame, number: int, skipped: int) -> Frame:
        span = frame.span and (frame.span[0] + skipped, frame.span[1] + skipped, frame.span[2], frame.span[3])
        return Frame(self.document.path, frame.line + skipped, span, is_library=False, cell=number)


def _as_written(text: str) -> str:
    """IPython turns a cell such as `%%time` into one call, with the cell's text as an argument."""
    if call := _CELL_MAGIC.fullmatch(text):
        with suppress(ValueError, SyntaxError):
            name, options, body = ast.literal_eval(call[1])
            return f"%%{name} {options}".rstrip() + f"\n{body}"
    return text


def _find(text: str, saved: Sequence[str | None]) -> tuple[int, int] | None:
    """IPython drops blank lines and `%%capture` from the top of a cell, and rewrites the lines with a magic."""
    ran = text.rstrip().splitlines()
    for number, cell in enumerate(saved, 1):
        lines = (cell or "").rstrip().splitlines()
        skipped = len(lines) - len(ran)
        pairs = zip(lines[skipped:], ran, strict=False)
        if skipped >= 0 and all(written.rstrip() == run.rstrip() or "get_ipython()" in run for written, run in pairs):
            return number, skipped
    return None
