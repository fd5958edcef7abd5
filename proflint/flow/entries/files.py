"""Finds a file's entry points, and runs each of them to a timeline."""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from functools import partial

from proflint.flow import library
from proflint.flow.domain.values import Class, Function, Scope
from proflint.flow.entries.classes import programs
from proflint.flow.entries.hot_code import HotCode
from proflint.flow.entries.sharing import Exposure, exposures, published_values
from proflint.flow.interpreter import calls, control, modules, objects
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Frame, Machine, Mode, Observations
from proflint.flow.timeline.events import Node, Stage, Timeline, events_in
from proflint.flow.timeline.tracked import Profiler
from proflint.source.document import Document
from proflint.source.project import Project
from proflint.syntax import ir

_IMPORT_ALLOWANCE = 100_000
_MOST_FRUITLESS_STATEMENTS = 3000
_LITTLE_PATIENCE = 40


@dataclass(eq=False)
class Entry:
    timeline: Timeline
    roots: frozenset[ir.Code]
    """The functions that this entry calls with unknown arguments, which is second best to a visible call."""
    executed: set[ir.Code]
    exposures: list[Exposure]
    partly_seen: set[Document]
    """Files with a profiler whose schedule is not known."""


Program = Callable[[Machine], None]


class FileAnalysis:
    def __init__(
        self, project: Project, document: Document, code: ir.Code, called_elsewhere: Container[ir.Code] = ()
    ) -> None:
        self._called_elsewhere = called_elsewhere
        self._project = project
        self._document = document
        self._code = code
        self._hot = HotCode(project)
        self._definitions: dict[ir.Code, Function | Class] = {}
        self._executed: set[ir.Code] = set()
        self._fruitless = 0
        self._imported: Machine | None = None

    def entries(self) -> Iterator[Entry]:
        yield from self._passes(self._run_as_script, frozenset())
        hot = self._hot.functions(self._document, self._code)
        mentions = Counter(name for code in hot for name in (code.names | code.attributes) - {code.name})
        # Subclasses come before their bases, and callers before what they call.
        classes = [code for code in reversed(self._code.walk()) if code.kind == "class"]
        functions = [code for code in hot if code.parent and code.parent.kind != "class"]
        for code in [each for each in functions if not mentions[each.name]]:
            yield from self._function_entries(code)
        for code in classes:
            yield from self._class_entries(code)
        for code in functions:
            yield from self._function_entries(code)

    def _function_entries(self, code: ir.Code) -> Iterator[Entry]:
        is_covered = code in self._executed or (code in self._called_elsewhere and not code.children)
        function = None if is_covered else self._definition(code)
        if isinstance(function, Function):
            yield from self._passes(
                partial(self._run_imported, partial(call_from_outside, function)), frozenset({code})
            )

    def _class_entries(self, code: ir.Code) -> Iterator[Entry]:
        if not self._hot.concerns(self._document, self._code, code):
            return
        cls = self._definition(code)
        if isinstance(cls, Class):
            objects.load_bases(self._machine_after_import(), cls)
            for program, roots in programs(cls, self._hot, self._executed, self._definitions):
                yield from self._passes(partial(self._run_imported, program), roots)

    def _definition(self, code: ir.Code) -> Function | Class | None:
        self._machine_after_import()
        return self._definitions.get(code)

    def _passes(self, run: Callable[[Mode], tuple[Entry, Observations]], roots: frozenset[ir.Code]) -> Iterator[Entry]:
        """Runs an entry point once, and again where a closer look may find more."""
        # In a large program nearly every function leads to a profiler somehow. Stop looking far once that is plain.
        mode = Mode() if self._fruitless < _MOST_FRUITLESS_STATEMENTS else Mode(patience=_LITTLE_PATIENCE)
        entry, seen = self._with_enough_imports(run, mode)
        self._fruitless += 0 if seen.events else seen.statements
        entry.roots = roots
        self._executed |= entry.executed
        yield entry
        if self._hot.has_unreached_call(
            seen, only_constructors=mode.patience == _LITTLE_PATIENCE or seen.statements > mode.patience
        ):
            reached = {(each.site.document, each.site.start) for each in _profilers(entry.timeline)}
            switched, _ = self._with_enough_imports(run, replace(mode, ignores_switches=True))
            # Code that constants rule out counts only for the profilers that it builds.
            known = {each for each in _profilers(switched.timeline) if (each.site.document, each.site.start) in reached}
            switched.timeline.shared |= known
            switched.roots = roots
            self._executed |= switched.executed
            yield switched

    def _with_enough_imports(
        self, run: Callable[[Mode], tuple[Entry, Observations]], mode: Mode
    ) -> tuple[Entry, Observations]:
        entry, seen = run(mode)
        if seen.passed_over_import and _depends_on_numbers(entry.timeline):
            return run(replace(mode, import_allowance=_IMPORT_ALLOWANCE))
        return entry, seen

    def _new_machine(self) -> Machine:
        m = Machine(self._project, library, self._document, self._code)
        m.definitions = self._definitions
        return m

    def _run_as_script(self, mode: Mode) -> tuple[Entry, Observations]:
        m = self._new_machine()
        m.mode = mode
        nodes, _ = control.capture(m, lambda: modules.run_as(m, m.frame.scope, "__main__"))
        imports = [node for scope in m.import_effects.values() for node in scope if node.profilers]
        return _entry(m, [*imports, *nodes]), m.seen

    def _machine_after_import(self) -> Machine:
        if self._imported is None:
            m = self._imported = self._new_machine()
            control.capture(m, lambda: modules.run_as(m, m.frame.scope, self._document.file.stem))
            m.fact_cells = m.store.allocate()
        return self._imported

    def _run_imported(self, program: Program, mode: Mode) -> tuple[Entry, Observations]:
        m = self._machine_after_import()
        module = m.frame.scope
        module.volatile_names |= self._code.assigned_outside
        with m.using(mode=mode, seen=Observations(), frame=Frame(module), departures=[]), m.store.marked() as mark:

            def run() -> None:
                program(m)
                escape(m, *published_values(m))

            nodes, _ = control.capture(m, run)
            entry = _entry(m, nodes)
            m.store.undo(mark)
            return entry, m.seen


def call_from_outside(function: Function, m: Machine) -> None:
    scope: Scope | None = function.scope
    while scope is not None:
        scope.volatile_names |= scope.code.assigned_outside
        scope = scope.parent
    escape(m, calls.as_entry_point(m, function))


def _entry(m: Machine, nodes: list[Node]) -> Entry:
    seen = m.seen
    timeline = Timeline(
        nodes, seen.records, set(seen.shared), seen.texts_used, seen.is_distributed, seen.changes_folder
    )
    return Entry(timeline, frozenset(), set(seen.executed), exposures(m, timeline), _partly_seen(timeline))


def _partly_seen(timeline: Timeline) -> set[Document]:
    has_unknown_schedule = (
        each for each in _profilers(timeline) if not each.is_unscheduled and not each.exact_schedule
    )
    return {each.site.document for each in has_unknown_schedule}


def _profilers(timeline: Timeline) -> list[Profiler]:
    return [event.profiler for event in events_in(timeline.body) if event.kind == "create"]


def _depends_on_numbers(timeline: Timeline) -> bool:
    """Whether a schedule, a handler or a model from another module could change a verdict."""
    if any(isinstance(record, Stage) for record in timeline.records):
        return True
    lost = {event.profiler for event in events_in(timeline.body) if event.kind == "escape"}
    return any(not each.is_unscheduled and each not in lost for each in _profilers(timeline))
