"""YAML, JSON and TOML files, as far as their names and bytes tell. Nothing here parses one."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from proflint.source.decoding import LARGEST_DATA_FILE, SourceError, read_bytes

if TYPE_CHECKING:
    from proflint.source.document import Document

YAML_SUFFIXES = (".yaml", ".yml")
DATA_SUFFIXES = (*YAML_SUFFIXES, ".json", ".toml")
YAML_TOKEN = re.compile(r"""(?<![^\s\[{,])(?:"(?:\\.|[^"\\\r\n])*"|'[^'\r\n]*')|(?P<comment>(?<!\S)#[^\r\n]*)""")
"""Tells comments from the inside of quoted strings."""
_NAMING_A_PROFILER = (b"_target_", b"class_path", b"torch.")


def is_data_path(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(DATA_SUFFIXES)


def is_yaml_path(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(YAML_SUFFIXES)


class YamlSearch:
    """The bytes of a project's YAML files."""

    def __init__(self, files: Iterable[str], overlays: "Mapping[str, Document]") -> None:
        self._bytes = {}
        for file in sorted(files):
            with suppress(SourceError):
                data = overlays[file].text.encode() if file in overlays else read_bytes(Path(file), LARGEST_DATA_FILE)
                self._bytes[file] = data if len(data) <= LARGEST_DATA_FILE else b""
        self.suspects = [file for file, data in self.having(b"rofile") if any(w in data for w in _NAMING_A_PROFILER)]
        """Those that may declare a profiler."""

    def having(self, word: bytes) -> Iterator[tuple[str, bytes]]:
        return ((file, data) for file, data in self._bytes.items() if word in data)
