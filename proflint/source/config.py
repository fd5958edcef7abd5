"""Settings from the nearest `proflint.toml` or `[tool.proflint]`, with flags laid over them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proflint.source.decoding import SourceError, read_bytes
from proflint.source.document import display_path
from proflint.source.patterns import Patterns
from proflint.source.spelling import nearest, require_rule

if TYPE_CHECKING:
    from proflint.finding import Severity

CONFIG_FILES = ("proflint.toml", "pyproject.toml")
"""In order of precedence within one folder."""


class ConfigError(ValueError):
    """A setting is wrong. The message is one line."""


@dataclass(frozen=True, eq=False, repr=False)
class Config:
    root: str = ""
    """The folder of the configuration file, with a closing separator. Patterns are relative to it."""
    select: frozenset[str] | None = None
    ignore: frozenset[str] = frozenset()
    exclude: Patterns | None = None
    per_file_ignores: tuple[tuple[Patterns, frozenset[str]], ...] = ()
    fail_on: Severity = "warning"
    src: tuple[Path, ...] = ()
    torch_version: tuple[int, int] | None = None

    def reports(self, rule: str, file: str | Path) -> bool:
        if rule in self.ignore:
            return False
        if any(rule in rules and self._matches(patterns, file) for patterns, rules in self.per_file_ignores):
            return False
        # Choosing a few rules must not let a file pass that could not be checked for them.
        return self.select is None or rule in self.select or rule == "syntax-error"

    def excludes(self, path: str | Path) -> bool:
        """`path` is absolute, and ends in a separator if it is a folder."""
        return self.exclude is not None and self._matches(self.exclude, path)

    def _matches(self, patterns: Patterns, path: str | Path) -> bool:
        path = os.fspath(path)
        return path.startswith(self.root) and patterns.covers(path[len(self.root) :].replace(os.sep, "/"))


class ConfigFinder:
    """Gives each file its configuration. It reads each folder once, so make a new one to see changes."""

    def __init__(
        self,
        *,
        isolated: bool = False,
        select: Iterable[str] | None = None,
        ignore: Iterable[str] = (),
        fail_on: Severity | None = None,
        torch_version: str | None = None,
    ) -> None:
        self._isolated = isolated
        self._fail_on = fail_on
        try:
            self._select = None if select is None else frozenset(map(require_rule, select))
            self._ignore = frozenset(map(require_rule, ignore))
            self._torch_version = None if torch_version is None else _torch_version(torch_version)
        except ValueError as error:
            raise ConfigError(str(error)) from error
        self._default = self._with_flags(Config())
        self._by_folder: dict[str, Config] = {}

    def for_file(self, file: str | Path) -> Config:
        """`file` is absolute. Raises `ConfigError`."""
        return self.for_folder(os.path.dirname(file))

    def for_folder(self, folder: str) -> Config:
        if self._isolated:
            return self._default
        passed = []
        while folder not in self._by_folder:
            if own := _load(folder):
                self._by_folder[folder] = self._with_flags(own)
            elif os.path.dirname(folder) == folder:
                self._by_folder[folder] = self._default
            else:
                passed.append(folder)
                folder = os.path.dirname(folder)
        self._by_folder.update(dict.fromkeys(passed, self._by_folder[folder]))
        return self._by_folder[folder]

    def excludes(self, path: str) -> bool:
        """Like `Config.excludes`, and also true inside a nested project that an outer one excludes."""
        config = self.for_file(path.rstrip(os.sep) or path)
        if config.excludes(path):
            return True
        return bool(config.root) and config.root != Path(config.root).anchor and self.excludes(config.root)

    def _with_flags(self, config: Config) -> Config:
        if self._select is not None:
            config = replace(config, select=self._select, ignore=config.ignore - self._select)
        return replace(
            config,
            ignore=config.ignore | self._ignore,
            fail_on=self._fail_on or config.fail_on,
            torch_version=self._torch_version or config.torch_version,
        )


def _load(folder: str) -> Config | None:
    for name in CONFIG_FILES:
        file = os.path.join(folder, name)
        if not os.path.isfile(file):
            continue
        try:
            table = _read_table(Path(file))
            if table is not None:
                return _parse(table, folder)
        except (SourceError, ValueError) as error:
            raise ConfigError(f"{display_path(file)}: {error}") from error
    return None


def _read_table(file: Path) -> dict[str, Any] | None:
    data = read_bytes(file)
    shared = file.name == "pyproject.toml"
    if shared and b"proflint" not in data:
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        table = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError("not valid UTF-8, which TOML requires") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"not valid TOML: {error}") from error
    tools = table.get("tool")
    section = tools.get("proflint") if isinstance(tools, dict) else None
    if not shared:
        if section is not None:
            raise ValueError("unknown key 'tool'; in this file the keys stand at the top, with no [tool.proflint]")
        return table
    if section is not None and not isinstance(section, dict):
        raise ValueError("'tool.proflint' must be a table")
    return section


def _parse(table: dict[str, Any], folder: str) -> Config:
    parsers: dict[str, Callable[[object], object]] = {
        "select": _rules,
        "ignore": _rules,
        "exclude": lambda value: _patterns(_strings(value)),
        "per-file-ignores": _per_file_ignores,
        "fail-on": _severity,
        "src": lambda value: tuple(Path(os.path.abspath(os.path.join(folder, name))) for name in _strings(value)),
        "torch-version": _torch_version,
    }
    settings: dict[str, Any] = {}
    for key, value in table.items():
        if key not in parsers:
            raise ValueError(f"unknown key '{key}'; did you mean '{nearest(key, parsers)}'?")
        try:
            settings[key.replace("-", "_")] = parsers[key](value)
        except ValueError as error:
            raise ValueError(f"'{key}': {error}") from error
    return Config(root=os.path.join(folder, ""), **settings)


def _strings(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"expected a list of strings, got {value!r}")
    return value


def _rules(value: object) -> frozenset[str]:
    return frozenset(map(require_rule, _strings(value)))


def _patterns(lines: list[str]) -> Patterns:
    # People write `./vendor` for the folder beside the file, which `.gitignore` spells `/vendor`.
    return Patterns(line[1:] if line.startswith("./") else line for line in lines)


def _per_file_ignores(value: object) -> tuple[tuple[Patterns, frozenset[str]], ...]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a table from patterns to lists of rules, got {value!r}")
    if negated := [pattern for pattern in value if pattern.startswith("!")]:
        raise ValueError(f"'{negated[0]}' would match nothing; name the files in which the rules are ignored")
    return tuple((_patterns([pattern]), _rules(rules)) for pattern, rules in value.items())


def _severity(value: object) -> object:
    if value not in ("error", "warning"):
        raise ValueError(f"expected 'error' or 'warning', got {value!r}")
    return value


def _torch_version(value: object) -> tuple[int, int]:
    # A bare number will not do: TOML reads 2.10 as 2.1.
    version = re.fullmatch(r"(\d+)\.(\d+)(\.\d[\w.+]*)?", value) if isinstance(value, str) else None
    if version is None:
        raise ValueError(f'expected a torch version as a string, such as "2.10", got {value!r}')
    return int(version[1]), int(version[2])
