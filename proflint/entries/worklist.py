"""The one loop of the analysis: run an entry point, ask the rules, and queue whatever they say that they lack.

It starts from the definitions that build a profiler. If a rule lacks a function that was passed over, the same entry
point is run again with that function. If it lacks the callers, they are added to the slice, and their files are queued.

The queue holds small jobs. A file to visit goes to its back. The steps within a visit go to its front, and so run in
the reverse of the order in which they are added.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from proflint.checks import Judgement, coverage, judge
from proflint.checks.evidence import WRONG_ANYWAY
from proflint.entries.declarations import KEYS, declared_in
from proflint.entries.entry_points import EntryPoints, Run
from proflint.entries.open_globals import changed_elsewhere
from proflint.entries.precedents import Precedents
from proflint.entries.runs import Entry, Program, Runner, resolved
from proflint.flow import library
from proflint.flow.configs.files import ConfigFiles
from proflint.flow.domain.conditions import Gap, Origin, Taint
from proflint.flow.domain.limits import FEW_CALLERS, MOST_CALLS
from proflint.flow.footprint.constructors import find_constructors
from proflint.flow.footprint.dotted_names import DottedNames
from proflint.flow.footprint.footprints import Footprints
from proflint.flow.footprint.slice import Route, Slice
from proflint.flow.footprint.summaries import is_abstract
from proflint.flow.interpreter.machine import Knowledge, Observations
from proflint.flow.references.index import Index
from proflint.flow.references.lookup import References
from proflint.flow.timeline.events import Timeline, profilers_of
from proflint.flow.timeline.tracked import Profiler
from proflint.model.signatures import Version
from proflint.source.document import Document
from proflint.source.graph import closure
from proflint.source.project import Project
from proflint.source.search import Search
from proflint.syntax import ir
from proflint.syntax.facts import Definition

Observer = Callable[[Entry, Timeline, Judgement, Taint], None]
"""A function that is told of every pass, also of those that a later one replaces."""


class _Pass(Struct, frozen=True):
    """One pass that is due."""

    runner: Runner
    entry: Entry
    program: Program | None
    effort: int
    """The calls that have been followed on the way here."""
    reached: frozenset[Hashable] | None = None
    """For a pass that takes constants in guards as unknown, the profilers that the plain pass has judged."""


class _Visit(Struct):
    """A queued visit to a file in which the slice has grown."""

    effort: int
    """The calls followed on the cheapest way from a constructor up to this file."""
    callees: set[EntryPoints]
    """The files whose entries asked for their callers in this one."""
    is_one_of_many: bool = False
    """Whether so many others call the same code that it pays to look for one whose verdict it can share."""


class Worklist:
    """Runs and judges the entry points of a project. Call `run`, and then read `entries`."""

    def __init__(
        self,
        project: Project,
        search: Search,
        scope: Collection[str],
        torch_version: Version | None,
        observer: Observer | None = None,
    ) -> None:
        """Starts the slice from every profiler that the files in `scope` may build."""
        self.index = index = Index(project, search)
        configs = ConfigFiles(project, search.yaml)
        references = References(index, configs)
        self._slice = Slice(references, library.VOCABULARY)
        self._names = DottedNames(references, configs, self._slice, library.VOCABULARY)
        self.known = Knowledge(index, references, Footprints(references), self._slice, library, self._names, configs)
        self._torch_version, self._observer = torch_version, observer
        self._jobs: deque[tuple[Document, Callable[[], None]]] = deque()
        self._visits: dict[str, _Visit] = {}
        self._files: dict[str, EntryPoints] = {}
        self._precedents = Precedents(self.known)
        self._earlier_demands: dict[str, set[Gap]] = {}
        self._redundant: set[str] = set()
        self._declared: list[Entry] = []
        self._callers_sought: set[tuple[Definition, bool]] = set()
        self.visited: dict[Document, None] = {}
        self.failures: dict[Document, Exception] = {}
        """The exception that ended a job, by file. It is kept so that it hides no finding in other files."""
        suspects = [file for file in scope if file in search.python]
        self.constructors = list(find_constructors(references, suspects, library.VOCABULARY))
        self._grow(self.constructors)
        self._grow(self._names.to_libraries(suspects))

    def learn_from(self, other: Worklist, edited: Container[str]) -> None:
        """Takes over the demands and the redundant scripts of an analysis, to save passes in the trial of a fix."""
        self._earlier_demands = {file: points.runner.demanded for file, points in other._files.items()}
        self._redundant = {file for file, points in other._files.items() if points.is_redundant and file not in edited}

    def run(self) -> None:
        """Works until the queue is empty."""
        self._drain()
        # A declaration is run by itself only if no program has built it.
        self._jobs += ((document, partial(self._run_declarations, document)) for document in self.declaring_files())
        self._drain()

    def settle(self, runner: Runner, document: Document) -> tuple[Timeline, Judgement]:
        """Runs one script until no rule lacks a function, and returns the last pass.

        This is for a launch, so no callers are sought, and constants in guards keep their values.
        """
        entry = Entry(document, frozenset(), is_script=True)
        self._run_pass(_Pass(runner, entry, None, 0, reached=frozenset()))
        while self._jobs:
            self._jobs.popleft()[1]()
        return entry.results[-1]

    def _drain(self) -> None:
        while self._jobs:
            document, job = self._jobs.popleft()
            try:
                job()
            except Exception as error:
                self.failures[document] = error

    def _do_next(self, document: Document, job: Callable[[], None]) -> None:
        self._jobs.appendleft((document, job))

    def _grow(self, routes: Iterable[Route], effort: int = 0, callee: EntryPoints | None = None) -> None:
        """Adds routes to the slice, and queues a visit to each file in which one is new."""
        grown = self._slice.add(routes)
        are_many = callee is not None and len({definition.file for definition, _ in grown}) > FEW_CALLERS
        for definition, name in grown:
            visit = self._queue(definition.file, effort)
            visit.callees.update([callee] if callee else [])
            visit.is_one_of_many |= are_many
            if definition.file in self._files:
                self._files[definition.file].drop_outdated(definition, name)

    def _queue(self, file: str, effort: int) -> _Visit:
        if file not in self._visits:
            self._visits[file] = _Visit(effort, set())
            self._jobs.append((self.index.document(file), partial(self._visit, file)))
        self._visits[file].effort = min(effort, self._visits[file].effort)
        return self._visits[file]

    def _visit(self, file: str) -> None:
        """Queues the runs that are due in a file, and after them the search for their callers."""
        visit, document = self._visits.pop(file), self.index.document(file)
        self.visited[document] = None
        if file in self._redundant:
            return
        if file not in self._files:
            self._files[file] = EntryPoints(self.known, document)
        points = self._files[file]
        points.runner.demand({gap for callee in visit.callees for gap in callee.demands})
        points.runner.demand(self._earlier_demands.get(file, set()))
        self._do_next(document, partial(self._queue_callers, points, visit, set(points.entries)))
        self._do_next(document, partial(self._start_next_run, points.runner, points.runs(), visit))

    def _run_declarations(self, document: Document) -> None:
        if declared := declared_in(self.known, str(document.file)):
            runner, entry, programs = declared
            self._declared.append(entry)
            self._start_next_run(runner, ((entry, program) for program in programs), _Visit(0, set()))

    def _start_next_run(self, runner: Runner, runs: Iterator[Run], visit: _Visit) -> None:
        """Queues the first pass of the next run, and after it the remaining runs."""
        if run := next(runs, None):
            entry = run[0]
            self._do_next(entry.document, partial(self._start_next_run, runner, runs, visit))
            # The runs of a class belong together, so only a function or a script can share a verdict.
            if visit.is_one_of_many and not entry.is_a_class:
                if self._precedents.share(runner, *run):
                    return
                self._do_next(entry.document, partial(self._precedents.add, runner, *run))
            self._do_next(entry.document, partial(self._run_pass, _Pass(runner, *run, visit.effort)))

    def _run_pass(self, job: _Pass) -> None:
        """Makes a pass and judges it. Queues it again if a rule lacks a function, and else keeps its result."""
        entry = job.entry
        timeline, seen = job.runner.run(job.program, ignores_switches=job.reached is not None)
        timeline.shared |= {profiler for profiler in profilers_of(timeline) if _origin(profiler) in (job.reached or ())}
        timeline.has_defaults = any(
            _may_give_a_number(parameter.default) for code in entry.roots for parameter in code.parameters
        )
        timeline.other_profilers = [*self._profiling_models(entry, seen), *self._profiling_hooks(job.runner, seen)]
        judgement = judge(timeline, self._torch_version)
        if self._observer:
            self._observer(entry, timeline, judgement, frozenset(seen.needs))
        entry.last_cost = max(seen.calls.values(), default=0)
        job = replace(job, effort=job.effort + entry.last_cost)
        entry.effort = max(entry.effort, job.effort)
        lacks = seen.needs.union(*(answer.lacks for answer in judgement.open))
        gaps = resolved(self.index, lacks) - job.runner.demanded
        if gaps and (seen.profilers or seen.records or seen.needs):
            if job.effort + entry.last_cost <= MOST_CALLS:
                job.runner.demand(gaps)
                return self._do_next(entry.document, partial(self._run_pass, job))
            timeline.too_tangled.update(profilers_of(timeline))
        if _has_a_verdict(timeline, judgement) and self._finds_more_open_globals(job.runner, entry, seen):
            return self._do_next(entry.document, partial(self._run_pass, job))
        entry.results.append((timeline, judgement))
        entry.executed |= seen.executed
        entry.needs_callers |= seen.executed if Origin.CALLER in lacks else {}
        searched = (function for answer in judgement.open for function in answer.searches)
        entry.under_a_profiler |= {function: None for function in searched if not is_abstract(function)}
        if job.reached is None and not timeline.too_tangled and self._has_unreached_profilers(seen):
            reached = frozenset(map(_origin, profilers_of(timeline)))
            self._do_next(entry.document, partial(self._run_pass, replace(job, reached=reached)))
        return None

    def _finds_more_open_globals(self, runner: Runner, entry: Entry, seen: Observations) -> bool:
        """Whether a pass rests on a global that other code changes. Later passes take those as unknown."""
        found = changed_elsewhere(self.known, str(entry.document.file), seen)
        if found.keys() <= runner.open_globals.keys():
            return False
        runner.open_globals.update(found)
        runner.start_afresh()
        return True

    def _has_unreached_profilers(self, seen: Observations) -> bool:
        """Whether a constant such as `PROFILE = False` has kept the pass from a call that leads to a profiler."""
        calls = ((code, call) for code in seen.executed for call in code.body.calls if call not in seen.reached_calls)
        return any(self._slice.leads_on(code, call) for code, call in calls)

    def _profiling_models(self, entry: Entry, seen: Observations) -> list[Definition]:
        """Returns the methods of models that lead to a profiler and were not run, if the program may use them."""
        ran = {code.definition for code in seen.executed}
        methods = (
            method for method in self._slice.routes if method.owner and method not in ran and _is_below_forward(method)
        )
        return [method for method in methods if self.index.are_together(method.file, str(entry.document.file))]

    def _profiling_hooks(self, runner: Runner, seen: Observations) -> list[Definition]:
        """Returns the functions that build a profiler and that were handed to a library, such as a forward hook."""
        exposed = (code for code, value in runner.nested.items() if value.is_exposed and code not in seen.executed)
        functions = (code.definition for code in exposed if code.definition and code.kind == "function")
        builders = dict(self.constructors)
        return [function for function in functions if function in builders and not function.is_decorated]

    def _queue_callers(self, points: EntryPoints, visit: _Visit, earlier: set[Entry]) -> None:
        """Grows the slice by what the new entries of a file lack: callers, subclasses, and callees with a profiler."""
        for owner in (points, *visit.callees):
            owner.demands |= points.runner.demanded - points.runner.rehearsed
        file = str(points.document.file)
        for entry in [entry for entry in points.entries if entry not in earlier]:
            if entry.needs_callers and not entry.can_afford_another_pass:
                entry.needs_callers, entry.subclass_users = {}, []
                for timeline, _ in entry.results:
                    timeline.too_tangled.update(profilers_of(timeline))
            ran = [code.outlined for code in entry.needs_callers if code.outlined.file == file]
            while (routes := self._next_callers(ran)) is not None:
                self._grow(routes, entry.effort, points)
            self._grow(entry.subclass_users, entry.effort, points)
            self._grow(route for function in entry.under_a_profiler for route in self._slice.paths_down_from(function))
            if any(function in self._slice.routes for function in entry.under_a_profiler):
                self._queue(file, 0)
                points.drop(entry)

    def _next_callers(self, ran: list[Definition]) -> list[Route] | None:
        """Returns the callers of the first definition for which they have not been sought, or None if there is none.

        It takes one definition at a time, since the callers of one may bring another into the slice.
        """
        for definition in ran:
            if (key := (definition, definition in self._slice.routes)) not in self._callers_sought:
                self._callers_sought.add(key)
                return [*self._slice.callers(definition), *self._names.callers(definition)]
        return None

    def declaring_files(self) -> list[Document]:
        """Returns the YAML files that declare a way to a profiler, as far as the slice has grown."""
        files = self.index.search.with_text(KEYS, self._names.declaring)
        return list(filter(None, map(self.index.project.document, files)))

    def entries(self) -> list[Entry]:
        """Returns the entries whose verdicts count. A function that another entry calls is judged there instead."""
        entries = [entry for points in self._files.values() for entry in points.entries]
        runs = Counter(code for entry in entries for code in self._covered(entry))
        kept = []
        for entry in reversed(entries):
            if entry.roots and all(runs[code] > (code in entry.executed) for code in entry.roots):
                runs.subtract(self._covered(entry))
            else:
                kept.append(entry)
        return [*reversed(kept), *self._declared]

    def _covered(self, entry: Entry) -> list[ir.Code]:
        """Returns the code that an entry judges in place of that code's own entry. A test does not count."""
        shown = (code for code in entry.executed if entry.is_script or code.kind != "module")
        return [code for code in shown if not self.index.tests(str(entry.document.file), code.outlined.file)]


def _has_a_verdict(timeline: Timeline, judgement: Judgement) -> bool:
    """Whether a pass has a finding that other values could undo, or a profiler that it has checked fully."""
    return any(problem.rule not in WRONG_ANYWAY for problem in judgement.problems) or any(
        profiler.checked == "fully" for profiler in coverage.judged(timeline, judgement.open)
    )


def _is_below_forward(method: Definition) -> bool:
    """Whether a method is its class's `forward`, or one that `forward` mentions, directly or not."""
    cls = method.owner
    assert cls is not None
    return method in closure(
        cls.named("forward"),
        lambda caller: (callee for name in caller.mentions.attributes for callee in cls.named(name)),
    )


def _origin(profiler: Profiler) -> Hashable:
    """Returns the chain of calls that built a profiler, by which it is recognised in another pass."""
    return tuple((site.document.file, site.start) for site in profiler.site.call_stack())


def _may_give_a_number(default: ir.Expr | None) -> bool:
    is_a_switch = isinstance(default, ir.Constant) and isinstance(default.value, bool | None)
    return default is not None and not is_a_switch
