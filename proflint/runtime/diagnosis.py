"""What is wrong with a trace or a folder of them, if anything, and what usually causes it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from proflint.runtime.trace import Trace
from proflint.runtime.trace_text import Damage
from proflint.runtime.wording import counted, duration, numbered, share

_DAMAGE_HELP: dict[Damage, str] = {
    "unreadable": "check the path and its permissions",
    "cut-off": "the process died or the disk filled during the export, or the file is still being written or copied",
    "invalid": 'torch does not escape everything: look for a " in a record_function name, or bad add_metadata_json',
    "not-a-trace": "name a file from export_chrome_trace or tensorboard_trace_handler",
}
# Skew between the two clocks costs a sound recording a few kernels at its edges.
_HARMLESS_LOSS = 0.01


@dataclass(frozen=True, slots=True)
class Diagnosis:
    kind: str
    severity: Literal["error", "warning", "note"]
    """With an error the profile is lost, and with a warning it misleads. Correct code can produce a note."""
    message: str
    help: str

    @property
    def is_fault(self) -> bool:
        return self.severity != "note"


def diagnose(trace: Trace) -> list[Diagnosis]:
    if trace.error:
        # What seems to be missing may lie in the part that could not be read.
        return [Diagnosis(trace.error.damage, "error", str(trace.error), _DAMAGE_HELP[trace.error.damage])]
    if not trace.has_work:
        cause = "the loop ended in a warm-up or as a window opened, or no work ran between steps; lint the script"
        return [Diagnosis("no-work", "error", "no work was recorded", cause)]
    checks = (_no_kernels, _dropped_kernels, compile_in_window, _empty_steps, _no_steps)
    return [diagnosis for check in checks if (diagnosis := check(trace))]


def is_sound(trace: Trace) -> bool:
    return not any(diagnosis.is_fault for diagnosis in diagnose(trace))


def compile_in_window(trace: Trace) -> Diagnosis | None:
    if not trace.compile_us:
        return None
    part = share(trace.compile_us, trace.duration_us)
    message = f"torch.compile was compiling for {duration(trace.compile_us)}, {part} of the recording"
    cause = "times and operator counts include the compiler's; run each input shape and grad mode once before recording"
    return Diagnosis("compile-in-window", "warning", message, cause)


def _no_kernels(trace: Trace) -> Diagnosis | None:
    if trace.kernels or not trace.launches:
        return None
    message = f"{counted(trace.launches, 'GPU launch call')} but no kernels"
    if trace.counter_ranges:
        cause = "expected with CUPTI's range profiler, which records counters in their place"
    elif trace.captured_launches == trace.launches:
        cause = "expected while a graph is captured; its kernels run when it is replayed"
    elif trace.copies:
        cause = "the GPU's copies were recorded, so tracing worked; expected if an activity filter leaves kernels out"
    else:
        cause = (
            "unless an activity filter leaves kernels out, GPU tracing failed: "
            "look for CUPTI errors in the log, and for another profiler that holds the GPU"
        )
        return Diagnosis("no-kernels", "error", message, cause)
    return Diagnosis("no-kernels", "note", message, cause)


def _dropped_kernels(trace: Trace) -> Diagnosis | None:
    if not trace.lost_launches:
        return None
    message = f"no kernel for {trace.lost_launches:,} of {counted(trace.launches, 'GPU launch call')}"
    if trace.lost_launches < trace.launches * _HARMLESS_LOSS:
        cause = "too few to mislead; kernels at the edge of a window are dropped when the clocks of GPU and host differ"
        return Diagnosis("dropped-kernels", "note", message, cause)
    cause = (
        'GPU times are too low; if the log has "Exceeded max GPU buffer count", record fewer steps; '
        "if the window is a few milliseconds long, record more"
    )
    return Diagnosis("dropped-kernels", "warning", message, cause)


def _empty_steps(trace: Trace) -> Diagnosis | None:
    # A loop that ends inside a window leaves an empty last step, and one that steps before its work an empty step 0.
    empty = [step.number for step in trace.steps[:-1] if step.number and not step.has_work]
    if not empty or not any(step.has_work for step in trace.steps):
        return None
    cause = "averages per step are too low; look for a second step() in the loop, or one in an iteration without work"
    return Diagnosis("empty-steps", "warning", f"no work in {numbered(empty, 'step')}", cause)


def _no_steps(trace: Trace) -> Diagnosis | None:
    if trace.steps:
        return None
    cause = "expected without a schedule; steps are marked only with a schedule, step() and the CPU activity"
    return Diagnosis("no-steps", "note", "no step spans", cause)


def diagnose_ranks(traces: Iterable[Trace]) -> list[Diagnosis]:
    """The ranks that a folder's traces lack. Traces with different world sizes are of different jobs."""
    jobs: defaultdict[int, set[int]] = defaultdict(set)
    for trace in traces:
        if trace.rank is not None and trace.world_size is not None and trace.rank < trace.world_size:
            jobs[trace.world_size].add(trace.rank)
    # To profile rank 0 alone is the common practice.
    return [_missing_ranks(ranks, size) for size, ranks in sorted(jobs.items()) if len(ranks) < size and ranks != {0}]


def _missing_ranks(ranks: set[int], world_size: int) -> Diagnosis:
    if 2 * len(ranks) <= world_size:
        message = f"traces from only {numbered(ranks, 'rank')}, in a job of {world_size:,}"
        cause = "expected if only some ranks are profiled, or if each node writes to its own disk"
        return Diagnosis("missing-rank", "note", message, cause)
    message = f"no trace from {numbered(set(range(world_size)) - ranks, 'rank')}, in a job of {world_size:,}"
    cause = "look for a rank that died or left its loop before the window, and for ranks that write to one file name"
    return Diagnosis("missing-rank", "warning", message, cause)
