"""From the frames of a real stack to places in the user's code."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from proflint.finding import Location
from proflint.flow.domain.site import Site
from proflint.runtime.watch.cells import Notebook
from proflint.runtime.watch.log import Frame
from proflint.source.document import Document, SourceError, display_path, read_document
from proflint.syntax import ParseError, ir, parse

Stack = tuple[Frame, ...]


@dataclass(frozen=True)
class Place:
    site: Site
    call: ir.Call | None
    """The call that is written there."""
    is_direct: bool = True
    """Whether that call is the profiler's own, and not one to a library that uses the profiler."""


class _File:
    def __init__(self, document: Document, is_parsed: bool) -> None:
        self.document = document
        self._is_parsed = is_parsed

    @cached_property
    def _codes(self) -> list[ir.Code]:
        try:
            return parse(self.document).walk() if self._is_parsed else []
        except ParseError:  # Newer syntax than the parser knows. Lines and columns are still right.
            return []

    @cached_property
    def _statements(self) -> list[ir.Stmt]:
        return [statement for code in self._codes for statement in _statements_in(code.body.statements)]

    def calls(self) -> Iterator[tuple[ir.Call, Site, ir.Code]]:
        for code in self._codes:
            statements = sorted(_statements_in(code.body.statements), key=lambda each: each.start)
            for call in code.body.calls:
                before = bisect_right(statements, call.start, key=lambda each: each.start)
                yield call, Site(self.document, call.start, call.end, statements[before - 1] if before else None), code

    def parts(self) -> Iterator[ir.Part]:
        return (part for code in self._codes for part in ir.within(*code.body.statements))

    def parameters(self) -> Iterator[ir.Parameter]:
        return (parameter for code in self._codes for parameter in code.parameters)

    def place(self, frame: Frame, method: str, caller: Site | None) -> Place:
        start, end = self._span(frame)
        calls = [call for code in self._codes for call in code.body.calls]
        if frame.span:
            call = next((call for call in calls if call.end == end and call.start <= start), None)
        else:
            on_line = [call for call in calls if start <= call.start < end]
            call = next((call for call in on_line if call.name == method), on_line[0] if len(on_line) == 1 else None)
            start = call.start if call is not None and call.name == method else start
        around = [each for each in self._statements if each.start <= start < max(each.header_end, each.start + 1)]
        statement = max(around, key=lambda each: each.start, default=None)

        if isinstance(statement, ir.With) and method in ("__enter__", "__exit__") and start == statement.start:
            call, start, end = None, statement.items[0].manager.start, statement.items[-1].manager.end
        elif call is not None and (statement is None or call.end <= statement.header_end):
            start, end = call.start, call.end
        elif statement is not None:
            call, end = None, min(end, statement.header_end)
        return Place(Site(self.document, start, end, statement, caller), call)

    def _span(self, frame: Frame) -> tuple[int, int]:
        document, cell = self.document, frame.cell
        if frame.span is None:
            line = document.line(frame.line, cell)
            location = Location("", frame.line, len(line) - len(line.lstrip()) + 1, frame.line, len(line) + 1, cell)
        else:
            first, last, start, end = frame.span
            start, end = _column(document.line(first, cell), start), _column(document.line(last, cell), end)
            location = Location("", first, start, last, end, cell)
        return document.offsets(location)


def _column(line: str, byte_offset: int) -> int:
    return len(line.encode(errors="replace")[:byte_offset].decode(errors="ignore")) + 1


def _statements_in(block: list[ir.Stmt]) -> Iterator[ir.Stmt]:
    pending = list(block)
    while pending:
        statement = pending.pop()
        yield statement
        for name in ("body", "otherwise", "cleanup"):
            pending += getattr(statement, name, ())
        for handler in getattr(statement, "handlers", ()):
            pending += handler


@lru_cache(maxsize=256)
def _logged_file(path: str, data: bytes, is_parsed: bool) -> _File:
    """Ranks, and the reviews of a running job, share the work."""
    return _File(Document.from_bytes(data, path), is_parsed)


class Sites:
    """A site is the nearest frame of the user's own code, and its callers are the others."""

    def __init__(self, sources: Mapping[str, bytes], notebook: Notebook | None = None, is_parsed: bool = True) -> None:
        self._sources, self._notebook, self._is_parsed = sources, notebook, is_parsed
        self._files = {notebook.document.path: _File(notebook.document, is_parsed)} if notebook else {}
        self._places: dict[tuple[Stack, str], Place] = {}
        self.library_frames: dict[Location, Location] = {}
        """For a place in the user's code, the line of a library that called the profiler on its behalf."""

    @property
    def documents(self) -> dict[str, Document]:
        return {file.document.path: file.document for file in self._files.values()}

    def place(self, stack: Stack, method: str = "") -> Place:
        if (stack, method) not in self._places:
            frames = self._notebook.translate(stack) if self._notebook else stack
            self._places[stack, method] = self._find(frames or (Frame("<unknown>", 1, None, True),), method)
        return self._places[stack, method]

    def calls(self) -> Iterator[tuple[ir.Call, Site, ir.Code]]:
        """Every call that is written in the user's files of this process, with the code that holds it."""
        return (call for file in self._own_files() for call in file.calls())

    def parts(self) -> Iterator[ir.Part]:
        """Every statement and expression in those files."""
        return (part for file in self._own_files() for part in file.parts())

    def parameters(self) -> Iterator[ir.Parameter]:
        return (parameter for file in self._own_files() for parameter in file.parameters())

    def own_documents(self) -> list[Document]:
        return [file.document for file in self._own_files()]

    def _own_files(self) -> list[_File]:
        files = [self._file(Frame(path, 1, None, is_library=False)) for path in self._sources]
        return [*files, self._files[self._notebook.document.path]] if self._notebook else files

    def _find(self, stack: Stack, method: str) -> Place:
        innermost, *callers = stack
        if innermost.is_library and callers:
            place = self.place(tuple(callers), method)
            line = innermost.line
            self.library_frames[place.site.location] = Location(display_path(innermost.file), line, 1, line, 1)
            return Place(place.site, place.call, is_direct=False)
        caller = self.place(tuple(callers)).site if callers else None
        return self._file(innermost).place(innermost, method, caller)

    def _file(self, frame: Frame) -> _File:
        known = self._files.get(frame.file)
        if known is None or (not known.document.text.strip() and len(known.document.text) < frame.line):
            data, is_parsed = self._sources.get(frame.file), self._is_parsed and not frame.is_library
            try:
                if data is None:
                    file = _File(read_document(Path(frame.file)), is_parsed)
                else:
                    file = _logged_file(frame.file, data, is_parsed)
            except SourceError:  # As for `python -c`: there are line numbers, but no text.
                file = _File(Document.from_text("\n" * frame.line, frame.file), is_parsed=False)
            self._files[frame.file] = file
        return self._files[frame.file]


def enclosing_loop(site: Site) -> Site | None:
    """The header of the nearest loop around a site, looking through its callers too."""
    for call in site.call_stack():
        statement = call.statement
        while statement is not None and not isinstance(statement, ir.For | ir.While):
            statement = statement.parent
        if statement is not None:
            return Site(call.document, statement.start, statement.header_end, statement, call.caller)
    return None
