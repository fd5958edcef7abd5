"""Giving a call to another thread or process, and waiting for it."""

from msgspec.structs import replace

from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    Arguments,
    Const,
    Function,
    Value,
    is_none,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter import calls, containers, control
from proflint.flow.interpreter.escapes import escape, forget
from proflint.flow.interpreter.machine import Machine
from proflint.flow.timeline.events import Handoff, OnThread, Thread, Wait, Work, events_of_older_profilers
from proflint.syntax import ir


def hand_off(m: Machine, thread: Thread, target: Value, given: Arguments, *, is_awaited: bool = False) -> None:
    """Runs a call as another thread would.

    What the two threads share escapes, since their order is unknown, unless this one only waits for the call to end.
    """
    if thread.is_process:
        hand_to_a_process(m, thread, given.after(target), is_awaited=is_awaited)
        return
    shared, first = [] if is_awaited else [target, *given.values()], len(m.seen.records)

    def run() -> None:
        if not is_awaited:
            _forget_flags(m, target)
        calls.call(m, target, replace(given, is_statement=False, written={}))

    with m.using(thread=thread):
        escape(m, *shared)
        outcome = control.explore(m, run)
        own = {address: value for address, value in outcome.changes.items() if address[0] in m.thread_locals}
        m.store.apply({address: value for address, value in outcome.changes.items() if address not in own})
        escape(m, *own.values())  # A pool's next task may find them there.
        call = OnThread(thread, outcome.nodes)
        if not is_awaited:
            # It may wait for them to finish first.
            events = events_of_older_profilers(call.body)
            escape(m, *(event.profiler for event in events if event.kind in ("read", "export", "annotate")))
        m.emit(call) if call.profilers else m.work(call.work)
        escape(m, *shared)
    waits = any(isinstance(record, Wait) for record in m.seen.records[first:])
    m.record(Handoff(call, given.site, tuple(m.loops), m.constraints, waits, is_awaited, m.seen.open_profilers > 0))


def hand_to_a_process(m: Machine, process: Thread, given: Arguments, *, is_awaited: bool) -> None:
    """The call is not followed: no profiler of this process sees it, and it cannot change what this one holds."""
    escape(m, *given.values())
    m.work(WorkKind.LIGHT | WorkKind.ELSEWHERE)
    m.record(_unfollowed(m, process, given.site, is_awaited))


def may_hand_off(m: Machine, site: Site, method: str) -> None:
    """For a method or a form that is not modelled. The caller goes on to treat it as unseen code."""
    m.record(replace(_unfollowed(m, Thread(site), site, is_awaited=False), unknown_method=method))


def _unfollowed(m: Machine, thread: Thread, site: Site, is_awaited: bool) -> Handoff:
    call = OnThread(thread, [Work(work=WorkKind.CALL)])
    return Handoff(call, site, tuple(m.loops), m.constraints, False, is_awaited, m.seen.open_profilers > 0)


def _forget_flags(m: Machine, target: Value) -> None:
    """The other threads go on, and may change them."""
    if isinstance(target, Function):
        for name, value in target.free_variables().items():
            if isinstance(value, Const) and isinstance(value.value, bool):
                forget(m, target.scope.owner_of(name), [name])


def calls_around(call: Site) -> list[ir.Call]:
    """Those in the same statement of which it is a part."""
    statement = call.statement
    nodes = ir.within(statement) if isinstance(statement, (ir.Evaluate, ir.Assign, ir.Leave)) else ()
    return [node for node in nodes if isinstance(node, ir.Call) and node.start <= call.start and call.end < node.end]


def wait(m: Machine) -> Value:
    m.record(Wait(tuple(m.loops)))
    m.work(WorkKind.ELSEWHERE)
    return m.fresh()


def packed(m: Machine, site: Site, positional: Value | None, keywords: Value | None) -> Arguments:
    """The arguments of a call that is given as `args` and `kwargs`."""
    items = () if positional is None or is_none(positional) else containers.items_of(m, positional)
    if positional and items is None:
        escape(m, positional)
    entries, has_others = ({}, False) if keywords is None or is_none(keywords) else containers.entries_of(m, keywords)
    return Arguments(site, list(items or ()), entries, more_positional=items is None, more_keywords=has_others)
