"""Threads, pools and the request handlers of web servers: calls that happen elsewhere."""

from collections.abc import Iterator
from functools import partial, reduce

from msgspec.structs import replace

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Const,
    Function,
    Instance,
    Series,
    Value,
    inherits,
    integer,
    is_none,
    taint,
)
from proflint.flow.domain.work import WAITING, WorkKind
from proflint.flow.interpreter import calls, containers, control, loops, objects, slicing
from proflint.flow.interpreter.arithmetic import truth
from proflint.flow.interpreter.escapes import escape, forget
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.registry import models, within
from proflint.flow.timeline.events import Handoff, OnThread, Thread, Wait, events_of_older_profilers
from proflint.model.count import ANY, Count
from proflint.syntax import ir

SERVERS = ("fastapi", "flask")
_ROUTES = ("route", "api_route", "get", "post", "put", "patch", "delete")


def hand_off(m: Machine, thread: Thread, target: Value, given: Arguments, *, is_awaited: bool = False) -> None:
    """Runs a call as another thread would.

    What the two threads share escapes, since their order is unknown, unless this one only waits for the call to end.
    """
    shared, first = [] if is_awaited else [target, *given.values()], len(m.seen.records)

    def run() -> None:
        if not is_awaited:
            _forget_flags(m, target)
        calls.call(m, target, replace(given, is_statement=False, written={}))

    with m.using(thread=thread):
        escape(m, *shared)
        outcome = control.explore(m, run)
        m.store.apply(outcome.changes)
        call = OnThread(thread, outcome.nodes)
        if not is_awaited:
            # It may wait for them to finish first.
            events = events_of_older_profilers(call.body)
            escape(m, *(each.profiler for each in events if each.kind in ("read", "export", "annotate")))
        m.emit(call) if call.profilers else m.work(call.work)
        escape(m, *shared)
    waits = any(isinstance(each, Wait) for each in m.seen.records[first:])
    m.record(Handoff(call, given.site, tuple(m.loops), m.facts, waits))


def _forget_flags(m: Machine, target: Value) -> None:
    """The other threads go on, and may change them."""
    if isinstance(target, Function):
        for name, value in target.free_variables().items():
            if isinstance(value, Const) and isinstance(value.value, bool):
                forget(m, target.scope.owner_of(name), [name])


def _calls_around(call: Site) -> list[ir.Call]:
    """Those in the same statement of which it is a part."""
    statement = call.statement
    nodes = ir.within(statement) if isinstance(statement, (ir.Evaluate, ir.Assign, ir.Leave)) else ()
    return [each for each in nodes if isinstance(each, ir.Call) and each.start <= call.start and call.end < each.end]


def _is_waited_for(call: Site, method: str) -> bool:
    """As in `pool.submit(work).result()`. With a timeout, the call may still be running afterwards."""
    return any(
        isinstance(each.callee, ir.Attribute)
        and (each.callee.owner.start, each.callee.owner.end) == (call.start, call.end)
        and each.name == method
        and not each.arguments
        for each in _calls_around(call)
    )


def _is_joined_next(start: Site) -> bool:
    statement = start.statement
    if not isinstance(statement, ir.Evaluate) or not isinstance(statement.value, ir.Call):
        return False
    thread = ir.dotted(statement.value.callee).removesuffix(".start")
    match next((each for each in statement.siblings if each.start > statement.start), None):
        case ir.Evaluate(value=ir.Call() as following):
            return not following.arguments and ir.dotted(following.callee) == f"{thread}.join"
    return False


def _wait(m: Machine) -> Value:
    m.record(Wait(tuple(m.loops)))
    m.work(WorkKind.ELSEWHERE)
    return m.fresh()


def call_unknown_method(m: Machine, receiver: Value, name: str, arguments: Arguments) -> Value | None:
    """Of something that may be an event loop, a pool, a lock or a queue."""
    if name in WAITING or (name == "get" and not arguments.positional):
        m.record(Wait(tuple(m.loops)))
    elif name in ("submit", "map") and m.seen.open_profilers > 0:
        m.need(receiver)
    return _run_in_executor(m, arguments) if name == "run_in_executor" else None


def call_inherited(m: Machine, instance: Instance, name: str, arguments: Arguments) -> Value | None:
    """A method that a subclass of `Thread` gets from it."""
    if not inherits(instance.cls, "threading.Thread") or not objects.defines(instance, "run"):
        return None
    run = objects.get_attribute(m, instance, "run", arguments.site)
    return _Task(Thread(arguments.site), run, Arguments(arguments.site)).call_method(m, name, arguments)


class _Task(Modelled):
    """A `Thread` or a `Timer`."""

    thread: Thread
    target: Value
    given: Arguments
    stands_for_many = True

    def parts(self) -> Iterator[Value]:
        return iter((self.target, *self.given.values()))

    def assign(self, m: Machine, name: str, value: Value) -> bool:
        return name in ("daemon", "name")

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "start":
            # In a list of threads, each has arguments of its own.
            own = [m.fresh(each) if each.is_scalar and taint(each) else each for each in self.given.positional]
            given = replace(self.given, site=arguments.site, positional=own)
            hand_off(m, self.thread, self.target, given, is_awaited=_is_joined_next(arguments.site))
            return NONE
        return _wait(m) if name in ("join", "is_alive", "cancel") else None


@models("threading.Thread", "threading.Timer")
def _thread(m: Machine, arguments: Arguments) -> Value | None:
    is_timer = arguments.callee.endswith("Timer")
    target = arguments.get("function" if is_timer else "target", 1)
    positional, keywords = arguments.get("args", 3 - is_timer), arguments.get("kwargs", 4 - is_timer)
    items = () if positional is None or is_none(positional) else containers.items_of(m, positional)
    if target is None or items is None:
        return None
    entries, has_others = ({}, False) if keywords is None or is_none(keywords) else containers.entries_of(m, keywords)
    thread = Thread(arguments.site, "a timer's thread" if is_timer else "another thread")
    return _Task(thread, target, Arguments(arguments.site, list(items), entries, more_keywords=has_others))


class _Future(Modelled):
    stands_for_many = True

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        return _wait(m) if name in ("result", "exception", "done", "get", "wait") else None


class _Pool(Modelled):
    thread: Thread

    def expose(self) -> None:
        self.thread.is_exposed = True

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "__enter__":
            return self
        if name in ("__exit__", "shutdown", "close", "join"):
            return _wait(m)
        if not arguments.positional or arguments.more_positional:
            return None
        target, given = arguments.split_receiver()
        if name == "submit":
            hand_off(m, self.thread, target, given, is_awaited=_is_waited_for(given.site, "result"))
            return _Future()
        if name in ("apply", "apply_async") and given.keywords.keys() <= {"args"} and len(given.values()) < 2:
            items = containers.items_of(m, given.get("args", 0)) if given.values() else ()
            if items is not None:
                is_awaited = name == "apply" or _is_waited_for(given.site, "get")
                hand_off(m, self.thread, target, Arguments(given.site, list(items)), is_awaited=is_awaited)
                return _wait(m) if name == "apply" else _Future()
        return self._map(m, target, given) if name in ("map", "imap", "imap_unordered") and given.positional else None

    def _map(self, m: Machine, target: Value, given: Arguments) -> Value:
        first, *others = (containers.iterate(m, each, given.site) for each in given.positional)
        series = replace(first, count=reduce(Count.minimum, (each.count for each in others), first.count))
        is_in_turn = series.count.is_below(2) or not self.thread.runs_several
        is_awaited = is_in_turn and any(each.name in ("list", "tuple") for each in _calls_around(given.site))

        def call(element: Value) -> None:
            arguments = Arguments(given.site, [element, *(m.fresh() for _ in others)])
            hand_off(m, self.thread, target, arguments, is_awaited=is_awaited)

        loops.over(m, series, given.site, call)
        _wait(m)
        return containers.list_of(m, series)


@models("concurrent.futures.ThreadPoolExecutor", "multiprocessing.pool.ThreadPool", "multiprocessing.dummy.Pool")
def _pool(m: Machine, arguments: Arguments) -> Value | None:
    if "initializer" in arguments.keywords:
        return None
    workers = arguments.get("max_workers", 0) or arguments.get("processes") or NONE
    return _Pool(Thread(arguments.site, "a pool's thread", is_none(workers) or (integer(workers) or 0) > 1))


@models(*within("concurrent.futures", "as_completed wait"))
def _completed(m: Machine, arguments: Arguments) -> Value | None:
    unknown = _wait(m)
    return arguments.get("fs", 0) if arguments.callee.endswith("as_completed") else unknown


class _Signal(Modelled):
    """A queue or an event, by which threads wait for each other. Using one is no work."""

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        escape(m, *arguments.values())
        if name in ("get", "join", "wait"):
            _wait(m)
        return m.fresh(origin=Origin.UNSEEN)


@models("threading.Event", *within("queue", "Queue SimpleQueue LifoQueue PriorityQueue"))
def _signal(m: Machine, arguments: Arguments) -> Value:
    return _Signal()


@models("asyncio.gather")
def _gather(m: Machine, arguments: Arguments) -> None:
    _wait(m)


def _is_gathered(call: Site) -> bool:
    """Whether it runs beside other calls, which are awaited together."""
    return any(each.name == "gather" for each in _calls_around(call))


def _is_awaited(call: Site) -> bool:
    """Whether its statement is `await` on it, or `asyncio.run` of it."""
    match getattr(call.statement, "value", None):
        case ir.Unary(operator="await", operand=awaited):
            return (awaited.start, awaited.end) == (call.start, call.end)
    return [ir.dotted(each.callee) for each in _calls_around(call)] == ["asyncio.run"]


@models("asyncio.to_thread")
def _to_thread(m: Machine, arguments: Arguments) -> Value | None:
    return _run_in_executor(m, arguments.after(NONE))


def _run_in_executor(m: Machine, arguments: Arguments) -> Value | None:
    if len(arguments.positional) < 2:
        return None
    pool, call = arguments.split_receiver()
    if is_none(pool):
        thread = m.seen.default_pool = m.seen.default_pool or Thread(arguments.site, "a thread of asyncio's pool")
    elif isinstance(pool, _Pool):
        thread = pool.thread
    else:
        return None
    hand_off(m, thread, *call.split_receiver(), is_awaited=_is_awaited(arguments.site))
    return m.fresh() if _is_gathered(arguments.site) else _wait(m)


class _Server(Modelled):
    """Calls each handler that is not `async` on whichever thread is free, and the others on one."""

    site: Site
    handlers: list[Function]
    threads: dict[Function | None, Thread]
    state: Instance

    def parts(self) -> Iterator[Value]:
        yield self.state

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        return self.state if name == "state" else None

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "run" and "threaded" in arguments.keywords and truth(m, arguments.keywords["threaded"]) is not True:
            escape(m, *self.handlers)
            self.handlers.clear()
        return _Route(self) if name in _ROUTES else None

    def call(self, m: Machine, arguments: Arguments) -> Value:
        """Serves requests, once the program has defined all that they need."""

        def serve(index: Value) -> None:
            for handler in self.handlers:
                # An earlier request may have put a profiler where this one gets at it.
                if slicing.is_followed(m, handler) or handler.code.mentions.assigned_outside:
                    control.maybe(m, partial(self._request, m, handler))

        loops.repeat(m, Series(ANY), "any-order", self.site, serve)
        return NONE

    def _request(self, m: Machine, handler: Function) -> None:
        start = handler.code.name_start
        site = Site(handler.scope.document, start, start + len(handler.code.name), handler.code.statement)
        is_async = handler.code.is_async
        name = "the thread of the event loop" if is_async else f"the thread that serves `{handler.code.name}`"
        fresh = Thread(site, name, runs_several=not is_async, serves_requests=True)
        hand_off(
            m,
            self.threads.setdefault(None if is_async else handler, fresh),
            handler,
            Arguments(site, more_positional=True, more_keywords=True),
        )


class _Route(Modelled):
    server: _Server

    def call(self, m: Machine, arguments: Arguments) -> Value | None:
        handler = arguments.get("", 0)
        if not isinstance(handler, Function):
            return None
        self.server.handlers.append(handler)
        m.store.write(m.at_exit, self.server, self.server)
        return handler


@models(*within("fastapi", "FastAPI APIRouter"), *within("flask", "Flask Blueprint"))
def _server(m: Machine, arguments: Arguments) -> Value:
    escape(m, *arguments.values())
    return _Server(arguments.site, [], {}, Instance(m.store.allocate(), None))
