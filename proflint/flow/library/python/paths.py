"""Paths, and the calls that look at files or may move them."""

import os
import re
from collections.abc import Iterator

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.limits import DEEPEST_CONFIG
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Const,
    Unknown,
    Value,
    identity,
    integer,
    prefix_of,
    taint,
    text,
)
from proflint.flow.interpreter.arithmetic import join_texts
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.configs import streams
from proflint.flow.library.registry import models, within
from proflint.flow.timeline.tracked import PathObject
from proflint.source.magics import MOVING_COMMANDS
from proflint.syntax import ir


class _Path(PathObject, Modelled):
    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        if name == "parents":
            return _Parents(self.text)
        return _Path(_folder_of(m, self.text)) if name == "parent" else None

    def operate(self, m: Machine, symbol: str, left: Value, right: Value) -> Value | None:
        return _Path(join_texts(m, [left, Const("/"), right])) if symbol == "/" else None

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "as_posix":
            return self.text
        if name == "joinpath":
            return _path(m, arguments.after(self))
        if name in ("resolve", "absolute", "expanduser", "with_suffix", "with_name"):
            return _Path(m.derived(name, self.text, *arguments.values()))
        if name in ("exists", "is_file", "is_dir", "glob", "rglob", "iterdir"):
            return _look_at_files(m, arguments)
        if name == "mkdir":
            return _make_folder(m, arguments.after(self))
        call_method(m, self, name, arguments)
        return streams.call_path_method(m, self, name, arguments)


class _Parents(Modelled):
    path: Value

    def item(self, m: Machine, index: Value | None) -> Value | None:
        path, level = self.path, integer(index)
        if level is None or not 0 <= level < DEEPEST_CONFIG:
            return m.derived("parents", path, index or NONE)
        for _ in range(level + 1):
            path = _folder_of(m, path)
        return _Path(path)


def _folder_of(m: Machine, path: Value) -> Value:
    folder = m.derived("dirname", path)
    folder.prefix = prefix_of(path).rpartition("/")[0]
    return folder


@models("os.path.dirname")
def _dirname(m: Machine, arguments: Arguments) -> Value:
    return _folder_of(m, (arguments.get("p", 0) or m.fresh()).as_text())


def _separated(parts: list[Value]) -> Iterator[Value]:
    for position, part in enumerate(parts):
        yield from (Const("/"), part) if position else (part,)


@models("os.path.join")
def _join_paths(m: Machine, arguments: Arguments) -> Value:
    return m.fresh() if arguments.more_positional else join_texts(m, list(_separated(arguments.positional)))


@models("os.mkdir", "os.makedirs")
def _make_folder(m: Machine, arguments: Arguments) -> Value:
    m.seen.texts_used.add(identity((arguments.get("name", 0) or Unknown()).as_text()))
    if "exist_ok" not in arguments.keywords:
        m.act_unseen()  # It raises when it is called again.
    return NONE


@models("os.getpid", "socket.gethostname", "platform.node")
def _of_this_process(m: Machine, arguments: Arguments) -> Value:
    return m.derived(arguments.callee, origin=Origin.UNSEEN)


@models("os.popen")
def note_command(m: Machine, arguments: Arguments) -> None:
    """Each word of a command, as it is written, may be a path that it moves or reads."""
    for node in ir.within(*arguments.written.values()):
        if isinstance(node, ir.Constant) and isinstance(node.value, str):
            note_words(m, node.value)


def note_words(m: Machine, command: str) -> None:
    words = re.findall(r"[\w./-]+", command)
    m.seen.texts_used.update(identity(Const(word)) for word in words)
    # These may be given a pattern or a folder in place of the trace's name.
    m.seen.moves_files |= not set(words).isdisjoint(MOVING_COMMANDS)


@models(*within("os", "rename renames replace link"), *within("shutil", "move copy copy2 copyfile"))
def _move(m: Machine, arguments: Arguments) -> None:
    note_move(m, arguments.get("src", 0) or Unknown())


def note_move(m: Machine, source: Value) -> None:
    """A file that is named with its suffix is only that file. Any other source may be a trace, or its folder."""
    source = source.as_text()
    m.seen.moves_files |= Origin.FILES in taint(source) or not os.path.splitext("_" + _ending(source))[1]


def _ending(path: Value) -> str:
    """How a text ends, as far as that is known."""
    while isinstance(path, Unknown) and path.recipe and path.recipe[0] in ("text", "+", "with_suffix", "with_name"):
        path = path.recipe[1][-1].as_text()
    return text(path) or ""


@models("os.symlink", *within("shutil", "copytree make_archive"))
def _move_a_folder(m: Machine, arguments: Arguments) -> None:
    m.seen.moves_files = True


@models("os.chdir", "contextlib.chdir")
def _change_folder(m: Machine, arguments: Arguments) -> None:
    m.seen.changes_folder = True


def call_method(m: Machine, path: Value, name: str, arguments: Arguments) -> None:
    """Notes a method that moves files, if its receiver may be a `Path`. A string's `replace` has two arguments."""
    if name in ("symlink_to", "hardlink_to"):
        _move_a_folder(m, arguments)
    elif name in ("rename", "replace", "move", "move_into", "copy_into") and len(arguments.positional) == 1:
        note_move(m, path)


@models("pathlib.Path")
def _path(m: Machine, arguments: Arguments) -> Value:
    return _Path(_join_paths(m, arguments))


@models(*within("pathlib.Path", "cwd home"))
def _known_folder(m: Machine, arguments: Arguments) -> Value:
    return _Path(m.derived(arguments.callee))


@models(*within("os", "listdir path.exists path.isfile path.isdir"), "glob.glob")
def _look_at_files(m: Machine, arguments: Arguments) -> Value:
    return m.fresh(origin=Origin.FILES)
