"""The text of a trace file or pipe, plain or gzipped, in chunks."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Literal

Damage = Literal["unreadable", "cut-off", "invalid", "not-a-trace"]
Progress = Callable[[int], object]
"""Is told how many more bytes of a file on disk have been read."""

# Small enough that malloc reuses its memory. Larger chunks are mapped afresh each time, and page-fault.
CHUNK = 64 * 1024
# A pipe may offer only one byte of gzip's two at first. No JSON begins with it.
_GZIP_MAGIC = b"\x1f"


class TraceError(Exception):
    """The file cannot be read to its end as a trace."""

    def __init__(self, damage: Damage, message: str) -> None:
        super().__init__(message)
        self.damage: Damage = damage


def read_text(path: Path, progress: Progress | None = None) -> Iterator[str]:
    """Yields all that can be read, and then raises `TraceError` if that is not all there is."""
    try:
        yield from codecs.iterdecode(_read_bytes(path, progress), "utf-8-sig")
    except UnicodeDecodeError as error:
        yield error.object[: error.start].decode()
        if error.reason == "unexpected end of data":
            raise TraceError("cut-off", "the file ends in the middle of a character") from None
        raise TraceError("invalid", "not valid JSON: the text is not UTF-8") from None
    except EOFError:
        raise TraceError("cut-off", "the compressed data ends early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise TraceError("invalid", f"the compressed data is damaged: {error}") from None
    except OSError as error:
        raise TraceError("unreadable", error.strerror or str(error)) from None


def _read_bytes(path: Path, progress: Progress | None) -> Iterator[bytes]:
    with path.open("rb") as file:
        stream: BufferedIOBase = gzip.GzipFile(fileobj=file) if file.peek(1).startswith(_GZIP_MAGIC) else file
        reported = 0
        # Unlike `read`, `read1` hands over what a cut-off gzip file holds before it raises.
        while chunk := stream.read1(CHUNK):
            if progress:
                progress(file.tell() - reported)
                reported = file.tell()
            yield chunk
