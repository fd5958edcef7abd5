"""A process that runs one task after another. Unlike a thread, it can be stopped, and its parses block nothing else."""

import asyncio
import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, TypeVar, cast

from proflint.bugs import describe_bug

T = TypeVar("T")

# With `-m`, a file in the user's working folder could stand in for a module, and would be run.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class WorkerError(Exception):
    """A task raised, or its process died. The message is for the user."""


class Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-c", _PROGRAM, *sys.path]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._waiter = ThreadPoolExecutor(max_workers=1)
        self.ready = asyncio.wrap_future(self._waiter.submit(self._exchange, _load_the_analysis))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def run(self, task: Callable[[], T]) -> T:
        """`task` and its result travel as pickles."""
        result, trouble = await asyncio.wrap_future(self._waiter.submit(self._exchange, task))
        if trouble:
            raise WorkerError(trouble)
        return cast(T, result)

    def kill(self) -> None:
        self._process.kill()
        self._waiter.submit(self._process.communicate)
        self._waiter.shutdown(wait=False)

    def _exchange(self, task: Callable[[], object]) -> tuple[object, str]:
        tasks, answers = self._process.stdin, self._process.stdout
        assert tasks and answers
        try:
            pickle.dump(task, tasks)
            tasks.flush()
            return cast(tuple[object, str], pickle.load(answers))
        except (OSError, EOFError, pickle.UnpicklingError):
            return None, "the process that was checking it died, perhaps for lack of memory"


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    runner = ThreadPoolExecutor(max_workers=1)
    try:
        # Reading on during a task is how this process learns that the server is gone.
        while True:
            runner.submit(_answer, pickle.load(sys.stdin.buffer), sys.stdout.buffer)
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)


def _answer(task: Callable[[], object], stream: BinaryIO) -> None:
    try:
        answer = pickle.dumps((task(), ""))
    except Exception as error:
        answer = pickle.dumps((None, describe_bug(error)))
    stream.write(answer)
    stream.flush()


def _load_the_analysis() -> None:
    import proflint.analysis
    import proflint.lsp.actions  # noqa: F401

    # A parse makes many objects and little garbage. Collect less often, and never walk the protocol's classes.
    gc.freeze()
    gc.set_threshold(50_000)
