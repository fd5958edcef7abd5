"""Which file a program opens, where its source says so: by a literal, by `__file__`, or by an option's default."""

import os
from itertools import islice

from proflint.flow.configs.nodes import Format, Node, Opaque
from proflint.flow.domain import paths
from proflint.flow.domain.conditions import Doubt, Origin
from proflint.flow.domain.limits import MOST_ITEMS_KEPT
from proflint.flow.domain.settings import decides
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Choice,
    Const,
    Unknown,
    Value,
    alternatives,
    default_of_option,
    defaults_of,
    gaps,
    integer,
    is_none,
    text,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.registry import models


def spelled(value: Value, room: int = 32) -> str | None:
    """The text of a path, if every option that it is made of is left at its default."""
    value = value.as_text()
    if isinstance(value, Choice):
        given = [option for option in alternatives(value) if not is_none(default_of_option(option))]
        return spelled(given[0], room - 1) if len(given) == 1 else None
    if isinstance(value, Const):
        return text(value) or (None if integer(value) is None else str(value.value))
    if not isinstance(value, Unknown) or value.recipe is None or not paths.is_operation(value.recipe[0]) or room <= 0:
        return None
    operation, operands = value.recipe
    return paths.evaluate(operation, [spelled(operand, room - len(operands)) for operand in operands])


def chosen(path: Value) -> str | None:
    """Like `spelled`, for a path that decides which settings the program gets."""
    pending = [path.as_text()]
    for part in islice(pending, MOST_ITEMS_KEPT):
        decides(defaults_of(part))
        pending += part.recipe[1] if isinstance(part, Unknown) and part.recipe else ()
    return spelled(path)


def read_file(m: Machine, path: Value, format: Format, site: Site) -> Node:
    files, name = m.known.configs, chosen(path)
    if name is None:
        how = "is one of several" if isinstance(path, Choice) else "is chosen when the program runs"
        doubts = (source for source in gaps(path) if isinstance(source, Doubt) and m.launch)
        return Node(Opaque(next((doubt.reason for doubt in doubts), f"the configuration file {how}")), site)
    if ("written", os.path.normpath(name)) in m.setting_cells.values:
        return Node(Opaque(f"the program itself writes {name}"), site)
    if m.seen.changes_folder and not os.path.isabs(name):
        return Node(Opaque(f"the program changes its folder before it reads {name}"), site)
    found = files.candidates(name, [m.home, *(str(call.document.file) for call in site.call_stack())])
    if m.launch and (folder := m.launch.launch.folder):
        found = list(filter(files.under(m.launch).exists, [os.path.normpath(os.path.join(folder, name))]))
    if len(found) != 1:
        where = "in several folders from which the program may be started" if found else "not a file of the project"
        return Node(Opaque(f"{os.path.basename(name) if os.path.isabs(name) else name} is {where}"), site)
    files.loaded.add(found[0])
    return files.under(m.launch).read(found[0], format, site)


def note_written(m: Machine, path: Value) -> None:
    if name := spelled(path):
        m.store.write(m.setting_cells, ("written", os.path.normpath(name)), NONE)


class _Stream(Modelled):
    """A file that is open for reading."""

    path: Value

    def as_text(self) -> Value:
        return self.path.as_text()

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "read" and not arguments.values():
            return _content(m, self.path)
        return self if name == "__enter__" else NONE if name in ("__exit__", "close") else None


def _content(m: Machine, path: Value) -> Value:
    content = m.fresh(path.as_text(), origin=Origin.UNSEEN)
    content.recipe = ("content", (path,))
    return content


def source_of(value: Value) -> Value:
    """The path that a stream or a text comes from. An option with a default may be a file that argparse opens."""
    if isinstance(value, _Stream):
        return value.path
    if isinstance(value, Unknown) and value.recipe and value.recipe[0] in ("content", "default"):
        return value.recipe[1][0]
    return Unknown()


def call_path_method(m: Machine, path: Value, name: str, arguments: Arguments) -> Value | None:
    """For a `Path`, or an option that may be one."""
    if name in ("write_text", "write_bytes"):
        note_written(m, path)
    elif name in ("read_text", "read_bytes"):
        escape(m, path)
        m.work(WorkKind.LIGHT)
        return _content(m, path)
    return _open(m, arguments.after(path)) if name == "open" else None


@models("builtins.open", "io.open", "codecs.open")
def _open(m: Machine, arguments: Arguments) -> Value | None:
    path, mode = arguments.get("file", 0), text(arguments.get_or("mode", 1, Const("r")))
    if path is None:
        return None
    if mode is None or set(mode) - set("rbt"):
        note_written(m, path)
        return None
    escape(m, path)
    m.work(WorkKind.CALL)
    return _Stream(path)


@models("os.getcwd", "hydra.utils.get_original_cwd")
def _working_folder(m: Machine, arguments: Arguments) -> Value:
    return m.derived("os.getcwd", origin=Origin.UNSEEN)


def is_stream(value: Value) -> bool:
    return isinstance(value, _Stream)
