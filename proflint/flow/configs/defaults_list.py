"""Hydra's defaults list: which files make up a configuration, in which order, and where the content of each goes."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from proflint.flow.configs.files import ConfigFiles
from proflint.flow.configs.nodes import Node, Opaque
from proflint.flow.domain.limits import DEEPEST_CONFIG, MOST_CONFIG_FILES
from proflint.flow.domain.site import Site

_PACKAGE = re.compile(r"(?:\s*#\s*@(?!package\b).*)*\s*#\s*@package +(\S+)")
_GLOBAL = "_global_"


class Layer(NamedTuple):
    """Later layers are merged over earlier ones."""

    package: tuple[str, ...]
    node: Node


class _Default(Struct, frozen=True):
    """One line of a defaults list."""

    group: str
    """As it is written: relative to the file's own group, unless it starts with a slash."""
    option: Node
    package: str | None = None
    is_choice: bool = True
    """Whether it is `group: option`, which can be overridden, and not `group/option`."""
    keywords: tuple[str, ...] = ()


class _Parent(Struct, frozen=True):
    group: str = ""
    package: str = ""
    depth: int = 0

    def group_of(self, default: _Default) -> str:
        return default.group[1:] if default.group.startswith("/") else _joined("/", self.group, default.group)

    def package_of(self, default: _Default, header: str | None = None) -> str:
        own = default.package
        if own is None:
            own = f"{_GLOBAL}.{header}" if header else default.group.lstrip("/").replace("/", ".")
        return _joined(".", self.package, "" if own == "_here_" else own).rpartition(_GLOBAL)[2].strip(".")

    def key_of(self, default: _Default) -> str:
        """What an override calls it."""
        group, package = self.group_of(default), self.package_of(default)
        return group if package == group.replace("/", ".") else f"{group}@{package or _GLOBAL}"


def _joined(separator: str, *parts: str) -> str:
    return separator.join(filter(None, parts))


class Stored(NamedTuple):
    """A config that the program has put in Hydra's `ConfigStore`."""

    node: Node
    package: str | None


class Sources(Struct, frozen=True):
    files: ConfigFiles
    folder: str
    """Empty if all configs are stored by the program."""
    stored: Callable[[str], Stored | None] = lambda name: None
    has_others: Callable[[], bool] = lambda: False
    """Whether a config that is not in sight may exist all the same, as on Hydra's search path."""

    def file_of(self, name: str) -> str | None:
        file = os.path.normpath(os.path.join(self.folder, name if name.endswith((".yaml", ".yml")) else f"{name}.yaml"))
        return file if self.folder and self.files.exists(file) else None


def compose(sources: Sources, name: str, site: Site, choices: Mapping[str, Node]) -> list[Layer]:
    """`choices` are the options that a command line picks, by group. One that no list has a line for is appended."""
    group, _, option = name.rpartition("/")
    primary = _Default(group, Node(option, site), is_choice=False)
    composer = _Composer(sources, dict(choices))
    layers = list(composer.reversed_layers(primary, _Parent()))
    if appended := [key for key in choices if key not in composer.listed]:
        lines = [_read_default(Node({key: choices[key]}, site)) for key in appended]
        composer = _Composer(sources, dict(choices))
        layers = [layer for line in (*reversed(lines), primary) for layer in composer.reversed_layers(line, _Parent())]
    return layers[::-1]


class _Composer:
    """Goes from the last default to the first, as Hydra does, since a later file may override an earlier choice."""

    def __init__(self, sources: Sources, choices: dict[str, Node]) -> None:
        self._sources, self._files, self._choices = sources, sources.files, choices
        self.listed: set[str] = set()
        self._room = MOST_CONFIG_FILES

    def reversed_layers(self, default: _Default, parent: _Parent) -> Iterator[Layer]:
        group = parent.group_of(default)
        if default.is_choice:
            self.listed.add(parent.key_of(default))
            default = replace(default, option=self._choices.get(parent.key_of(default), default.option))
        option, site = default.option.value, default.option.site
        if option is None or group.partition("/")[0] == "hydra":
            return
        if isinstance(option, list):
            for each in reversed(option):
                yield from self.reversed_layers(replace(default, option=each, is_choice=False), parent)
        elif not isinstance(option, str) or option == "???" or "${" in option + group:
            reason = f"the option for `{group}` is chosen when the program runs"
            yield _unknown("" if self._may_go_anywhere(group) else parent.package_of(default), reason, site)
        elif (self._room <= 0) or parent.depth > DEEPEST_CONFIG:
            yield _unknown("", "the defaults list is circular, or past the limit on its length", site)
        else:
            yield from self._layers_of_file(default, parent, _joined("/", group, option))

    def _layers_of_file(self, default: _Default, parent: _Parent, name: str) -> Iterator[Layer]:
        self._room -= 1
        site = default.option.site
        if file := self._sources.file_of(name):
            node = self._files.read(file, "omegaconf", site)
            header = None if isinstance(node.value, Opaque) else header_of(node)
        elif stored := self._sources.stored(name.removesuffix(".yaml")):
            node, header = stored
        else:
            if "optional" not in default.keywords or self._sources.has_others():  # Its package may be any.
                yield _unknown("", f"the config `{name}` is not a file of the project", site)
            return
        if isinstance(node.value, Opaque):
            yield Layer((), node)
            return
        inner = _Parent(parent.group_of(default), parent.package_of(default, header), parent.depth + 1)
        listed = node.entries.get("defaults")
        defaults = [_read_default(each) for each in listed.value] if listed and isinstance(listed.value, list) else []
        for each in defaults:
            if "override" in each.keywords:
                self._choices.setdefault(inner.key_of(each), each.option)
        if not any(map(_is_self, defaults)):
            defaults.append(_Default("", Node("_self_", site), is_choice=False))
        content = {key: each for key, each in node.entries.items() if key != "defaults"}
        for each in reversed(defaults):
            if _is_self(each):
                yield Layer(_split(inner.package), node if isinstance(node.value, list) else Node(content, node.site))
            elif "override" not in each.keywords:
                yield from self.reversed_layers(each, inner)

    def _may_go_anywhere(self, group: str) -> bool:
        """Whether some option of a group may set keys outside the group's own package."""
        top = os.path.join(self._sources.folder, group)
        files = self._files.below(top) if group and not self._sources.has_others() else []
        nodes = (self._files.peek(file) for file in files[:MOST_CONFIG_FILES] if file.endswith(".yaml"))
        return not 0 < len(files) <= MOST_CONFIG_FILES or any(node is None or _reaches_out(node) for node in nodes)


def _reaches_out(node: Node) -> bool:
    listed = node.entries.get("defaults")
    defaults = map(_read_default, listed.value) if listed and isinstance(listed.value, list) else ()
    return bool(header_of(node)) or any(default.group.startswith("/") or default.package for default in defaults)


def header_of(node: Node) -> str | None:
    """The package that a `# @package` line at the top of its file names."""
    header = _PACKAGE.match(node.site.document.text)
    return header[1] if header and header[1] != "_group_" else None


def _is_self(default: _Default) -> bool:
    return not default.is_choice and default.option.value == "_self_"


def _read_default(line: Node) -> _Default:
    if isinstance(line.value, str):
        path, has_package, package = line.value.partition("@")
        group, slash, name = path.rpartition("/")
        return _Default(group or slash, Node(name, line.site), package if has_package else None, is_choice=False)
    if len(line.entries) != 1:
        return _Default("", Node("???", line.site))
    ((key, option),) = line.entries.items()
    *keywords, last = key.split() or [""]
    group, has_package, package = last.partition("@")
    return _Default(group, option, package if has_package else None, keywords=tuple(keywords))


def _split(package: str) -> tuple[str, ...]:
    return tuple(filter(None, package.split(".")))


def _unknown(package: str, reason: str, site: Site) -> Layer:
    return Layer(_split(package), Node(Opaque(reason), site))
