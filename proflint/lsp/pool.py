"""Shares worker processes, so that a slow task holds up no other, and one that nobody waits for is stopped.

Tasks take turns on one worker, whose caches stay warm. A task that outlasts its turn keeps that worker, and the next
takes another. So processes are as many as slow tasks, however many files are opened at once.
"""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from proflint.lsp.worker import Worker

T = TypeVar("T")

_TURN = 0.5
"""Seconds."""
_GRACE = 1.5
"""Seconds left to a task that is no longer wanted. To let it finish is often cheaper than to start a new worker."""
_MOST_IDLE = 2


class Pool:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._idle = [Worker()]
        self._busy: dict[asyncio.Task[Any], Worker] = {}
        self._last_turn: asyncio.Task[Any] | None = None

    async def run(self, task: Callable[[], T]) -> T:
        """Raises `WorkerError`."""
        async with self._turn:
            if self._last_turn:
                await asyncio.shield(self._last_turn)
            worker = self._take()
            job = asyncio.create_task(worker.run(task))
            self._busy[job] = worker
            job.add_done_callback(self._take_back)
            self._last_turn = asyncio.create_task(_turn_of(job, worker))
        try:
            return await asyncio.shield(job)
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(_GRACE, self._stop_once_ready, job, worker)
            raise

    def close(self) -> None:
        for job in self._busy:
            job.cancel()
        while self._idle:
            self._idle.pop().kill()

    def _take(self) -> Worker:
        while self._idle:
            if (worker := self._idle.pop()).is_alive:
                return worker
            worker.kill()
        return Worker()

    def _stop_once_ready(self, job: asyncio.Task[Any], worker: Worker) -> None:
        """On a slow machine, steady typing would otherwise end each worker before it has started."""
        if worker.ready.done():
            job.cancel()
        else:
            asyncio.get_running_loop().call_later(_GRACE, self._stop_once_ready, job, worker)

    def _take_back(self, job: asyncio.Task[Any]) -> None:
        worker = self._busy.pop(job)
        if job.cancelled() or job.exception() or len(self._idle) >= _MOST_IDLE:
            worker.kill()
        else:
            self._idle.append(worker)


async def _turn_of(job: asyncio.Task[Any], worker: Worker) -> None:
    await asyncio.wait([worker.ready])
    await asyncio.wait([job], timeout=_TURN)
