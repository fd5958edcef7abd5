"""Calls callbacks and modules through a framework's hooks, in its order and at its frequency."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeGuard

from msgspec import Struct, field

from proflint.flow.domain.conditions import NO_DEFAULTS, Origin
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    Arguments,
    Class,
    Const,
    External,
    Function,
    Instance,
    Series,
    Unknown,
    Value,
    alternatives,
    has_unseen_base,
    inherits,
    is_passive_base,
)
from proflint.flow.domain.work import TRAINING, WorkKind
from proflint.flow.footprint.summaries import Summary
from proflint.flow.interpreter import calls, control, loops, objects, slicing
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Labelled, Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.interpreter.reach import DRIVING_METHODS
from proflint.flow.library.frameworks.lengths import Lengths, doubts_in
from proflint.flow.library.registry import MODELS
from proflint.flow.timeline.events import Loop, LoopRole, StrayHook, events_in
from proflint.flow.timeline.tracked import LightningProfiler, Profiler
from proflint.model import hooks
from proflint.model.count import ANY, ONE, ZERO, Count
from proflint.model.hooks import Hooks

STOPPING = frozenset({"should_stop", "should_training_stop", "should_epoch_stop"})
"""The attributes by which a hook tells its framework to stop."""
_PROFILER_METHODS = frozenset({"start", "stop", "describe", "summary", "setup", "teardown"})


def expose_if_driven_from_outside(m: Machine, listener: Instance, known: Hooks) -> None:
    """A public method that drives a profiler, and that is no hook, is there for someone else to call."""
    assert listener.cls is not None
    classes = listener.cls.visible_lineage()
    mentioned = set().union(*(cls.code.mentions.attributes for cls in classes))
    for method in (code for cls in classes for code in cls.code.body.children):
        is_own = (
            method.name not in known.names and not method.name.startswith(("on_", "__")) and method.name != "forward"
        )
        is_for_others = is_own and (method.name not in mentioned or method.name in DRIVING_METHODS)
        if is_for_others and method.mentions.attributes & DRIVING_METHODS:
            escape(m, listener)


class LibraryCallback(Modelled):
    """One that the framework ships. All that matters of it is which one it is."""

    name: str
    site: Site


def library_callback(m: Machine, arguments: Arguments) -> Value:
    escape(m, *arguments.values())
    return LibraryCallback(arguments.callee.rpartition(".")[2], arguments.site)


def library_callbacks(callbacks: Sequence[Value], site: Site) -> Iterator[tuple[str, Site]]:
    """The names of those among `callbacks` and their bases, each with where it is built, or else `site`."""
    for callback in (option for value in callbacks for option in alternatives(value)):
        if isinstance(callback, LibraryCallback):
            yield callback.name, callback.site
        elif isinstance(callback, Instance) and callback.cls:
            yield from ((base.name.rpartition(".")[2], site) for base in callback.cls.lineage if _is_shipped(base))


def _is_shipped(base: Value) -> TypeGuard[External]:
    return isinstance(base, External) and MODELS.get(base.name) is library_callback


def is_in_sight(callback: Value) -> bool:
    """Whether all that it does is either in the source or known of the library."""
    if isinstance(callback, Instance) and callback.cls:
        return all(
            isinstance(base, Class) or is_passive_base(base) or _is_shipped(base) for base in callback.cls.lineage
        )
    return isinstance(callback, LibraryCallback)


def summary_of(m: Machine, listeners: Sequence[Instance]) -> Summary:
    """Of all their methods. A class that is defined in a function is summed up with all of that function."""
    classes = (cls.code for listener in listeners if listener.cls for cls in listener.cls.visible_lineage())
    outlined = tuple(dict.fromkeys(code.outlined for code in classes))
    owners = tuple(each for each in outlined if each.kind == "class")
    methods = (method for each in outlined for method in (each.children if each in owners else [each]))
    return m.known.footprints.summary(tuple(methods), owners)


def statement_site(m: Machine) -> Site:
    statement = m.frame.statement
    return m.site(statement.start, statement.header_end) if statement else m.site(0, 0)


class Drive(Struct):
    m: Machine
    framework: Hooks
    stage: str
    site: Site
    listeners: list[Instance]
    lengths: Lengths = field(default_factory=Lengths)
    trainer: Value | None = None
    model: Value | None = None
    own_profiler: Profiler | None = None
    skipped_hooks: frozenset[str] = frozenset()
    settings: Sequence[Value] = ()
    """What the lengths come from."""
    labelled_by: LightningProfiler | None = None
    """Set if a listener may copy the model that this has hooked."""
    _has_run_a_batch: bool = False
    _rounds: Count = ONE
    """How often the hooks that are being called come round."""

    def run(self) -> None:
        m = self.m
        if not self.labelled_by and not slicing.is_followed(m, *self.listeners):
            self.listeners = []
        if self.listeners or self.own_profiler:
            m.need(*self.settings)
        for listener in self.listeners:
            assert listener.cls is not None
            if has_unseen_base(listener.cls):
                escape(m, listener)
        if self.own_profiler:
            m.event("start", self.own_profiler, Arguments(self.site))
        self._script(self.framework.stages[self.stage])
        if self.own_profiler:
            m.event("stop", self.own_profiler, Arguments(self.site))

    def _script(self, script: hooks.Script) -> None:
        for part in script:
            if isinstance(part, hooks.Each):
                self._each(part)
            elif part == hooks.WORK:
                self.m.work(TRAINING if self.stage in ("fit", "train") else WorkKind.CALL)
            elif part != hooks.STEP:
                self._hook(part)
            elif self.own_profiler:
                self.m.event("step", self.own_profiler, Arguments(self.site))
                self._has_run_a_batch = True

    def _each(self, each: hooks.Each) -> None:
        if each.unit not in ("epoch", "batch") and not self._is_heard(each.body):
            return
        if each.unit == "sometimes":
            control.maybe(self.m, lambda: self._script(each.body))
            return
        role: LoopRole = "batch" if each.unit == "other-batch" else each.unit
        count, defaults = self._count(each.unit), self.lengths.defaults
        if (sure := self.lengths.sure) is not None and each.unit in ("epoch", "batch") and count != ONE:
            count = Count(min(count.low, sure, sure if each.unit == "batch" else 1), count.high)
        had_run_a_batch, rounds = self._has_run_a_batch, self._rounds

        def body(index: Value) -> None:
            self._has_run_a_batch, self._rounds = had_run_a_batch, rounds * count if role == each.unit else rounds
            self._script(each.body)
            if each.unit == "batch":
                self._try_stray_hooks()

        doubts = self.lengths.doubts.union(doubts_in(*self.settings))
        series = Series(count, NO_DEFAULTS if count.high is None else defaults, taint=doubts)
        if count == ZERO:
            self._pass_by(series, role, body)
        else:
            loops.repeat(self.m, series, role, self.site, body)
        self._rounds = rounds
        if self.m.output and isinstance(loop := self.m.output[-1], Loop) and loop.site is self.site:
            loop.resumed = self.lengths.resumed
            drivers = [listener for listener in self.listeners if slicing.is_followed(self.m, listener)]
            loop.is_stopped_by_a_hook = not STOPPING.isdisjoint(summary_of(self.m, drivers).assigned_attributes)

    def _pass_by(self, series: Series, role: LoopRole, body: loops.Body) -> None:
        """Keeps a loop without iterations in the timeline, so that its steps are too few and not missing."""
        m, records = self.m, len(self.m.seen.records)
        with m.using(departures=[]):
            nodes = control.explore(m, lambda: body(m.fresh())).nodes
        del m.seen.records[records:]
        if any(event.kind == "step" for event in events_in(nodes)):
            m.work(WorkKind.CALL)
            m.emit(Loop(ZERO, role, self.site, nodes, defaults=series.defaults, sure_count=0))

    def _count(self, unit: hooks.Unit) -> Count:
        if unit == "action":
            return Count(hooks.ACTIONS_PER_BATCH, None)
        if unit == "other-batch":
            return ANY
        lengths = self.lengths
        epoch = next(
            (part for part in self._stage_script if isinstance(part, hooks.Each) and part.unit == "epoch"), None
        )
        around = tuple(part for part in (epoch.body if epoch else ()) if getattr(part, "unit", "") != "batch")
        if not self._is_heard(around) or lengths.total == ZERO:
            # With nobody listening between epochs, the batches are one run and a step limit is exact.
            return ONE if unit == "epoch" else lengths.total
        if unit == "epoch":
            return lengths.epochs
        is_cut_short = lengths.total != lengths.epochs * lengths.batches and lengths.epochs != ONE
        batches = lengths.batches.minimum(lengths.total)
        return Count(0, batches.high) if is_cut_short else batches

    @property
    def _stage_script(self) -> hooks.Script:
        return self.framework.stages[self.stage]

    def _is_heard(self, script: hooks.Script) -> bool:
        return any(self._has(listener, name) for name in hooks.hooks_in(script) for listener in self.listeners)

    def _has(self, listener: Instance, name: str) -> bool:
        if inherits(listener.cls, "lightning.Profiler"):
            return name in _PROFILER_METHODS and objects.defines(listener, name)
        return (name not in _PROFILER_METHODS or name in ("setup", "teardown")) and objects.defines(listener, name)

    def _hook(self, name: str) -> None:
        for listener in self.listeners:
            if self._has(listener, name) and name not in self.skipped_hooks:
                self._call(listener, name)

    def _call(self, listener: Instance, name: str) -> None:
        m = self.m
        leading: list[Value] = [m.fresh(origin=Origin.ACTION)] if name in ("start", "stop") else self._leading(listener)
        if name in ("setup", "teardown"):
            leading.append(Const(self.stage))
        with m.using(labelled=self._labelled()):
            calls.call_method(
                m, listener, name, Arguments(self.site, leading, more_positional=True, more_keywords=True)
            )

    def _labelled(self) -> Labelled | None:
        """The labels hold nothing until a batch has run, in this round or in an earlier one."""
        if self.labelled_by is None or (not self._has_run_a_batch and self._rounds.is_below(2)):
            return None
        rounds = None if self._has_run_a_batch else self._rounds
        return Labelled(self.labelled_by, self.model or Unknown(), self.m.constraints, rounds)

    def _leading(self, listener: Instance) -> list[Value]:
        """The arguments that come first in each of a listener's hooks."""
        if not inherits(listener.cls, "lightning.Callback"):
            return []
        return [self.trainer or self.m.fresh(), self.model or self.m.fresh()]

    def _try_stray_hooks(self) -> None:
        m, framework = self.m, self.framework
        if m.is_trial:
            return
        outlines = [scope.code.outlined.outline for scope in m.modules.values() if scope]
        for listener in self.listeners:
            assert listener.cls is not None
            for name in sorted(listener.cls.method_names - framework.names):
                if any(name in user.mentions.attributes for outline in outlines for user in outline.spelling(name)):
                    continue
                method = objects.class_attribute(listener.cls, name)
                if name.startswith("on_") and isinstance(method, Function) and not listener.cells.exposed:
                    outcome = control.explore(m, partial(self._call, listener, name))
                    start = method.code.name_start
                    site = Site(method.scope.document, start, start + len(name), method.code.statement)
                    m.record(StrayHook(name, self.framework, site, events_in(outcome.nodes)))
