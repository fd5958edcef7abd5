"""The last line of a run's report."""

import signal
from contextlib import suppress

from proflint.report.terminal import plural
from proflint.runtime.watch.findings import Review
from proflint.runtime.watch.launch import Ending
from proflint.runtime.watch.verdicts import Verdicts


def summary(result: Review, verdicts: Verdicts, ending: Ending, saw_python: bool, ended_job: bool) -> str:
    failure = None if ended_job else _failure(ending)
    if not result.profilers:
        seen = "no watched process built a profiler."
        hidden = "no Python process was watched. Does the command replace PYTHONPATH, or pass -E, -I or -S to Python?"
        return (seen if saw_python else hidden) + (f" The command {failure}." if failure else "")
    count = len({profiler.pid for profiler in result.profilers})
    processes = "1 process" if count == 1 else f"{count} processes"
    verdict = plural(len(result.findings), "finding") if result.findings else "no findings"
    if result.problems:
        verdict += " in what could be checked"
    troubles = []
    if faulty := len(verdicts.faults):
        troubles.append(f"{plural(faulty, 'trace')} {'is' if faulty == 1 else 'are'} faulty (see `proflint trace`)")
    if unwritten := len(verdicts.unwritten):
        troubles.append(f"{plural(unwritten, 'file')} could not be written")
    if failure:
        troubles.append(f"the command {failure}")
    if troubles:
        verdict += f", {'and' if result.findings else 'but'} {' and '.join(troubles)}"
    if ended_job:
        verdict += ", so --fail-fast ended the job"
    elif result.interrupted:
        verdict += ". The run ended early, so its length and missing steps or stops were not judged"
    return f"watched {plural(len(result.profilers), 'profiler')} in {processes}: {verdict}."


def _failure(ending: Ending) -> str | None:
    if not ending.status:
        return None
    with suppress(ValueError):
        name = signal.Signals(ending.exit_code - 128).name
        return f"died of {name}" if ending.status < 0 else f"exited with {ending.status}, a shell's code for {name}"
    return f"died of signal {-ending.status}" if ending.status < 0 else f"exited with {ending.status}"
