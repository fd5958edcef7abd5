"""Finds the entry points of a project: the lowest that hold a profiler's life, and their callers where those matter."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from proflint import syntax
from proflint.flow import library
from proflint.flow.domain.values import Class, Function, Scope
from proflint.flow.entries.classes import ClassEntries
from proflint.flow.entries.runs import Entry, Program, Runner
from proflint.flow.footprint.constructors import find_constructors
from proflint.flow.footprint.footprints import Footprints
from proflint.flow.footprint.index import Index
from proflint.flow.footprint.slice import Slice
from proflint.flow.interpreter import calls, objects
from proflint.flow.interpreter.machine import Knowledge, Machine
from proflint.source.document import Document
from proflint.source.project import Project
from proflint.source.search import Search
from proflint.syntax import ir
from proflint.syntax.outline import Definition


class ProjectAnalysis:
    def __init__(self, project: Project, search: Search, named: Collection[str]) -> None:
        """Covers every profiler that a program with one of the `named` files in it may build."""
        self.index = index = Index(project, search)
        suspects = search.suspects
        if not all(file in named for file in suspects):
            suspects = sorted(index.graph.programs_with(named).intersection(suspects))
        seeds = [each for file in suspects for each in find_constructors(index, file, library.VOCABULARY)]
        self.known = Knowledge(index, Footprints(index), Slice(index, library.VOCABULARY, seeds), library)
        self._pending: dict[str, dict[Definition, None]] = {}
        self._files: dict[str, _FileAnalysis] = {}
        self._entries: list[Entry] = []
        self._want(definition for definition, _ in seeds)

    def _want(self, definitions: Iterable[Definition]) -> None:
        for each in definitions:
            if each.file not in self._files or each not in self._files[each.file].wanted:
                self._pending.setdefault(each.file, {})[each] = None

    def files(self) -> Iterator[Document]:
        """Each file that is next to be run. The caller runs it, so that a failure stays with that file."""
        while self._pending:
            yield self.index.document(next(iter(self._pending)))

    def run(self, document: Document) -> None:
        file = str(document.file)
        wanted = self._pending.pop(file)
        if file not in self._files:
            self._files[file] = _FileAnalysis(self.known, document)
        for entry in self._files[file].entries(wanted):
            self._entries.append(entry)
            if entry.is_open:
                ran = dict.fromkeys(code.outlined for code in entry.executed if code.outlined.file == file)
                self._want(caller for each in ran for caller in self.known.slice.callers.get(each, ()))

    def may_hide_a_profiler(self, file: str) -> bool:
        """Whether it is a notebook with a cell that does not parse, and that speaks of torch's profiler."""
        cells = self.index.document(file).unseen if self.index.cell_errors.get(file) else ()
        return any(cell.names >= {"torch", "profiler"} or "PyTorchProfiler" in cell.names for cell in cells)

    def entries(self) -> list[Entry]:
        """A function that another entry calls is judged there, with its real arguments."""
        runs = Counter(code for entry in self._entries for code in entry.executed)
        kept = []
        for entry in reversed(self._entries):
            if entry.roots and all(runs[code] > (code in entry.executed) for code in entry.roots):
                runs.subtract(entry.executed.keys())
            else:
                kept.append(entry)
        return kept[::-1]


class _FileAnalysis:
    def __init__(self, known: Knowledge, document: Document) -> None:
        self._slice, self._document = known.slice, document
        self._code = syntax.parse(document)
        self._runner = Runner(known, document, self._code)
        self._executed: set[ir.Code] = set()
        self.wanted: set[Definition] = set()

    def entries(self, definitions: Iterable[Definition]) -> Iterator[Entry]:
        """For these definitions, and all in this file that lead to them."""
        new = [each for each in definitions if each not in self.wanted]
        self.wanted.update(new)
        for each in new:
            callers = [other for other in self._slice.callers.get(each, ()) if other.file == each.file]
            new += [other for other in callers if other not in self.wanted]
            self.wanted.update(callers)
        if any(each.kind != "function" for each in new) and self._code not in self._executed:
            yield self._run(Entry(self._document, frozenset()), None)
        codes = list(self._leading(self._code))
        functions = [code for code in codes if code.kind == "function" and code.parent and code.parent.kind != "class"]
        # Subclasses come before their bases, and callers before what they call.
        uncalled = [code for code in functions if code.definition and not self._is_called_here(code.definition)]
        for code in [*uncalled, *(code for code in reversed(codes) if code.kind == "class"), *functions]:
            if code not in self._executed:
                yield from self._class_entry(code) if code.kind == "class" else self._function_entry(code)

    def _is_called_here(self, definition: Definition) -> bool:
        return any(each.file == definition.file and each is not definition for each in self._slice.callers[definition])

    def _leading(self, outer: ir.Code) -> Iterator[ir.Code]:
        """The wanted classes and functions, with those within them that lead to a profiler themselves."""
        for code in outer.body.children:
            if self._leads(code):
                yield code
                yield from self._leading(code)

    def _leads(self, code: ir.Code) -> bool:
        if code.definition is None:
            return code.outlined in self.wanted and self._slice.holds(code)
        if code.kind == "class":
            return any(map(self._leads, code.body.children)) or code.definition in self._slice.classes
        return code.definition in self.wanted

    def _defined(self, m: Machine, code: ir.Code) -> Function | Class | None:
        return m.definitions.get(code) or self._runner.nested.get(code)

    def _run(self, entry: Entry, program: Program | None) -> Entry:
        self._runner.run(entry, program)
        self._executed.update(entry.executed)
        return entry

    def _function_entry(self, code: ir.Code) -> Iterator[Entry]:
        def program(m: Machine) -> None:
            function = self._defined(m, code)
            assert isinstance(function, Function)
            scope: Scope | None = function.scope
            while scope is not None and scope.parent is not None:
                scope.volatile_names |= scope.code.mentions.assigned_outside
                scope = scope.parent
            calls.as_entry_point(m, function)

        if self._defined(self._runner.after_import(), code):
            yield self._run(Entry(self._document, frozenset({code})), program)

    def _class_entry(self, code: ir.Code) -> Iterator[Entry]:
        def loaded(m: Machine) -> Class:
            cls = self._defined(m, code)
            assert isinstance(cls, Class)
            objects.load_bases(m, cls)
            return cls

        if self._defined(m := self._runner.after_import(), code):
            entry = Entry(self._document, frozenset())
            for program, roots in ClassEntries(m, loaded, self._leads).programs(self._executed):
                entry.roots |= roots
                self._run(entry, program)
            if entry.roots:
                yield entry
