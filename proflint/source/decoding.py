"""From a path to bytes to text, as Python itself would read it, with the cause named when that fails."""

import codecs
import os
import re
import stat
import tokenize
from pathlib import Path

MEGABYTE = 1024 * 1024
LARGEST_FILE = 512 * MEGABYTE
"""Generous, because a notebook is mostly its outputs."""
LARGEST_DATA_FILE = MEGABYTE
"""For YAML, JSON and TOML. A larger one holds data, not settings."""

LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|\Z)")

# In UTF-8: U+00A0, U+2000 to U+200D, U+202F and U+3000. In the Latin encodings, a lone 0xA0.
# Apart, each begins with a literal, which `re` finds fast.
_ODD_SPACES = (rb"\xc2\xa0", rb"\xe2\x80[\x80-\x8d\xaf]", rb"\xe3\x80\x80", rb"\xa0(?<![\x80-\xff]\xa0)")
_MAKE_READABLE = "make it readable, or name it under `exclude` in the configuration"
_SAVE_AS_UTF8 = "save the file as UTF-8"


class SourceError(Exception):
    """A file cannot be read or decoded."""

    def __init__(self, message: str, help: str, line: int = 1) -> None:
        super().__init__(message)
        self.message = message
        self.help = help
        self.line = line


def require_readable(path: Path, largest: int = LARGEST_FILE) -> None:
    """Refuses what could block or exhaust memory if it were opened and read."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise _unreadable(error) from error
    if stat.S_ISDIR(status.st_mode):
        raise SourceError("cannot list the folder", _MAKE_READABLE)
    if not stat.S_ISREG(status.st_mode):
        raise SourceError("cannot read the file: it is not a regular file", "to lint a stream, pipe it to `proflint -`")
    require_size(status.st_size, largest, "the file")


def require_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise SourceError(
            f"{what} is larger than the limit of {limit // MEGABYTE} MB",
            "split the file, or name it under `exclude` in the configuration",
        )


def read_bytes(path: Path, largest: int = LARGEST_FILE) -> bytes:
    require_readable(path, largest)
    try:
        return path.read_bytes()
    except OSError as error:
        raise _unreadable(error) from error


def _unreadable(error: OSError) -> SourceError:
    return SourceError(f"cannot read the file: {(error.strerror or str(error)).lower()}", _MAKE_READABLE)


def decode(data: bytes, *, is_notebook: bool = False) -> tuple[str, str]:
    """The text without its BOM, and the codec that turns it back into `data`."""
    if b"\0" in data:
        raise SourceError("the file holds NUL bytes: it is saved as UTF-16 or UTF-32, or is binary", _SAVE_AS_UTF8)
    help = _SAVE_AS_UTF8 if is_notebook else f"{_SAVE_AS_UTF8}, or name its encoding in a `# coding: NAME` line"
    # Unlike Python itself, tokenize refuses an accent on or above the coding line, so it is shown only the ASCII.
    lines = (line[0].decode("ascii", "ignore").encode() for line in _LINE.finditer(data))
    try:
        encoding, _ = tokenize.detect_encoding(lines.__next__)
        if data.startswith(codecs.BOM_UTF8):
            # tokenize would refuse the mark beside any other spelling of the name, such as `utf8`.
            if codecs.lookup(encoding).name != "utf-8":
                raise SyntaxError(f"it has a UTF-8 byte order mark but declares {encoding}")
            encoding = "utf-8-sig"
        return data.decode(encoding), encoding
    except (SyntaxError, LookupError, ValueError) as error:
        read = error.object[: error.start + 1] if isinstance(error, UnicodeDecodeError) else b" "
        raise SourceError(f"cannot decode the file: {error}", help, len(read.splitlines())) from error


def with_plain_spaces(data: bytes) -> bytes:
    """For a search of the bytes. Code pasted from a web page has no-break spaces, which only the parser should mind."""
    if not data.isascii():
        for pattern in _ODD_SPACES:
            data = re.sub(pattern, b" ", data)
    return data
