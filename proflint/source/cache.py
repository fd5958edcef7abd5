"""Data that is kept between runs, in the user's cache folder.

Nothing here can change a result: an entry that is missing, damaged or from other code of proflint reads as none, and
one that cannot be written is dropped.
"""

import os
import sys
import zlib
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

MOST_ENTRIES = 500
MOST_BYTES = 100 * 1024 * 1024

_SUFFIX = ".proflint"


class Cache:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, nothing is kept."""
        self.folder = folder

    @classmethod
    def from_settings(cls, no_cache: bool = False, folder: str | None = None) -> "Cache":
        """The arguments are the flags, which outrank the environment."""
        if no_cache or os.environ.get("PROFLINT_NO_CACHE", "").lower() not in ("", "0", "false", "no", "off"):
            return cls(None)
        from platformdirs import user_cache_dir

        return cls(Path(folder or os.environ.get("PROFLINT_CACHE_DIR") or user_cache_dir("proflint", False)).absolute())

    def load(self, key: object, kind: type[T]) -> T | None:
        if self.folder is None:
            return None
        import msgspec

        try:
            entry = _entry(self.folder, key)
            # The checksum of the compression finds damage that would still decode.
            value = msgspec.msgpack.decode(zlib.decompress(entry.read_bytes()), type=kind)
        except (OSError, ValueError, RecursionError, zlib.error, msgspec.DecodeError):
            return None
        with suppress(OSError):
            os.utime(entry)  # An answer that keeps standing is never written again, and would be the first to go.
        return value

    def save(self, key: object, value: object) -> None:
        if self.folder is None:
            return
        import msgspec

        with suppress(OSError, UnicodeError, OverflowError):
            entry, data = _entry(self.folder, key), zlib.compress(msgspec.msgpack.encode(value), 1)
            if len(data) > MOST_BYTES:
                return
            draft = entry.with_stem(f"{entry.stem}-{os.urandom(8).hex()}")
            try:
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                draft.write_bytes(data)
                draft.replace(entry)
            finally:
                draft.unlink(missing_ok=True)
            _drop_the_oldest(self.folder)


def _entry(folder: Path, key: object) -> Path:
    return folder / (digest(ascii((_code_stamp(), key)).encode()).hex() + _SUFFIX)


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


@cache
def _code_stamp() -> bytes:
    """The version alone will not do, since a hook installs proflint from any commit."""
    package = os.path.dirname(os.path.dirname(__file__))
    # Bytecode comes and goes while other runs start.
    folders = (node for node in os.walk(package) if not node[0].endswith("__pycache__"))
    files = (os.path.join(folder, name) for folder, _, names in folders for name in names)
    stamps = sorted((file, (status := os.stat(file)).st_mtime_ns, status.st_size) for file in files)
    return digest(ascii((sys.version, stamps)).encode())


def _drop_the_oldest(folder: Path) -> None:
    with os.scandir(folder) as listing:
        entries = [(each.stat(), each.path) for each in listing if each.name.endswith(_SUFFIX)]
    room = MOST_BYTES
    for position, (status, path) in enumerate(sorted(entries, key=lambda each: -each[0].st_mtime_ns)):
        room -= status.st_size
        if room < 0 or position >= MOST_ENTRIES:
            os.unlink(path)
