"""libcst's parser, the lowering and the analysis all recurse once for each level of the user's code."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_STACK_BYTES = 255 * 1024 * 1024  # Windows refuses 256 MB and more.
_RECURSION_LIMIT = 100_000
_THREAD_NAME = "proflint-deep-stack"
_one_at_a_time = threading.Lock()


def with_deep_stack(task: Callable[[], T]) -> T:
    """Runs `task` on a thread with enough stack for any code within the nesting limits."""
    if threading.current_thread().name == _THREAD_NAME:
        return task()
    outcome: Future[T] = Future()

    def run() -> None:
        with _one_at_a_time:
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
            try:
                result = task()
            except BaseException as error:
                sys.setrecursionlimit(limit)
                outcome.set_exception(error)
            else:
                sys.setrecursionlimit(limit)
                outcome.set_result(result)

    size = threading.stack_size(_STACK_BYTES)
    try:
        # A daemon, so that Ctrl-C does not wait for it.
        threading.Thread(target=run, name=_THREAD_NAME, daemon=True).start()
    finally:
        threading.stack_size(size)
    return outcome.result()
