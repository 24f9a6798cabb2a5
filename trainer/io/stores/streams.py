"""An object as a binary file."""

import io
import os
import tempfile
from typing import IO, Any, cast

from trainer.io.stores import objects

_BLOCK = 2 << 20


def reading(uri: str) -> IO[bytes]:
    """Opens an object for reading. Only the blocks that are read are downloaded."""
    return cast(IO[bytes], io.BufferedReader(_Ranges(uri), _BLOCK))


def writing(uri: str) -> IO[bytes]:
    """Opens an object for writing. It appears on closing, unless a `with` block has failed."""
    return cast(IO[bytes], _Upload(uri))


class _Ranges(io.RawIOBase):
    """Reads one generation of an object, so that no reader gets half of each of two."""

    def __init__(self, uri: str) -> None:
        self.name, self._entry, self._position = uri, objects.stat(uri), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._entry.size)[whence]
        if position < 0:
            raise OSError("cannot seek before the start of an object")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._take(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._take(self._entry.size)

    def _take(self, count: int) -> bytes:
        start, end = self._position, min(self._position + count, self._entry.size)
        content = objects.read_range(self.name, start, end, self._entry.tag) if start < end else b""
        self._position += len(content)
        return content


class _Upload(io.BufferedRandom):
    """Collects the content in a temporary file, from which an upload can be repeated."""

    def __init__(self, uri: str) -> None:
        super().__init__(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        self._uri = uri

    def close(self) -> None:
        try:
            if not self.closed:
                self.flush()
                objects.upload(self._uri, cast(IO[bytes], self))
        finally:
            super().close()

    def __exit__(self, kind: Any, *_: Any) -> None:
        super().close() if kind else self.close()

    def __del__(self) -> None:
        super().close()
