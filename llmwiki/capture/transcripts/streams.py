"""Open files without waiting on a pipe, and unpack them without being flooded."""

import io
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llmwiki import limits

_ZSTD = b"\x28\xb5\x2f\xfd"


class UnreadableError(OSError):
    """The rest of a file cannot be read. The message is the reason."""


def open_regular(path: Path) -> io.BufferedReader:
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0)))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise UnreadableError("it is not a regular file")
    return file


class Unpacker:
    """Everything that comes out of one file on disk, which may be only so much larger than the file."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._left = max(os.fstat(file.fileno()).st_size * limits.UNPACK_RATIO, limits.UNPACK_BYTES)

    def stream(self, read: Callable[[int], bytes], errors: tuple[type[Exception], ...]) -> io.BufferedReader:
        def metered(size: int) -> bytes:
            try:
                data = read(size)
            except errors as error:
                raise UnreadableError(f"its compressed data is damaged ({error})") from None
            self._left -= len(data)
            if self._left < 0:
                raise UnreadableError(f"it unpacks to over {limits.UNPACK_RATIO} times its size, so unpack it first")
            return data

        return io.BufferedReader(_Raw(metered), 2**16)

    def plain(self, stream: io.BufferedReader) -> io.BufferedReader:
        """The stream itself, unless it is compressed with Zstandard."""
        if not stream.peek(4).startswith(_ZSTD):
            return stream
        import zstandard

        reader = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True, closefd=False)
        return self.stream(reader.read1, (zstandard.ZstdError,))


class _Raw(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
