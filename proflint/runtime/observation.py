"""Runs one program in a fresh process and collects what it left behind."""

import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal

from proflint.runtime.interpreter import TIME_LIMIT_S, Interpreter
from proflint.runtime.trace import Trace
from proflint.runtime.trace_folder import read_traces

Ending = Literal["clean", "exception", "crash", "hang", "other"]

_TRACEBACK = re.compile(
    r"^(?P<ignored>Exception ignored.*\n)?.*Traceback \(most recent call last\):\n"
    r"(?P<frames>(?: .*\n)+)(?P<exception>\S.*)",
    re.MULTILINE,
)
_FUNCTION = re.compile(r'^  File ".*", line \d+, in (\S+)$', re.MULTILINE)
# A kill from outside, such as the kernel's when memory runs out, says nothing about the program.
_CRASH_SIGNALS = frozenset(-getattr(signal, name) for name in ("SIGSEGV", "SIGBUS", "SIGABRT") if hasattr(signal, name))
_WINDOWS_ACCESS_VIOLATION = 0xC0000005


@dataclass(frozen=True, slots=True)
class Raised:
    exception: str
    """The type and message, as the traceback gives them."""
    function: str


@dataclass(frozen=True, slots=True)
class Observation:
    status: int | None
    """The exit status, negative for a signal, or None if the time limit ended the run."""
    stdout: str = ""
    stderr: str = ""
    traces: tuple[Trace, ...] = ()

    @property
    def raised(self) -> Raised | None:
        """The exception that ended the program. One from a `__del__` during shutdown did not."""
        fatal = [match for match in _TRACEBACK.finditer(self.stderr) if not match["ignored"]]
        if self.status == 0 or not fatal:
            return None
        functions = _FUNCTION.findall(fatal[-1]["frames"])
        return Raised(fatal[-1]["exception"], functions[-1] if functions else "")

    @property
    def ending(self) -> Ending:
        if self.status == 0:
            return "clean"
        if self.status is None:
            return "hang"
        # An exception that leaves a profiler on is followed by a segfault at exit, so it comes first.
        if self.raised:
            return "exception"
        return "crash" if self.status in _CRASH_SIGNALS or self.status == _WINDOWS_ACCESS_VIOLATION else "other"

    def count(self, name: str) -> int:
        """How often an operator or label occurs in all the traces."""
        return sum(trace.names.get(name, 0) for trace in self.traces)


def observe(
    program: Path,
    folder: Path,
    interpreter: Interpreter,
    time_limit_s: float = TIME_LIMIT_S,
    cancel: Event | None = None,
    environment: Mapping[str, str] | None = None,
) -> Observation:
    """Runs a copy of `program` in `folder`, which must not exist yet. Its output is saved there too."""
    folder.mkdir(parents=True)
    shutil.copyfile(program, folder / program.name)
    stdout, stderr = folder / "stdout.txt", folder / "stderr.txt"
    with stdout.open("wb") as out, stderr.open("wb") as err:
        process = subprocess.Popen(
            [interpreter.executable, program.name],
            cwd=folder,
            env=environment or interpreter.environment,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        )
    try:
        _forbid_core_dump(process.pid)
        status = _wait(process, time.monotonic() + time_limit_s, cancel)
    finally:
        process.kill()
        process.wait()
    printed, logged = (path.read_text(encoding="utf-8", errors="replace") for path in (stdout, stderr))
    return Observation(status, printed, logged, tuple(read_traces(folder)))


def _wait(process: subprocess.Popen[bytes], deadline: float, cancel: Event | None) -> int | None:
    while time.monotonic() < deadline:
        if cancel and cancel.is_set():
            raise CancelledError
        with suppress(subprocess.TimeoutExpired):
            return process.wait(timeout=0.1)
    return None


def _forbid_core_dump(pid: int) -> None:
    """Some programs segfault on purpose, and the core of a torch process is gigabytes."""
    if sys.platform == "linux":
        import resource

        with suppress(OSError):
            resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
