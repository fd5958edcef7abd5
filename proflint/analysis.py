"""From a project to its answer: the problems of its profilers, which fixes are safe, and what could not be checked."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

from proflint import syntax
from proflint.answers import Answer, Placed, digest_of
from proflint.bugs import describe_bug
from proflint.checks import coverage
from proflint.checks.habits import once_per_habit
from proflint.checks.problem import Problem
from proflint.coverage import ProfilerCoverage, once_per_constructor
from proflint.entries import claims
from proflint.entries.launch_findings import Judge, Verdict
from proflint.entries.launched import identity_of
from proflint.entries.worklist import Worklist
from proflint.finding import Finding
from proflint.flow import library
from proflint.flow.configs.nodes import Opaque
from proflint.flow.domain.site import Site
from proflint.flow.timeline.events import HandlerRun, Timeline, Use, events_in
from proflint.flow.timeline.tracked import KINDS, Plan
from proflint.model.signatures import Version
from proflint.safety import withdraw_unsafe
from proflint.source.document import Document, display_path, is_notebook_path
from proflint.source.memory import end_analysis
from proflint.source.project import Project
from proflint.source.search import Search
from proflint.syntax import ir


def analyse(project: Project, search: Search, scope: Collection[str], torch_version: Version | None) -> Answer:
    """The verdict on every profiler that the files in `scope` may build."""
    try:
        return syntax.with_deep_stack(lambda: _Analysis(project, search, scope, torch_version).answer())
    except Exception as error:  # In finding the slice, which belongs to no one file.
        folder = os.path.commonpath(list(scope or search.files.glances))
        return Answer(crashes={display_path(folder): describe_bug(error)})
    finally:
        end_analysis()


class _Analysis:
    def __init__(
        self,
        project: Project,
        search: Search,
        scope: Collection[str],
        torch_version: Version | None,
        prepare: Callable[[Worklist], None] | None = None,
    ) -> None:
        self._project, self._search, self._scope, self._torch_version = project, search, scope, torch_version
        self._worklist = Worklist(project, search, scope, torch_version)
        if prepare:
            prepare(self._worklist)
        self._worklist.run()
        self._results = [result for entry in self._worklist.entries() for result in entry.results]
        self._problems = once_per_habit(problem for _, judgement in self._results for problem in judgement.problems)
        self._errors = list(self._failures())

    def answer(self) -> Answer:
        answer = Answer(profilers=self._coverage())
        for timeline, _ in self._results:
            answer.partly_seen.update(_files_partly_seen(timeline))
            for use in timeline.records:
                if isinstance(use, Use) and isinstance(use.subject, Plan) and use.subject.exact:
                    answer.schedules.append((use.arguments.site.location, use.subject.exact))
        answer.schedules = list(dict.fromkeys(answer.schedules))
        for document, error in self._errors:
            if isinstance(error, syntax.ParseError):
                location = document.locate(error.offset, error.offset + 1)
                finding = Finding("syntax-error", "error", location, error.message, error.help)
                answer.problems.append(Placed([(str(document.file), finding)]))
                answer.partly_seen.add(document.path)
            else:
                answer.crashes[document.path] = describe_bug(error)
        withdraw_unsafe(self._problems, partial(claims.holds, self._worklist.known), self._problems_with)
        verdicts = self._launch_verdicts(answer)
        confirmed = {identity_of(fault.confirms) for verdict in verdicts for fault in verdict.faults if fault.confirms}
        plain = (problem for problem in self._problems if identity_of(problem) not in confirmed)
        answer.problems += [Placed(problem.placements(), problem.causes) for problem in plain]
        for launch, faults, profilers in verdicts:
            answer.problems += [Placed(fault.placements(launch), fault.problem.causes) for fault in faults]
            answer.launched += [(str(launch.site.document.file), profiler) for profiler in profilers]
        answer.read = {file: digest_of(document) for file, document in self._project.opened.items()}
        return answer

    def _launch_verdicts(self, answer: Answer) -> list[Verdict]:
        """They come last, since they grow the slice. A bug in them must not hide the other findings."""
        try:
            return list(Judge(self._worklist, self._problems).of_project(self._search))
        except Exception as error:
            answer.crashes["the project's launches"] = describe_bug(error)
            return []

    def _problems_with(self, edited: Mapping[str, Document]) -> list[Problem] | None:
        project, search = self._project.with_documents(edited), Search(self._search.files.with_documents(edited))
        trial = _Analysis(
            project,
            search,
            sorted({*self._scope, *edited}),
            self._torch_version,
            lambda worklist: worklist.learn_from(self._worklist, edited),
        )
        self._project.note_reads_of(project)
        self._search.note_queries_of(search)
        is_worse = len(trial._errors) > len(self._errors) or trial._possible_crashes() > self._possible_crashes()
        return None if is_worse else trial._problems

    def _possible_crashes(self) -> int:
        runs = (
            record for timeline, _ in self._results for record in timeline.records if isinstance(record, HandlerRun)
        )
        doubts = (answer for _, judgement in self._results for answer in judgement.open)
        return sum(run.may_end_the_program for run in runs) + sum(answer.may_crash for answer in doubts)

    def _failures(self) -> Iterator[tuple[Document, Exception]]:
        """The syntax errors in the files that matter, and the bugs that any file has set off."""
        worklist, index = self._worklist, self._worklist.index
        others = (index.document(file) for file in self._scope if self._needs_a_look(file) and index.outline(file))
        for document in dict.fromkeys([*worklist.visited, *others, *worklist.failures]):
            yield from ((document, error) for error in index.cell_errors.get(str(document.file), ()))
            try:
                syntax.validate(document) if str(document.file) in self._search.python else None
            except syntax.ParseError as error:
                yield document, error
            else:
                yield from [(document, worklist.failures[document])] if document in worklist.failures else []

    def _needs_a_look(self, file: str) -> bool:
        """Whether a file has an ignore comment, or is a notebook with a broken cell that speaks of torch's profiler."""
        index, glance = self._worklist.index, self._search.files.glances.get(file)
        is_broken = is_notebook_path(file) and index.outline(file) and index.cell_errors.get(file)
        cells = index.document(file).unseen if is_broken else ()
        speaks = any(cell.names >= {"torch", "profiler"} or "PyTorchProfiler" in cell.names for cell in cells)
        return glance is None or glance.needs_a_look or speaks

    def _coverage(self) -> list[ProfilerCoverage]:
        """Each profiler once, as a timeline has judged it or, failing that, with why none has."""
        judged = [
            profiler for timeline, judgement in self._results for profiler in coverage.judged(timeline, judgement.open)
        ]
        unjudged = [profiler for timeline, _ in self._results for profiler in coverage.only_built(timeline)]
        unjudged += (coverage.not_reached(site, kind) for site, kind in self._constructor_calls())
        for document in self._worklist.declaring_files():
            node = self._worklist.known.configs.read(str(document.file), "omegaconf", Site(document, 0, 0))
            unjudged += [coverage.not_read(node.site, node.value.reason)] if isinstance(node.value, Opaque) else []
        profilers = {each.start: each for each in [*reversed(unjudged), *once_per_constructor(judged)]}
        return list(profilers.values())

    def _constructor_calls(self) -> Iterator[tuple[Site, str]]:
        """Each call of a profiler's class, with its name, whether or not a run has reached it."""
        known = self._worklist.known
        for tree in filter(None, map(known.footprints.tree, dict(self._worklist.constructors))):
            for call in tree.codes:
                if isinstance(call, ir.Call) and not isinstance(tree.parents.get(call), ir.Evaluate):
                    symbols = known.index.imported(tree.definition.file, tuple(ir.dotted(call.callee).split(".")))
                    names = (library.canonical(".".join(symbol.path)) for symbol in symbols if symbol.file is None)
                    if kind := next((name for name in names if name in KINDS.values()), None):
                        yield Site(tree.document, call.start, call.end), kind


def _files_partly_seen(timeline: Timeline) -> Iterator[str]:
    """The files with an event of a profiler that unseen code holds, or whose schedule is not known."""
    events = events_in(timeline.body)
    unclear = {
        event.profiler
        for event in events
        if event.kind == "escape" or not (event.profiler.is_unscheduled or event.profiler.exact_schedule)
    }.union(timeline.elsewhere)
    return (site.document.path for event in events if event.profiler in unclear for site in event.site.call_stack())
