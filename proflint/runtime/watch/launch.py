"""Runs the user's command with the probe in each of its Python processes, and otherwise as a shell would."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

from proflint.runtime.watch import startup

_ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_PASSED_ON = (*_ENDING, "SIGUSR1", "SIGUSR2", "SIGALRM")
_DELIVERY_TIME = 0.05


@dataclass(frozen=True)
class Ending:
    pid: int
    status: int
    """Negative for a signal."""
    was_signalled: bool
    """Whether someone asked the command to end. It may have stopped its profilers early, and still exited with 0."""

    @property
    def exit_code(self) -> int:
        return 128 - self.status if self.status < 0 else self.status


def install_probe(folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The environment in which Python loads the probe, and logs to `folder`."""
    here = Path(__file__).parent
    shutil.copyfile(here / "startup.py", folder / "sitecustomize.py")
    shutil.copytree(here / "probe", folder / startup.PROBE_FOLDER)  # With its bytecode, for a Python like this one.
    search_path = os.pathsep.join(filter(None, [str(folder), environment.get("PYTHONPATH")]))
    return {**environment, "PYTHONPATH": search_path}


def launch(command: Sequence[str], folder: Path, meanwhile: Callable[[int, Event], object]) -> Ending:
    """Leaves the processes' logs in `folder`. Raises `OSError` if the command cannot be started.

    `meanwhile` runs on a thread. It gets the command's process id, and an event that is set when that has ended.
    """
    environment = install_probe(folder, os.environ)
    with _Relay().installed() as relay:
        child = subprocess.Popen(command, env=environment, close_fds=False)
        relay.deliver_to(child)
        is_over = Event()
        thread = Thread(target=meanwhile, args=(child.pid, is_over))
        thread.start()
        try:
            status = child.wait()
        finally:
            is_over.set()
            thread.join()
    return Ending(child.pid, status, any(signal.Signals(number).name in _ENDING for number in relay.seen))


class _Relay:
    """Keeps proflint alive through a signal, and sees to it that the command gets that signal exactly once.

    Ctrl-C and job schedulers signal the whole process group, while `kill` signals proflint alone. A signal does not
    say which it was, so a witness process in the same group is asked whether it got one too.
    """

    def __init__(self) -> None:
        self.seen: list[int] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._witness: tuple[int, int] | None = None
        # A signal that is ignored, as under nohup, must stay so for the command.
        numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
        self._numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]

    @contextmanager
    def installed(self) -> Iterator["_Relay"]:
        witness = self._start_witness() if hasattr(os, "fork") else None
        previous = {number: signal.signal(number, self._on_signal) for number in self._numbers}
        try:
            yield self
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
            if witness is not None:
                for descriptor in self._witness or ():
                    os.close(descriptor)
                os.waitpid(witness, 0)

    def deliver_to(self, child: subprocess.Popen[bytes]) -> None:
        early, self._child = list(self.seen), child
        for number in early:
            child.send_signal(number)

    def _on_signal(self, number: int, frame: object) -> None:
        self.seen.append(number)
        if not self._went_to_group(number) and self._child is not None:
            self._child.send_signal(number)

    def _went_to_group(self, number: int) -> bool:
        if self._witness is None:
            return True  # On Windows, Ctrl-C reaches everything on the console.
        questions, answers = self._witness
        try:
            os.write(questions, bytes([number]))
            return os.read(answers, 1) == b"\1"
        except OSError:
            return False

    def _start_witness(self) -> int:
        (asked, questions), (answers, answered) = os.pipe(), os.pipe()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._numbers)
        pid = os.fork()
        if pid == 0:
            try:
                os.close(questions)
                while question := os.read(asked, 1):
                    time.sleep(_DELIVERY_TIME)
                    is_pending = question[0] in signal.sigpending()
                    if is_pending:
                        signal.sigwait([question[0]])
                    os.write(answered, bytes([is_pending]))
            finally:
                os._exit(0)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.close(asked)
        os.close(answered)
        self._witness = questions, answers
        return pid
