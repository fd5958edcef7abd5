"""Finds the traces among the files of a log folder, which also holds configurations and metrics."""

from collections.abc import Callable, Iterator
from pathlib import Path

from proflint.runtime.trace import Trace, read_trace


def read_traces(folder: Path, read: Callable[[Path], Trace] = read_trace) -> Iterator[Trace]:
    """Every trace under a folder, damaged or not."""
    for trace in map(read, sorted(filter(_may_be_trace, folder.rglob("*.json*")))):
        unreadable = trace.error is not None and trace.error.damage == "unreadable"
        if trace.looks_like_trace or unreadable or has_tensorboard_name(trace.path):
            yield trace


def has_tensorboard_name(path: Path) -> bool:
    """Whether a file is named as `tensorboard_trace_handler` does it. TensorBoard loads no others."""
    return path.name.endswith((".pt.trace.json", ".pt.trace.json.gz"))


def _may_be_trace(path: Path) -> bool:
    # macOS keeps a file's attributes in `._NAME`.
    if path.name.startswith("._") or not path.name.endswith((".json", ".json.gz")):
        return False
    # A pipe that nobody writes would be waited on for ever. A dangling link may be a lost trace.
    return path.is_file() or not path.exists()
