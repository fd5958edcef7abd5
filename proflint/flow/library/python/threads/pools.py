"""Pools of threads and of processes, their futures, and the pool of `asyncio`."""

from functools import reduce

from msgspec.structs import replace

from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Value,
    integer,
    is_none,
    is_scalar,
)
from proflint.flow.interpreter import containers, loops
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.python.threads.handoffs import (
    calls_around,
    hand_off,
    may_hand_off,
    packed,
    wait,
)
from proflint.flow.library.registry import Known, models, within
from proflint.flow.timeline.events import Thread
from proflint.model.count import Count
from proflint.syntax import ir

_MAPPING = words("map imap imap_unordered map_async starmap starmap_async")
POOL_METHODS = Known(_MAPPING | words("submit apply apply_async"), words("shutdown close join terminate"))
FUTURE_METHODS = Known(words("result exception done get wait ready"), words("cancel cancelled running successful"))
_THREAD_POOLS = [
    *within("concurrent.futures", "ThreadPoolExecutor thread.ThreadPoolExecutor"),
    *within("multiprocessing", "pool.ThreadPool dummy.Pool"),
]
_PROCESS_POOLS = [
    *within("concurrent.futures", "ProcessPoolExecutor process.ProcessPoolExecutor"),
    *within("multiprocessing", "Pool pool.Pool"),
    "torch.multiprocessing.Pool",
]


def _is_waited_for(call: Site, method: str) -> bool:
    """As in `pool.submit(work).result()`. With a timeout, the call may still be running afterwards."""
    return any(
        isinstance(each.callee, ir.Attribute)
        and (each.callee.owner.start, each.callee.owner.end) == (call.start, call.end)
        and each.name == method
        and not each.arguments
        for each in calls_around(call)
    )


class _Future(Modelled):
    stands_for_many = True

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name not in FUTURE_METHODS:
            return None
        return wait(m) if name in FUTURE_METHODS.modelled else m.fresh()


class _Pool(Modelled):
    thread: Thread

    def expose(self) -> None:
        self.thread.is_exposed = True

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "__enter__":
            return self
        if name == "__exit__" or name in POOL_METHODS.harmless:
            return wait(m)
        is_plain = name in POOL_METHODS and arguments.positional and not arguments.more_positional
        result = self._hand_over(m, name, *arguments.split_receiver()) if is_plain else None
        if result is None:
            may_hand_off(m, arguments.site, name)
        return result

    def _hand_over(self, m: Machine, name: str, target: Value, given: Arguments) -> Value | None:
        if name == "submit":
            hand_off(m, self.thread, target, given, is_awaited=_is_waited_for(given.site, "result"))
            return _Future()
        if given.more_keywords or not given.keywords.keys() <= {"args", "kwds", "chunksize", "timeout"}:
            return None  # A callback runs on yet another thread.
        if name in _MAPPING:
            return self._map(m, name, target, given) if given.positional else None
        if len(given.positional) > 2:
            return None
        call = packed(m, given.site, given.get("args", 0), given.get("kwds", 1))
        hand_off(m, self.thread, target, call, is_awaited=name == "apply" or _is_waited_for(given.site, "get"))
        return wait(m) if name == "apply" else _Future()

    def _map(self, m: Machine, name: str, target: Value, given: Arguments) -> Value:
        # In `multiprocessing`, what follows the one iterable is the size of a chunk.
        iterables = [value for value in given.positional if integer(value) is None] or given.positional
        first, *others = (containers.iterate(m, iterable, given.site) for iterable in iterables)
        series = replace(first, count=reduce(Count.minimum, (other.count for other in others), first.count))
        is_in_turn = series.count.is_below(2) or not self.thread.runs_several
        is_awaited = is_in_turn and any(each.name in ("list", "tuple") for each in calls_around(given.site))

        def call(element: Value) -> None:
            if name.startswith("star"):
                arguments = packed(m, given.site, element, None)
            else:
                arguments = Arguments(given.site, [element, *(m.fresh() for _ in others)])
            hand_off(m, self.thread, target, arguments, is_awaited=is_awaited)

        loops.over(m, series, given.site, call)
        if name.endswith("_async"):
            return _Future()
        wait(m)
        return containers.list_of(m, series)


@models(*_THREAD_POOLS, *_PROCESS_POOLS)
def _pool(m: Machine, arguments: Arguments) -> Value:
    """No keyword changes where its calls run. An initializer is not followed, and so is unseen code on its threads."""
    escape(m, *arguments.values())
    if arguments.callee in _PROCESS_POOLS:
        return _Pool(Thread.process(arguments.site))
    workers = arguments.get("max_workers", 0) or arguments.get_or("processes", None, NONE)
    thread = Thread(arguments.site, "a pool's thread", is_none(workers) or (integer(workers) or 0) > 1)
    thread.is_exposed = not all(map(is_scalar, arguments.values()))
    return _Pool(thread)


@models(*within("concurrent.futures", "as_completed wait"))
def _completed(m: Machine, arguments: Arguments) -> Value | None:
    unknown = wait(m)
    return arguments.get("fs", 0) if arguments.callee.endswith("as_completed") else unknown


@models("asyncio.gather")
def _gather(m: Machine, arguments: Arguments) -> None:
    wait(m)


def _is_gathered(call: Site) -> bool:
    """Whether it runs beside other calls, which are awaited together."""
    return any(each.name == "gather" for each in calls_around(call))


def _is_awaited(call: Site) -> bool:
    """Whether its statement is `await` on it, or `asyncio.run` of it."""
    match getattr(call.statement, "value", None):
        case ir.Unary(operator="await", operand=awaited):
            return (awaited.start, awaited.end) == (call.start, call.end)
    return [ir.dotted(each.callee) for each in calls_around(call)] == ["asyncio.run"]


@models("asyncio.to_thread")
def _to_thread(m: Machine, arguments: Arguments) -> Value | None:
    return run_in_executor(m, arguments.after(NONE))


def run_in_executor(m: Machine, arguments: Arguments) -> Value | None:
    if len(arguments.positional) < 2:
        return None
    pool, call = arguments.split_receiver()
    if is_none(pool):
        thread = m.seen.default_pool = m.seen.default_pool or Thread(arguments.site, "a thread of asyncio's pool")
    elif isinstance(pool, _Pool):
        thread = pool.thread
    else:
        may_hand_off(m, arguments.site, "run_in_executor")
        return None
    hand_off(m, thread, *call.split_receiver(), is_awaited=_is_awaited(arguments.site))
    return m.fresh() if _is_gathered(arguments.site) else wait(m)
