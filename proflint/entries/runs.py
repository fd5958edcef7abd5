"""Makes one pass: runs an entry point in the interpreter, and puts together its timeline.

A script gets a new machine for each pass. The functions and classes of a file share one machine in which the file has
been imported, and what a pass changes in it is undone afterwards.
"""

from collections.abc import Callable, Container, Iterable, Set
from functools import partial

from msgspec import Struct, field

from proflint.checks import Judgement
from proflint.entries.elsewhere import done_elsewhere
from proflint.flow.domain.conditions import Doubt, Gap, Source
from proflint.flow.domain.limits import MOST_CALLS
from proflint.flow.domain.values import Arguments, Choice, Class, Function
from proflint.flow.domain.work import WorkKind
from proflint.flow.footprint.footprints import until_exit
from proflint.flow.footprint.slice import Route
from proflint.flow.interpreter import calls, control, modules, slicing
from proflint.flow.interpreter.machine import Frame, Knowledge, Machine, Observations, StandIn
from proflint.flow.interpreter.reach import footprint_of
from proflint.flow.library.torch.behaviour import run_handler
from proflint.flow.library.torch.processes import is_written_for_ranks
from proflint.flow.references.index import Index
from proflint.flow.timeline.events import (
    HandlerRun,
    IdleWrapper,
    Loop,
    Node,
    Protected,
    Timeline,
    all_events,
    events_in,
    events_of_older_profilers,
    walk,
)
from proflint.flow.timeline.tracked import Profiler
from proflint.source.document import Document
from proflint.syntax import ir
from proflint.syntax.facts import Definition

_USES = ("start", "step", "stop", "read", "export", "mention")

Program = Callable[[Machine], None]
"""What a pass does once the file is imported, such as to call one function with unknown arguments."""


class Entry(Struct, eq=False):
    """One entry point, with the results of its passes."""

    document: Document
    roots: frozenset[ir.Code]
    """The functions that it calls with unknown arguments. It is left out if other entries call them all."""
    is_script: bool = False
    """Whether it runs the file as a script. Only then do its timelines hold what the imports do."""
    is_a_class: bool = False
    shares_a_verdict: bool = False
    """Whether it has the verdict of another script, and so no results of its own."""
    results: list[tuple[Timeline, Judgement]] = field(default_factory=list)
    executed: dict[ir.Code, None] = field(default_factory=dict)
    """The modules, classes and functions that its passes have run."""
    under_a_profiler: dict[Definition, None] = field(default_factory=dict)
    """The functions that it passed over while a profiler may have been running, in which another would be nested."""
    subclass_users: list[Route] = field(default_factory=list)
    """For a class, the methods of its subclasses that use an attribute which holds a profiler."""
    needs_callers: dict[ir.Code, None] = field(default_factory=dict)
    """The code that ran in passes whose verdict a caller could change, by a number, a loop or a call."""
    effort: int = 0
    """The calls followed in its passes, and in those of the entries for whose sake it is run."""
    last_cost: int = 0
    """The calls followed in its last pass, which is the estimate for the next."""

    @property
    def can_afford_another_pass(self) -> bool:
        return self.effort + self.last_cost <= MOST_CALLS


class Runner:
    """Makes the passes over the entry points of one file, and keeps the functions that they have demanded."""

    def __init__(self, known: Knowledge, document: Document, code: ir.Code) -> None:
        self._known, self._document, self._code = known, document, code
        self.demanded: set[Gap] = set()
        """The functions outside the slice that are run, and not answered by their summaries."""
        self.rehearsed: set[Gap] = set()
        """The demands that only a rehearsal has made. They tell nothing of what other scripts need."""
        self.open_globals: dict[tuple[str, str], Doubt] = {}
        """The globals that every later pass takes as unknown."""
        self._imported: Machine | None = None
        self._stand_in: StandIn | None = None
        self.nested: dict[ir.Code, Function | Class] = {}
        """The functions and classes that any pass has defined, so that a nested one can be an entry point."""

    def demand(self, gaps: Set[Gap]) -> None:
        """Has these functions run in every later pass. The import is made again if it passed one of them over."""
        if self._imported and (gaps - self.demanded) & self._imported.passed_over_by_imports:
            self._imported = None
        self.demanded |= gaps

    def start_afresh(self) -> None:
        self._imported = None

    def run(self, program: Program | None, ignores_switches: bool) -> tuple[Timeline, Observations]:
        """Makes one pass. Without a program, the file is run as a script.

        With `ignores_switches`, constants in guards such as `PROFILE = False` are taken as unknown.
        """
        return self._as_import(program, ignores_switches) if program else self._as_script(ignores_switches)

    def rehearse(self, program: Program | None, stand_in: StandIn) -> Observations:
        """Runs a program with its calls into the slice answered by `stand_in`."""
        self._stand_in = stand_in
        try:
            return self.run(program, ignores_switches=False)[1]
        except Exception:
            self._imported = None  # The machine was left in the middle of a call.
            raise
        finally:
            self._stand_in = None

    def _machine(self) -> Machine:
        m = Machine(self._known, self.demanded, self._document, self._code)
        m.open_globals = self.open_globals
        return m

    def _as_script(self, ignores_switches: bool) -> tuple[Timeline, Observations]:
        m = self._machine()
        m.ignores_switches, m.stand_in = ignores_switches, self._stand_in
        nodes = _to_the_end(m, lambda: modules.run_as(m, m.frame.scope, "__main__"))
        imports = [
            node for done in m.import_effects.values() if any(effect.profilers for effect in done) for node in done
        ]
        return self._timeline(m, [*imports, *nodes], is_script=True), m.seen

    def after_import(self) -> Machine:
        """Returns the machine in which the file has been imported."""
        if self._imported is None:
            m = self._imported = self._machine()
            with m.using(is_importing=True):
                control.capture(m, lambda: modules.run_as(m, m.frame.scope, self._document.file.stem))
            m.at_exit = m.store.allocate()
            self.nested |= m.definitions
        return self._imported

    def _as_import(self, program: Program, ignores_switches: bool) -> tuple[Timeline, Observations]:
        """Runs a program after the import, and undoes what it changed."""
        m = self.after_import()
        module = m.frame.scope
        module.volatile_names |= self._code.outlined.outline.declared_global
        fresh = m.using(ignores_switches=ignores_switches, seen=Observations(), frame=Frame(module), departures=[])
        m.tracks_objects = bool(m.seen.profilers)
        m.assumed, mark = {}, m.store.mark()
        with fresh, m.using(stand_in=self._stand_in):
            timeline = self._timeline(m, _to_the_end(m, lambda: program(m)), is_script=False)
            m.store.undo(mark)
            return timeline, m.seen

    def _timeline(self, m: Machine, nodes: list[Node], is_script: bool) -> Timeline:
        """Puts the nodes of a pass together with all else that the pass has observed."""
        seen = m.seen
        seen.loaded = [scope for scope in m.modules.values() if scope and not (is_script and scope is m.frame.scope)]
        self.nested |= m.definitions
        own = (value for holder, _, value in seen.published if holder.document is self._document)
        seen.outlives_the_entry |= slicing.is_followed(
            m, *(value for value in own if is_script or not isinstance(value, (Function, Class)))
        )
        module = self._code.outlined
        seen.outlives_the_entry |= is_script and bool(
            module.mentions.bound_beside(self._known.slice.routes.get(module, set()))
        )
        # A function that drives a profiler which an import has built leaves the rest of its life to callers.
        seen.outlives_the_entry |= any(event.kind in _USES for event in events_of_older_profilers(nodes))
        elsewhere = done_elsewhere(m, is_script)
        _set_aside_unused(m, nodes, elsewhere)
        if any(event.path for event in all_events(nodes, seen.records)):
            seen.texts_used.update(*(summary.texts for summary in seen.summaries))
        return Timeline(
            nodes,
            seen.records,
            set(seen.shared),
            elsewhere,
            set(seen.too_costly),
            seen.texts_used.union(seen.texts_handed_on),
            seen.is_distributed,
            seen.changes_folder,
            seen.moves_files,
            seen.skipped,
            seen.unknown_callees,
            beyond_helpers=lambda gap: self._known.index.resolve(*gap).file in seen.within_helpers,
            loops_using_paths={
                text: loops for text, loops in seen.texts_handed_on.items() if text not in seen.texts_used
            },
            loops_handing_on=seen.texts_handed_on,
            is_written_for_ranks=seen.is_distributed or is_written_for_ranks(m, all_events(nodes, seen.records)),
            may_spawn_several=seen.may_spawn_several,
            flips=seen.flips,
            outlives_the_entry=seen.outlives_the_entry,
        )


def resolved(index: Index, lacks: Iterable[Source]) -> set[Gap]:
    """Returns what must be run to fill these gaps: each function where it is defined, and its module."""
    symbols = (index.resolve(*source) for source in lacks if isinstance(source, Gap))
    return {gap for file, path in symbols if file for gap in (Gap(file, path), Gap(file, ()))}


def _set_aside_unused(m: Machine, nodes: list[Node], elsewhere: Container[Profiler]) -> None:
    """Leaves to other entries each profiler that this pass builds and never uses, if other code drives it."""
    seen, events = m.seen, events_in(nodes)
    used = {
        event.profiler
        for event in events
        if event.kind in _USES or (event.kind == "escape" and "start" in event.possible)
    }
    ran = {code.definition for code in seen.executed}
    for profiler in [profiler for profiler in seen.profilers.values() if profiler not in used and profiler.built_in]:
        operations = until_exit(footprint_of(m, profiler))
        starts = [operation for operation in operations if operation.name in ("start", "__enter__")]
        steps = [operation for operation in operations if operation.name == "step"]
        is_kept = profiler in elsewhere or any(
            event.profiler is profiler and event.kind == "escape" for event in events
        )
        # If steps alone drive a wrapper, then a trainer that drops it without one has forgotten them.
        if starts or (steps and (is_kept or not _trains(nodes))):
            seen.shared.add(profiler)
            seen.outlives_the_entry = True
        # A wrapper ignores its step() until it is started, so the pass shows neither.
        is_idle = any(step.definition in ran for step in steps) and not any(start.definition in ran for start in starts)
        if is_idle and not is_kept and starts and starts[0].definition.owner and profiler.site.caller:
            m.record(IdleWrapper(starts[0].site, starts[0].definition.name, profiler.site.caller))


def _trains(nodes: list[Node]) -> bool:
    return any(isinstance(node, Loop) and node.work & WorkKind.BACKWARD for node in walk(nodes))


def _to_the_end(m: Machine, program: control.Action) -> list[Node]:
    """Runs a program, and then what it has registered to run at exit."""
    nodes, _ = control.capture(m, program)

    def at_exit() -> None:
        for callback in reversed(list(m.at_exit.ever_held)):
            if not isinstance(callback, Choice):
                calls.call(m, callback, Arguments(m.site(0, 0)))

    cleanup, _ = control.capture(m, at_exit)
    _run_uncalled_handlers(m, nodes)
    m.at_exit = m.store.allocate()
    return [Protected(nodes, cleanup)] if any(node.profilers for node in cleanup) else nodes


def _run_uncalled_handlers(m: Machine, nodes: list[Node]) -> None:
    """Runs the trace handler of each profiler that only unseen code may step or stop, so that it is checked too."""
    handled = {record.profiler for record in m.seen.records if isinstance(record, HandlerRun)}
    for event in events_in(nodes):
        if event.kind == "escape" and event.possible & {"step", "stop"} and event.profiler not in handled:
            handled.add(event.profiler)
            control.explore(m, partial(run_handler, m, event.profiler, event.site))
