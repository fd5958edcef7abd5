"""Evaluates the operations that a program builds its paths from.

Imports are resolved from the syntax before anything is run, and files are opened by values in a pass. Both name their
operations as this module does.
"""

import os
from collections.abc import Callable, Hashable, Sequence

from proflint.flow.domain.limits import LONGEST_TEXT


def _folder(path: str) -> str:
    """Returns the folder above. One that ends in `..`, or the working folder, has most likely been made absolute."""
    path = os.path.normpath(path)
    return os.path.join(path, "..") if os.path.basename(path) in (".", "..") else os.path.dirname(path) or "."


def _for(names: str, operation: Callable[..., str]) -> dict[str, Callable[..., str]]:
    return dict.fromkeys(names.split(), operation)


_OPERATIONS: dict[str, Callable[..., str]] = {
    **_for("default str fspath abspath realpath normpath expanduser resolve absolute as_posix", lambda path: path),
    **_for("dirname parent", _folder),
    **_for("cwd getcwd", lambda: "."),
    **_for("text +", lambda *parts: "".join(parts)),
    **_for("/ join joinpath Path PurePath", os.path.join),
    "with_name": lambda path, name: os.path.join(os.path.dirname(path), name),
    "with_suffix": lambda path, suffix: os.path.splitext(path)[0] + suffix,
}


def is_operation(operation: Hashable) -> bool:
    return isinstance(operation, str) and operation.rpartition(".")[2] in _OPERATIONS


def evaluate(operation: Hashable, operands: Sequence[str | None]) -> str | None:
    """Returns the path that an operator, a function or a method gives, or None if it or an operand is not known."""
    if not is_operation(operation) or None in operands:
        return None
    try:
        return _OPERATIONS[str(operation).rpartition(".")[2]](*operands)[:LONGEST_TEXT]
    except TypeError:  # The program's own mistake.
        return None
