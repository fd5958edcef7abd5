"""From the log of one process to a timeline with exact counts."""

import json
import signal
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from typing import cast

from msgspec import structs

from proflint.flow.domain.conditions import LoopId
from proflint.flow.domain.hints import is_test_file
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import NONE, Arguments, Const, Unknown, Value
from proflint.flow.domain.work import TRAINING, WorkKind
from proflint.flow.timeline.events import (
    Dropped,
    Event,
    EventKind,
    HandlerRun,
    Loop,
    Node,
    Record,
    Stage,
    Timeline,
    Use,
    Work,
)
from proflint.flow.timeline.tracked import LightningProfiler, Profiler, Results
from proflint.model.count import Count
from proflint.model.schedule import Schedule
from proflint.runtime.watch.folding import stretches
from proflint.runtime.watch.launch import Ending
from proflint.runtime.watch.log import Entry, ProcessLog
from proflint.runtime.watch.sites import Place, Sites, enclosing_loop
from proflint.runtime.watch.skipped_stops import SkippedStop
from proflint.runtime.watch.values import arguments_of, value_of
from proflint.source.document import display_path
from proflint.syntax import ir

_TENSORBOARD_NAMES = (".pt.trace.json", ".pt.trace.json.gz")
_LIGHTNINGS_DEFAULT = Schedule(wait=1, warmup=1, active=3, repeat=1)
"""Lightning bends this one to fit a short stage, so it is judged only if there is no batch at all."""


@dataclass(frozen=True)
class Circumstances:
    """What a process's own log does not show."""

    overwritten: Set[str]
    """The paths at which it replaced a trace of its own that nothing had read."""
    shared_paths: Set[str]
    """Those at which one rank replaced another's."""
    delivered_elsewhere: Set[int]
    """The profilers whose results another rank reads or saves."""
    skipped_stops: Sequence[SkippedStop]


def build_timeline(
    log: ProcessLog, sites: Sites, ending: Ending | None, circumstances: Circumstances
) -> tuple[Timeline, dict[int, Profiler]]:
    """The timeline, and its profilers by their numbers in the log."""
    log = replace(log, entries=list(_with_stops(log.entries, circumstances.skipped_stops)))
    builder = _Builder(log, sites, circumstances)
    timeline = builder.build(has_failed(log, ending), ending is None or ending.was_signalled)
    return timeline, builder.profilers_by_number()


def _with_stops(entries: list[Entry], skipped: Sequence[SkippedStop]) -> Iterator[Entry]:
    """As if no stop had been skipped. That is a finding of its own, and what follows from it is none."""
    abandoned = {id(skip.next_start): skip.start for skip in skipped}
    held_back: list[Entry] = []
    for entry in entries:
        if entry.kind == "create":  # The stop belongs before the next profiler is built.
            held_back.append(entry)
            continue
        if (start := abandoned.get(id(entry))) is not None:
            fields = {"profiler": start.profiler, "method": "stop", "worked": True, "cut_short": False}
            yield from (Entry(kind, start.profiler, start.stack, fields) for kind in ("stop", "inspect"))
        yield from (*held_back, entry)
        held_back.clear()
    yield from held_back


def has_failed(log: ProcessLog, ending: Ending | None) -> bool:
    """Whether something kept the process from reaching the end of its program, or it has yet to get there."""
    if ending is None or log.raised or ending.was_signalled:
        return True
    if not log.reached_exit:
        return ending.status != 0  # A forked worker leaves by `os._exit` even when all is well.
    # Python does not say with what code it is exiting, so that is known for the command's own process only.
    # A segfault after that point is no failure of the program: it is what a profiler that was left on does.
    return log.pid == ending.pid and ending.status not in (0, -signal.SIGSEGV)


class _Builder:
    def __init__(self, log: ProcessLog, sites: Sites, circumstances: Circumstances) -> None:
        self._log = log
        self._circumstances = circumstances
        self._sites = sites
        self._entries = [entry for entry in log.entries if entry.kind != "handler" and not _is_handlers_use(entry)]
        self._lineage = _lineages(log.entries)
        self._shares_paths = any(entry.fields.get("path") in circumstances.shared_paths for entry in log.entries)
        self._paths = self._contested_paths()
        self._written = {file.path for files in log.files.values() for file in files if file.stamp}
        self._rebuilt: set[int] = set()
        """The lineages that a repeating stretch builds. As in the analysis, each of them is one `Profiler`."""
        self._profilers: dict[int, Profiler] = {}
        self._records: dict[Hashable, Record] = {}
        self._just_started: set[Profiler] = set()

    def build(self, failed: bool, was_signalled: bool) -> Timeline:
        folded = [
            (self._entries[start : start + period], repeats)
            for start, period, repeats in stretches([self._signature(entry) for entry in self._entries])
        ]
        for entries, repeats in folded:
            if repeats > 1:
                self._rebuilt.update(
                    self._lineage[entry.fields["profiler"]] for entry in entries if entry.kind == "create"
                )

        body: list[Node] = []
        for entries, repeats in folded:
            nodes = [node for entry in entries for node in self._nodes(entry)]
            body += [_loop(repeats, self._place(entries[0]).site, nodes)] if repeats > 1 and nodes else nodes
        left_running = self._left_running()
        if left_running:
            body.append(Work(work=WorkKind.CALL))  # What it did after its last step is not known.
        body += [Event("inspect", profiler, profiler.arguments) for profiler in self._may_be_read_unseen(failed)]

        # A failure after every profiler has stopped takes nothing from what they showed.
        cut_short = any(entry.fields.get("cut_short") for entry in self._log.entries)
        interrupted = was_signalled or cut_short or (failed and left_running)
        records = [*self._handler_runs(), *([] if interrupted else self._stages()), *self._records.values()]
        return Timeline(body, records, is_distributed=self._shares_paths, observed=True, interrupted=interrupted)

    def profilers_by_number(self) -> dict[int, Profiler]:
        created = (entry for entry in self._entries if entry.kind == "create")
        return {each.fields["profiler"]: self._profilers[self._key(each)] for each in created}

    def _left_running(self) -> bool:
        last = {entry.profiler: entry.kind for entry in self._entries if entry.kind in ("start", "step", "stop")}
        return any(kind != "stop" for kind in last.values())

    def _contested_paths(self) -> dict[str, Value]:
        # In a distributed timeline, a constant path is one that every rank writes.
        paths: dict[str, Value] = {
            path: Unknown() if self._shares_paths else Const(display_path(path))
            for path in self._circumstances.overwritten
        }
        return paths | {path: Const(display_path(path)) for path in self._circumstances.shared_paths}

    def _may_be_read_unseen(self, failed: bool) -> list[Profiler]:
        """A read may still have been to come, or be another rank's, or go round the profiler's methods."""
        if failed or any(map(_names_raw_results, self._sites.parts())):
            return list(self._profilers.values())
        by_number = self.profilers_by_number()
        return list(dict.fromkeys(by_number[number] for number in self._circumstances.delivered_elsewhere))

    def _signature(self, entry: Entry) -> Hashable:
        """Equal for entries that one statement of a loop may have left."""
        lineage = None if entry.profiler is None else self._lineage[entry.profiler]
        details = self._paths.get(entry.fields.get("path", "")), entry.fields.get("worked"), self._lacks_folder(entry)
        if entry.kind == "renumber":
            return entry.kind, lineage, entry.stack, repr(entry.fields["before"]), repr(entry.fields["after"])
        return entry.kind, lineage, entry.stack, entry.times, details

    def _place(self, entry: Entry) -> Place:
        return self._sites.place(entry.stack, entry.fields.get("method", ""))

    def _key(self, entry: Entry) -> int:
        number: int = entry.fields["profiler"]
        return self._lineage[number] if self._lineage[number] in self._rebuilt else number

    def _nodes(self, entry: Entry) -> list[Node]:
        place = self._place(entry)
        if entry.kind == "update":
            return [_loop(entry.times, place.site, [Work(work=TRAINING)])]
        if entry.kind == "create":
            return [self._create(entry, place)]
        if entry.kind == "PyTorchProfiler":
            self._records[entry.stack] = Use("PyTorchProfiler", arguments_of(entry, place))
            return []
        profiler = self._profilers[self._key(entry)]
        if entry.kind == "renumber":
            return self._renumber(entry, profiler, place)
        if entry.kind == "toggle":
            profiler.is_toggled = True
        if entry.kind in ("toggle", "table"):
            self._note_use(entry, profiler)
            return []
        event = self._event(entry, profiler)
        if entry.kind == "start":
            self._start(entry, profiler, place)
        elif entry.kind == "step":
            self._just_started.discard(profiler)
            return [_loop(entry.times, place.site, [Work(work=WorkKind.CALL), event])]
        # A schedule that was never stepped is judged as if there was work, however little could be measured.
        is_unstepped = profiler in self._just_started and not profiler.is_unscheduled
        if entry.kind == "stop" and (entry.fields["worked"] or is_unstepped):
            return [Work(work=WorkKind.CALL), event]
        return [event]

    def _renumber(self, entry: Entry, profiler: Profiler, place: Place) -> list[Node]:
        """To skip ahead while the schedule waits is the same as to step that often. Any other jump is not counted."""
        before, after, schedule = entry.fields["before"], entry.fields["after"], profiler.exact_schedule
        event = self._event(entry, profiler)
        if schedule and type(before) is type(after) is int and before < after <= schedule.first_warmup:
            return [_loop(after - before, place.site, [structs.replace(event, kind="step")])]
        return [event]

    def _create(self, entry: Entry, place: Place) -> Event:
        arguments = arguments_of(entry, place)
        schedule, handler = (arguments.get(name) or NONE for name in ("schedule", "on_trace_ready"))
        built = Profiler(entry.fields["api"], arguments, schedule, handler)
        built.is_in_test = is_test_file(place.site.document.path)
        if built.api == "lightning" and built.plan is not None:  # Lightning runs one cycle, whatever `repeat` says.
            built.schedule = structs.replace(built.plan, least=replace(built.plan.least, repeat=1))
        profiler = self._profilers.setdefault(self._key(entry), built)
        if place.call is not None and _is_dropped_by_and(place.call, place.site.statement):
            self._records[profiler, "dropped"] = Dropped("and", profiler, place.site)
        return Event("create", profiler, arguments)

    def _start(self, entry: Entry, profiler: Profiler, place: Place) -> None:
        self._just_started.add(profiler)
        if profiler.api == "profile":
            profiler.schedule = value_of(entry.fields["schedule"], profiler.arguments.site_of("schedule"))
            profiler.handler = value_of(entry.fields["on_trace_ready"], profiler.site)
        statement, call = place.site.statement, place.call
        is_kept = isinstance(statement, ir.Assign) and statement.value is call and place.is_direct
        is_chained = place.site.statement is profiler.site.statement and place.site.start == profiler.site.start
        if is_kept and is_chained and entry.fields["method"] == "start":
            self._records[profiler, "dropped"] = Dropped("start", profiler, place.site)

    def _event(self, entry: Entry, profiler: Profiler) -> Event:
        arguments, method = arguments_of(entry, self._place(entry)), entry.fields["method"]
        path = entry.fields.get("path", "")
        # A handler that drives its own profiler is beyond what the checks describe.
        takes_control = entry.fields.get("in_handler") and entry.kind in ("start", "step", "stop")
        if entry.fields.get("in_handler") and path.endswith(_TENSORBOARD_NAMES):
            arguments, method = (
                structs.replace(arguments, site=profiler.arguments.site_of("on_trace_ready")),
                "tensorboard_trace_handler",
            )
        if entry.kind == "read":
            self._note_use(entry, profiler)
        kind = "escape" if takes_control else cast(EventKind, entry.kind)
        return Event(
            kind, profiler, arguments, method, path=self._paths.get(path), lacks_folder=self._lacks_folder(entry)
        )

    def _lacks_folder(self, entry: Entry) -> bool:
        """Unless the program went on to make it, and wrote the file after all."""
        return "lacks_folder" in entry.fields and entry.fields["lacks_folder"] not in self._written

    def _note_use(self, entry: Entry, profiler: Profiler) -> None:
        method = entry.fields.get("method", "table")
        subject = Results(profiler, entry.fields["rows"]) if entry.kind == "table" else profiler
        use = Use("table" if method == "table" else "method", arguments_of(entry, self._place(entry)), subject, method)
        self._records[profiler, method, entry.stack] = use

    def _handler_runs(self) -> Iterator[HandlerRun]:
        """Each profiler's last handler call, which is the one that decides what is left to export."""
        last_calls: dict[Profiler, list[Entry]] = {}
        for entry in self._log.entries:
            if entry.kind == "handler":
                last_calls[self._profilers[self._key(entry)]] = []
            elif _is_handlers_use(entry):
                last_calls[self._profilers[self._key(entry)]].append(entry)
        homeless = [entry for entry in self._log.entries if _is_handlers_use(entry) and self._lacks_folder(entry)]
        for entry in homeless:  # The folder may have appeared only in time for a later call.
            if not any(map(self._lacks_folder, last_calls[profiler := self._profilers[self._key(entry)]])):
                last_calls[profiler].append(replace(entry, kind="inspect"))
        for profiler, entries in last_calls.items():
            profiler.handler = Unknown()
            for entry in entries:
                if entry.kind == "table":
                    self._note_use(entry, profiler)
            events = [self._event(entry, profiler) for entry in entries if entry.kind != "table"]
            yield HandlerRun(profiler, events, LoopId())

    def _stages(self) -> Iterator[Stage]:
        batches: Counter[int | None] = Counter()
        for entry in self._entries:
            batches[entry.profiler] += entry.times if entry.kind == "step" else 0
        crashed = {entry.profiler for entry in self._entries if entry.fields.get("raised")}
        for entry in self._entries:
            # Lightning also opens its profiler outside any stage, as when it saves a checkpoint.
            if entry.fields.get("api") != "lightning" or not (batches[entry.profiler] or entry.profiler in crashed):
                continue
            place, profiler = self._place(entry), self._profilers[self._key(entry)]
            if profiler.exact_schedule != _LIGHTNINGS_DEFAULT or not batches[entry.profiler]:
                keywords = {"schedule": profiler.schedule, "record_module_names": Const(False)}
                yield Stage(
                    name=place.call.name if place.call else "the stage",
                    profiler=LightningProfiler(Arguments(place.site, keywords=keywords), frozenset()),
                    site=place.site,
                    model=Unknown(),
                    batches=Count.exactly(batches[entry.profiler]),
                    defaults=frozenset(),
                    constraints=(),
                    model_is_new_each_time=False,
                    scripted=None,
                )


def _names_raw_results(part: ir.Part) -> bool:
    if isinstance(part, ir.Call) and part.name == "getattr":
        names = (argument.value for argument in part.arguments[1:2])
        return any(isinstance(name, ir.Constant) and name.value == "kineto_results" for name in names)
    return isinstance(part, ir.Attribute) and part.name == "kineto_results"


def _is_handlers_use(entry: Entry) -> bool:
    return bool(entry.fields.get("in_handler")) and entry.kind in ("read", "export", "table", "annotate")


def _lineages(entries: list[Entry]) -> dict[int, int]:
    """For each profiler, the first of those that the same call built, each after the one before was done with."""
    last_use = {entry.profiler: position for position, entry in enumerate(entries)}
    latest: dict[Hashable, int] = {}
    lineage: dict[int, int] = {}
    for position, entry in enumerate(entries):
        if entry.kind == "create":
            number, call = entry.fields["profiler"], (entry.stack, json.dumps(entry.fields["keywords"]))
            before = latest.get(call)
            lineage[number] = lineage[before] if before is not None and last_use[before] < position else number
            latest[call] = number
    return lineage


def _loop(repeats: int, site: Site, body: list[Node]) -> Loop:
    return Loop(Count.exactly(repeats), "plain", enclosing_loop(site) or site, body, sure_count=repeats)


def _is_dropped_by_and(call: ir.Call, statement: ir.Stmt | None) -> bool:
    managers = [item.manager for item in statement.items] if isinstance(statement, ir.With) else []
    return any(
        isinstance(manager, ir.Logical) and manager.operator == "and" and manager.left is call for manager in managers
    )
