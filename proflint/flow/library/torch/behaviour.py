"""What a profiler and its results do when they are used: this is where calls become events."""

from functools import partial

from proflint.flow.domain.conditions import LoopId, Origin
from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Choice,
    Const,
    External,
    Linear,
    Series,
    Unknown,
    Value,
    alternatives,
    is_none,
    is_scalar,
)
from proflint.flow.interpreter import calls, control, loops
from proflint.flow.interpreter.arithmetic import binary, from_truth
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.torch.handler_inputs import inputs_of
from proflint.flow.library.torch.results import Recorder, results_of
from proflint.flow.timeline.events import EXITED, Dropped, EventKind, HandlerRun, Jump, Loop, events_in, walk
from proflint.flow.timeline.tracked import Profiler
from proflint.model import signatures
from proflint.model.count import ANY
from proflint.model.signatures import ALWAYS
from proflint.syntax import ir

_EVENTS: dict[str, EventKind] = {
    "start": "start", "__enter__": "start", "stop": "stop", "__exit__": "stop", "step": "step",
    "key_averages": "read", "events": "read", "table": "read", "total_average": "read",
    "export_stacks": "read", "export_memory_timeline": "read", "export_chrome_trace": "export",
    "add_metadata": "annotate", "add_metadata_json": "annotate",
}  # fmt: skip


_HARMLESS_METHODS = words("preset_metadata_json toggle_collection_dynamic get_trace_id set_custom_trace_id_callback")
_SWITCHES = words("record_shapes profile_memory with_stack with_flops")


class TorchProfiler(Profiler, Modelled):
    def has_method(self, name: str) -> bool:
        return True

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        if name not in signatures.MEMBERS.get(self.api, [name]) and not name.startswith("_"):
            subclasses = self.wrapper.cls.visible_lineage() if self.wrapper and self.wrapper.cls else []
            if name not in self.added_attributes.union(*(cls.code.mentions.assigned_attributes for cls in subclasses)):
                m.use("member", Arguments(site), self, name)
            return Unknown()
        if signatures.MEMBERS.get(self.api, {}).get(name, ALWAYS) != ALWAYS:
            m.use("member", Arguments(site), self, name)
        if name in _SWITCHES and self._is_off(name) and (name != "record_shapes" or self._is_off("with_flops")):
            return from_truth(False)
        if name in _EVENTS or name in _HARMLESS_METHODS or name.endswith("_trace") or name.startswith("_"):
            return None
        self.is_position_read |= name in ("step_num", "current_action") and m.handling is None
        if name == "step_num" and self.counter and not self.counter.exposed and m.handling is None:
            return m.narrow(self.counter.values["step_num"])
        if name in ("function_events", "self_cpu_time_total"):
            m.event("read", self, Arguments(site), name)
            return results_of(self, name, Arguments(site)) or m.fresh()
        if name in ("profiler", "kineto_results", "on_trace_ready"):
            m.event("inspect", self, Arguments(site), name)
        return Choice(m.fresh_condition(), Recorder(self), NONE) if name == "profiler" else m.fresh()

    def _is_off(self, option: str) -> bool:
        value = self.option(option)
        return isinstance(value, Const) and not (value.value or value.defaults or self.added_attributes)

    def assign(self, m: Machine, name: str, value: Value) -> bool:
        escape(m, value)
        if name == "step_num":
            m.event("renumber", self, self.arguments)
            if self.counter:
                m.store.write(self.counter, name, m.fresh())
        elif name == "on_trace_ready":
            self.handler = Unknown()
        else:
            self.added_attributes.add(name)
        return name in ("step_num", "on_trace_ready") or name not in signatures.PROFILE_MEMBERS

    def printed(self, m: Machine, site: Site) -> None:
        """An autograd profiler prints as its table; the other kind prints only its address."""
        if self.api in ("autograd", "legacy"):
            m.event("read", self, Arguments(site), "print")

    def call(self, m: Machine, arguments: Arguments) -> Value | None:
        if self.api == "profile":
            m.use("member", arguments, self, "__call__")
        return None

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        self.is_toggled |= name == "toggle_collection_dynamic"
        if name not in ("__enter__", "__exit__") or len(arguments.values()) != (3 if name == "__exit__" else 0):
            m.use("table" if name == "table" else "method", arguments, self, name)
        if name in _HARMLESS_METHODS:
            return m.fresh()
        if name not in _EVENTS:
            return None
        kind = _EVENTS[name]
        if self.wrapper is not None and name in ("__enter__", "__exit__"):
            # torch's own `__enter__` and `__exit__` go through `start` and `stop`, which the subclass may override.
            calls.call_method(m, self.wrapper, kind, Arguments(arguments.site))
            return self.wrapper
        if self.is_emitter and name == "__exit__" and (entered := self._closed_in_its_place(m, arguments)):
            for each in entered:
                m.event(kind, each, arguments, name)
            return NONE
        self.is_entered_by_hand |= name == "__enter__" and not isinstance(arguments.site.statement, ir.With)
        m.event(
            kind, self, arguments, name, arguments.get_or("path", 0, Unknown()) if name.startswith("export_") else None
        )
        if kind == "step" and self.counter and not isinstance(steps := self.counter.values["step_num"], Unknown):
            m.store.write(self.counter, "step_num", binary(m, "+", m.narrow(steps), Const(1)))
        if kind == "stop" or (kind == "step" and not self.is_unscheduled):
            run_handler(m, self, arguments.site)
        if name == "start" and not arguments.is_statement and self._is_built_within(arguments.site):
            m.record(Dropped("start", self, arguments.site))
        if kind == "read":
            return results_of(self, name, arguments) or m.fresh()
        return self if name == "__enter__" else NONE

    def _closed_in_its_place(self, m: Machine, arguments: Arguments) -> list[Profiler]:
        """An emitter keeps no state, so one that was never entered ends the session of any that was."""
        if self.is_entered_by_hand or isinstance(arguments.site.statement, ir.With):
            return []
        return [
            profiler
            for profiler in m.seen.profilers.values()
            if profiler.api == self.api and profiler.is_entered_by_hand
        ]

    def _is_built_within(self, call: Site) -> bool:
        """As in `profile().start()`."""
        spans = [(each.start, each.end) for each in self.site.call_stack() if each.document is call.document]
        return any(start == call.start and end < call.end for start, end in spans)


def run_handler(m: Machine, profiler: Profiler, site: Site) -> None:
    """Runs `on_trace_ready` any number of times, and keeps its events aside: they say what each call does."""
    if is_none(profiler.handler) or m.handling is not None or m.is_trial:
        return
    if all(is_scalar(option) and not isinstance(option, External) for option in alternatives(profiler.handler)):
        return
    constraints = m.constraints

    def call(index: Value) -> None:
        each_call.extend(loop for loop, _ in (index.terms if isinstance(index, Linear) else ()))
        given = Arguments(profiler.arguments.site_of("on_trace_ready"), [profiler])
        control.for_each_alternative(
            m, profiler.handler, lambda each: None if is_none(each) else calls.call(m, each, given)
        )

    each_call: list[LoopId] = []
    m.seen.carried.setdefault(
        (m.frame.context, site.start), []
    )  # Few handlers carry anything from one call to the next.
    mark, reads_progress = m.store.mark(), inputs_of(profiler.handler) != profiler.handler_inputs
    with m.using(handling=profiler):
        calls_of_it = partial(loops.repeat, m, Series(ANY), "plain", site, call)
        if profiler.is_unscheduled:
            nodes, _ = control.capture(m, calls_of_it)
        else:
            nodes = control.at_some_point(m, calls_of_it, Origin.HANDLER)
    m.store.apply(changes := m.store.undo(mark))
    events = events_in(nodes)
    own = [event for event in events if event.profiler is profiler]
    sure_jumps = (
        node for loop in walk(nodes) if isinstance(loop, Loop) for node in loop.body if isinstance(node, Jump)
    )
    exits = any(EXITED in node.jumps for node in nodes) or any(jump.kind == "raise" for jump in sure_jumps)
    takes_control = exits or any(e.kind in ("start", "step", "stop") for e in own)
    escape(m, *dict.fromkeys(event.profiler for event in events if event.profiler is not profiler or takes_control))
    if each_call:
        signals, acts = profiler in m.seen.signalling, bool(changes) or profiler in m.seen.acting
        m.record(HandlerRun(profiler, own, each_call[-1], constraints, exits, signals, acts or signals, reads_progress))
