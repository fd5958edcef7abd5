"""Queues, events and locks, by which threads and processes wait for each other. Using one is no work."""

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.hints import words
from proflint.flow.domain.values import (
    Arguments,
    External,
    Value,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter import calls, control
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.python.threads.handoffs import wait
from proflint.flow.library.registry import Known, models, within
from proflint.flow.timeline.events import Fetch, Work

PUTTING = words("put put_nowait")
SIGNAL_METHODS = Known(
    PUTTING | words("get acquire join wait wait_for"),
    words(
        "abort cancel_join_thread clear close empty full get_nowait get_value is_set isSet join_thread locked notify "
        "notify_all notifyAll qsize release reset set task_done"
    ),
)
_LOCKS = "Event Lock RLock Condition Semaphore BoundedSemaphore Barrier"
SIGNALS = [
    *within("threading", _LOCKS),
    *within("queue", "Queue SimpleQueue LifoQueue PriorityQueue"),
    *within("multiprocessing", f"{_LOCKS} Queue SimpleQueue JoinableQueue"),
    *within("torch.multiprocessing", f"{_LOCKS} Queue SimpleQueue JoinableQueue"),
]


class _Signal(Modelled):
    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name in PUTTING:
            return put(m, arguments)
        if name not in SIGNAL_METHODS and name not in ("__enter__", "__exit__"):
            return None
        escape(m, *arguments.values())
        m.change_unseen_state()
        if name in SIGNAL_METHODS.modelled:
            wait(m)
        return m.fresh(origin=Origin.UNSEEN)


@models(*SIGNALS)
def _signal(m: Machine, arguments: Arguments) -> Value:
    escape(m, *arguments.values())
    return _Signal()


def put(m: Machine, arguments: Arguments) -> Value:
    escape(m, *arguments.values())
    m.change_unseen_state()
    m.work(WorkKind.LIGHT | WorkKind.FEEDING)
    return m.fresh(origin=Origin.UNSEEN)


@models("builtins.next")
def _next(m: Machine, arguments: Arguments) -> Value:
    """It is unseen code, but set apart: a thread that fetches batches for others does not thereby run the model."""
    nodes, element = control.capture(m, lambda: calls.unseen(m, External(arguments.callee), arguments, "next"))
    m.emit(*(Fetch(work=node.work) if type(node) is Work else node for node in nodes))
    return element or m.fresh()
