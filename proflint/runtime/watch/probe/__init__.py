"""Wraps torch's profilers in a watched process, and logs each call before the call is made.

Every line goes straight to the file, so the log survives a segfault. Whatever goes wrong in here must not reach the
program. The package runs from a copy under another name, so its imports are relative.
"""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import calls, windows
from . import process as state
from .process import safely

_KINDS = {
    "toggle": ("toggle_collection_dynamic",),
    "annotate": ("add_metadata", "add_metadata_json"),
    "export": ("export_chrome_trace",),
    "read": (
        *("key_averages", "events", "function_events", "table", "total_average", "self_cpu_time_total"),
        *("export_stacks", "export_memory_timeline"),
    ),
    "inspect": ("__str__", "__repr__", "_memory_profile", "_stats"),
    "escape": ("prepare_trace", "start_trace", "stop_trace", "_start_trace"),
}


def _wrap(cls: type, name: str, before: Callable[..., Callable[[Any], None] | None]) -> None:
    """`before` gets the call's arguments, and may return what to do with its result, which is None after an error."""
    member = inspect.getattr_static(cls, name, None)
    original = member.fget if isinstance(member, property) else member
    if not inspect.isfunction(original):
        return

    @functools.wraps(original)
    def wrapper(self: Any, /, *positional: Any, **keywords: Any) -> Any:
        after, result = safely(before, self, positional, keywords), None
        try:
            result = original(self, *positional, **keywords)
            return result
        except BaseException as error:
            if error.__traceback__ is not None:  # Leaves this frame out of the traceback.
                error.__traceback__ = error.__traceback__.tb_next
            raise
        finally:
            if after is not None:
                safely(after, result)

    setattr(cls, name, member.getter(wrapper) if isinstance(member, property) else wrapper)


def _wrap_step(cls: Any) -> None:
    """Like `_wrap`, but a step that repeats the last is only counted. That is inline: each call meets cold caches."""
    original, before = cls.step, functools.partial(calls.before_call, "step", "step")

    @functools.wraps(original)
    def wrapper(self: Any, /, *positional: Any, **keywords: Any) -> Any:
        process, caller, after = state.current, sys._getframe(1), None
        last = process.log.last_step
        is_repeat = last and last[0] == id(self) and last[1] is caller.f_code and last[2] == caller.f_lasti
        if last and is_repeat and last[3].step_num == self.step_num:
            process.log.repeats[0] += 1
            watched = process.calls.inside = last[3]
            watched.step_num += 1
            watched.pace.nodes_at_step = watched.pace.count_graph_nodes()
        else:
            last, after = None, safely(before, self, positional, keywords)
        try:
            return original(self, *positional, **keywords)
        except BaseException as error:
            if error.__traceback__ is not None:
                error.__traceback__ = error.__traceback__.tb_next
            raise
        finally:
            if last:
                process.calls.inside = None
            elif after is not None:
                safely(after, None)

    cls.step = wrapper


def _watch_profiler(cls: type, api: str) -> None:
    _wrap(cls, "__init__", functools.partial(calls.before_create, api))
    # torch.profiler's `__enter__` and `__exit__` go through `start` and `stop`, which a subclass may override.
    start, stop = ("start", "stop") if api == "profile" else ("__enter__", "__exit__")
    for kind, methods in {"start": (start,), "stop": (stop,), **_KINDS}.items():
        for method in methods:
            _wrap(cls, method, functools.partial(calls.before_call, kind, method))


def _watch(module: ModuleType) -> None:
    if module.__name__ == "torch.profiler.profiler":
        _watch_profiler(module.profile, "profile")
        _wrap_step(module.profile)
        _wrap(module.profile, "_trace_ready", calls.before_handler)
    elif module.__name__ == "torch.autograd.profiler":
        _wrap(module.profile, "_start_trace", windows.before_open)
        _wrap(module.profile, "__exit__", windows.before_close)
        _wrap(threading.Thread, "_delete", windows.before_thread_ends)
        for name, api in (("profile", "autograd"), ("emit_nvtx", "emit_nvtx"), ("emit_itt", "emit_itt")):
            _watch_profiler(getattr(module, name), api)
        _wrap(module.EventList, "table", calls.before_table)
    elif module.__name__.endswith(".profilers.pytorch"):
        _wrap(module.PyTorchProfiler, "__init__", calls.before_lightning_profiler)
    elif sys.modules["torch.torch_version"].__version__ >= "2.3":  # Before that, the hook cannot step aside for dynamo.
        module.register_optimizer_step_post_hook(calls.count_update)


def watch(module: ModuleType) -> None:
    safely(_watch, module)
