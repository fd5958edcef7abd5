"""Searches all the files of a project by their bytes, which is the only thing that is done with most of them."""

import os
import re
import stat
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from proflint.source.decoding import LARGEST_FILE, SourceError, with_plain_spaces
from proflint.source.document import Document, is_notebook_path

if TYPE_CHECKING:
    from proflint.source.imports import Import

_SPACES_FOR_PUNCTUATION = bytes(byte if re.match(rb"[\w\x80-\xff]", bytes([byte])) else 32 for byte in range(256))
_PROFILER_WORDS = (b"rofile", b"record_function")
"""Every way to a profiler spells one of these: `torch.profiler`, `PyTorchProfiler`, `accelerator.profile`."""
_SETTLED_SECONDS = 2


class _File:
    """What is kept of one file. Its bytes are read again when more is asked, since a project may not fit in memory."""

    def __init__(self, path: str, document: Document | None = None) -> None:
        self._path, self._document = path, document
        code = self._code()
        self.is_suspect = code is None or any(word in code for word in _PROFILER_WORDS)
        self.sets_search_path = b"sys.path" in (code or b"")
        self.needs_a_look = code is None or b"proflint:" in code or b"\0" in code

    def _code(self) -> bytes | None:
        if self._document is not None:
            return with_plain_spaces(self._document.text.encode("utf-8", "replace"))
        data = b""
        try:
            with open(self._path, "rb", buffering=0) as stream:
                data = stream.read()
            return with_plain_spaces(
                Document.from_bytes(data, self._path).text.encode() if is_notebook_path(self._path) else data
            )
        except SourceError:
            return None if any(word in data for word in _PROFILER_WORDS) else b""
        except (OSError, ValueError):
            return None

    @cached_property
    def words(self) -> bytes:
        return b" %b " % b" ".join(set((self._code() or b"").translate(_SPACES_FOR_PUNCTUATION).split()))

    @cached_property
    def imports(self) -> "list[Import]":
        from proflint.source.imports import imports_in

        return list(set(imports_in((self._code() or b"").replace(b"\r\n", b"\n").replace(b"\r", b"\n"))))

    @cached_property
    def imported_names(self) -> set[str]:
        return {name for each in self.imports for name in (each.module.rpartition(".")[2], each.member) if name}


_kept: dict[str, tuple[tuple[int, int], _File]] = {}
"""For a language server, which searches the same files after each edit."""


def _load(path: str) -> _File | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_FILE:
        return None
    stamp = (status.st_ctime_ns, status.st_size)
    if path in _kept and _kept[path][0] == stamp:
        return _kept[path][1]
    file = _File(path)
    if time.time() - status.st_ctime > _SETTLED_SECONDS:  # A second write could still come with the same stamp.
        _kept[path] = stamp, file
    return file


def module_name(file: str) -> str:
    folder, name = os.path.split(file)
    return os.path.basename(folder) if name == "__init__.py" else name.rpartition(".")[0]


class Search:
    def __init__(self, files: Iterable[str], overlays: Mapping[str, Document]) -> None:
        loaded = ((path, _File(path, overlays[path]) if path in overlays else _load(path)) for path in sorted(files))
        self.files = {path: file for path, file in loaded if file}
        self.suspects = [path for path, file in self.files.items() if file.is_suspect]
        """Those that speak of a profiler."""
        self._with_word: dict[str, list[str]] = {}

    def needs_a_look(self, file: str) -> bool:
        """Whether it has an ignore comment, or is damaged."""
        return file not in self.files or self.files[file].needs_a_look

    def is_of_interest(self, file: str) -> bool:
        return self.needs_a_look(file) or self.files[file].is_suspect

    def with_word(self, word: str) -> list[str]:
        """It may stand in a comment or a string."""
        if word not in self._with_word:
            spaced = b" %b " % word.encode()
            self._with_word[word] = [path for path, file in self.files.items() if spaced in file.words]
        return self._with_word[word]

    def has_word(self, file: str, word: str) -> bool:
        return b" %b " % word.encode("utf-8", "replace") in self.files[file].words
