"""Runs the `main.py` of each folder named on standard input in a forked process, and prints its exit status.

A tab and a number after the folder give the process that `RANK`.

Importing torch takes a hundred times longer than a generated program runs, so it is done once.
"""

import gc
import importlib
import os
import runpy
import signal
import sys

# Besides torch itself, what it imports on the first use of a profiler and of an optimizer.
PRELOADED = ["torch", "torch._dynamo", "torch._inductor.config", "tqdm"]


def serve() -> str | None:
    """Returns only in a forked child, with its folder, or with None at the end of the input."""
    for line in sys.stdin:
        folder = line.rstrip("\n")
        child = os.fork()
        if child == 0:
            return folder
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    return None


def run(request: str, seconds: int) -> None:
    folder, _, rank = request.partition("\t")
    os.environ.update({"RANK": rank} if rank else {})
    os.chdir(folder)
    for descriptor, name in ((1, "stdout.txt"), (2, "stderr.txt")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    signal.alarm(seconds)
    sys.argv[:], sys.path[0] = ["main.py"], folder
    runpy.run_path("main.py", run_name="__main__")


if __name__ == "__main__":
    for module in [*PRELOADED, *sys.argv[2:]]:
        importlib.import_module(module)
    gc.freeze()
    # The child leaves through the interpreter's own shutdown, where a profiler that was left on crashes.
    if program_folder := serve():
        run(program_folder, int(sys.argv[1]))
