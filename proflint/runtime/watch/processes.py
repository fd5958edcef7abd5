"""The processes of a job: their memory, and how to end them all."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

_GRACE_S = 5.0


def private_memory(pid: int) -> int | None:
    """In bytes, without mapped files such as a checkpoint."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return None
    return int(memory.rss - getattr(memory, "shared", 0))


def end_job(command: int, watched: Iterable[int], folder: Path) -> None:
    """Asks every process to end, and kills those that do not. A process group would miss torchrun's ranks."""
    job: dict[psutil.Process, None] = {}
    for pid in (command, *watched):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            # A rank may have lost its parent. Or it has ended, and its number is now a stranger's.
            if process.ppid() == os.getpid() or str(folder) in process.environ().get("PYTHONPATH", ""):
                job[process] = None
    # Parents come first, so that a launcher does not restart its ranks.
    processes = _with_descendants(job)
    for process in processes:
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + _GRACE_S
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in _with_descendants(filter(_is_alive, processes)):
        with suppress(psutil.Error):
            process.kill()


def _with_descendants(parents: Iterable[psutil.Process]) -> list[psutil.Process]:
    family: list[psutil.Process] = []
    for parent in parents:
        with suppress(psutil.Error):
            family += [parent, *parent.children(recursive=True)]
    return list(dict.fromkeys(family))


def _is_alive(process: psutil.Process) -> bool:
    """`psutil.wait_procs` would take the command's exit status away from `launch`."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
