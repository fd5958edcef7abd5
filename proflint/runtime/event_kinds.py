"""What a span means, on every device that Kineto traces. The categories are those of its `ActivityType.h`."""

import re
from typing import Literal

Kind = Literal[
    "operator",
    "label",  # From `record_function`.
    "step",
    "kernel",
    "launch",  # A call on the host that puts one kernel on the device.
    "loose-launch",  # A launch that may rightly have no kernel of its own.
    "copy",  # A copy or a fill, on the device.
    "counters",  # The range profiler's stand-in for a kernel.
    "capture-begin",
    "capture-end",
    "synchronize",  # The host waits for all work on the device.
    "other",
]

_STEP = re.compile(r"ProfilerStep#[0-9]{1,18}")

# The capitalised categories are those of torch 1.x. The events of its oldest exporter have none.
_BY_CATEGORY: dict[str | None, Kind] = {
    **dict.fromkeys(("cpu_op", "Operator", None), "operator"),
    "user_annotation": "label",
    **dict.fromkeys(("kernel", "Kernel", "mtia_ccp_events"), "kernel"),
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), "copy"),
    "cuda_profiler_range": "counters",
    # ROCm files its `hip*` calls under CUDA's category.
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime", "xpu_runtime", "mtia_runtime"), "launch"),
    # An XPU driver call repeats a runtime call, and a plug-in's conventions are its own.
    **dict.fromkeys(("xpu_driver", "hpu_op", "privateuse1_runtime", "privateuse1_driver"), "loose-launch"),
}
CATEGORIES = frozenset(_BY_CATEGORY)

_CALLS: tuple[tuple[re.Pattern[str], Kind], ...] = (
    (re.compile(r"Launch(Cooperative)?Kernel|Enqueue(Cooperative)?KernelLaunch|^runFunction"), "launch"),
    # A graph may hold nothing but copies.
    (re.compile(r"GraphLaunch|EnqueueCommandBuffer"), "loose-launch"),
    (re.compile(r"StreamBeginCapture"), "capture-begin"),
    (re.compile(r"StreamEndCapture"), "capture-end"),
    (re.compile(r"(Device|Ctx)Synchronize"), "synchronize"),
)
# MTIA has one category for all that its device does.
_MTIA_CHORES: dict[str, Kind] = {"dma_request": "copy", "event_record": "other", "event_wait": "other"}


def kind_of(category: str | None, name: str) -> Kind:
    """`category` is one of `CATEGORIES`."""
    kind = _BY_CATEGORY[category]
    if kind in ("operator", "label"):
        return "step" if _STEP.fullmatch(name) else kind
    if kind in ("launch", "loose-launch"):
        call: Kind = next((call for pattern, call in _CALLS if pattern.search(name)), "other")
        return kind if call == "launch" else call
    return _MTIA_CHORES.get(name, kind) if category == "mtia_ccp_events" else kind


def is_compilation(name: str) -> bool:
    """Whether a span on the host is `torch.compile` at work. Guard collectives are timed too, but run in warm calls."""
    return name.endswith(" (dynamo_timed)") and not name.startswith("guard_collective")
