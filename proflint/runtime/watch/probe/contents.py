"""What a finished recording holds. It reads torch's raw events: building `prof.events()` costs fifty times as much."""

from __future__ import annotations

import re
import threading
from collections import Counter
from itertools import filterfalse
from typing import Any

_USER_SCOPE = 7
_AUTOMATIC_LABELS = ("ProfilerStep#", "[pl]")
_MOST_SETUP_CALLS = 3
_RUNTIME_CALL = re.compile(r"(cuda|cu|_*hip|ur|ze)[A-Z]\w*$|INVALID$")
_WAITS_ON_THE_DEVICE = ("Context Sync", "Stream Sync", "Event Sync", "Stream Wait Event")


def contents(profiler: Any) -> dict[str, Any] | None:
    """For an autograd profiler that has just stopped. None if it keeps no events."""
    results = getattr(profiler, "kineto_results", None)
    if results is None or getattr(profiler.experimental_config, "trace_only", False):
        return None
    events = results.events()
    spans = _without_python_calls(events)
    if not spans:
        return {"categories": {"python_function": len(events)}}
    category_of = getattr(type(spans[0]), "activity_type", guess_category)
    counts = Counter(zip(map(category_of, spans), map(_name, spans)))  # noqa: B905
    categories = Counter(python_function=len(events) - len(spans))
    for (category, name), count in counts.items():
        if not name.startswith(_AUTOMATIC_LABELS):
            categories[category] += count
    repeated = [count for (category, _), count in counts.items() if category == "cpu_op" and count > _MOST_SETUP_CALLS]
    held: dict[str, Any] = {"categories": categories, "repeats": min(repeated, default=0)}
    # Whether these launch anything goes by their names, which `event_kinds` knows.
    held["calls"] = [(*key, count) for key, count in counts.items() if key[0].endswith(("_runtime", "_driver"))]
    if held["calls"] and not categories["cpu_op"] and getattr(profiler, "use_cpu", False):
        calls = (event for event in spans if category_of(event).endswith(("_runtime", "_driver")))
        own = threading.get_native_id()
        held["own_calls"] = list({(category_of(it), _name(it)) for it in calls if it.device_resource_id() == own})
    if any("dynamo_timed" in name for _, name in counts):
        times = [(_name(span), *_span(span)) for span in spans]
        held["timed"] = [each for each in times if "dynamo_timed" in each[0]]
        held["duration_us"] = max(each[2] for each in times) - min(each[1] for each in times)
    return held


def last_step_holds_work(profiler: Any) -> bool:
    """What the recording itself says, for inference, which leaves no other sign."""
    results = getattr(profiler.profiler, "kineto_results", None)
    events = [] if results is None else _without_python_calls(results.events())
    began = [(_name(event), _span(event)[0]) for event in events]
    steps = [start for name, start in began if name == f"ProfilerStep#{profiler.step_num}"]
    signs = ("aten::", "Torch-Compiled", "cudaLaunch", "cuLaunch", "cudaGraphLaunch")
    return not steps or any(start >= steps[0] and name.startswith(signs) for name, start in began)


def _without_python_calls(events: list[Any]) -> list[Any]:
    """Their names are best left unread: those of code that has been freed are garbage."""
    if events and hasattr(events[0], "is_python_function"):
        return list(filterfalse(type(events[0]).is_python_function, events))
    return events


def _name(event: Any) -> str:
    try:
        name: str = event.name()
    except UnicodeDecodeError:
        return ""
    return name


def guess_category(event: Any) -> str:
    """For releases of torch whose events do not tell theirs."""
    name, is_label = _name(event), event.scope() == _USER_SCOPE
    if event.device_type().name != "CPU":
        if is_label or (hasattr(event, "is_user_annotation") and event.is_user_annotation()):
            return "gpu_user_annotation"
        if name in _WAITS_ON_THE_DEVICE:
            return "cuda_sync"
        return "gpu_memcpy" if name.startswith(("Memcpy", "Memset")) else "kernel"
    if name in ("[memory]", "[OutOfMemory]"):
        return "cpu_instant_event"
    # What tracing itself costs, such as `Activity Buffer Request`, is the only kind of event that no thread has.
    if not event.device_resource_id():
        return "overhead"
    if _RUNTIME_CALL.match(name) and not is_label:
        return "cuda_runtime"
    return "user_annotation" if is_label else "cpu_op"


def _span(event: Any) -> tuple[float, float]:
    """In microseconds."""
    if hasattr(event, "start_ns"):
        return event.start_ns() / 1000, (event.start_ns() + event.duration_ns()) / 1000
    return event.start_us(), event.start_us() + event.duration_us()
