"""Lets a worker go on in a file from where its last span ended.

To seek in a compressed file or in a Parquet row group means to decode it from its start, so reading
span after span would take quadratic time. Each process therefore keeps its last few files open.
"""

import atexit
import contextlib
import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

_FILES_KEPT = 4
_BLOCK = 1 << 18
"""The bytes read at once. Two blocks are kept, which covers what a reader reads ahead."""


@dataclass
class _Unpacked:
    stack: contextlib.ExitStack
    file: IO[bytes]
    tail: bytes = b""
    """The bytes just before the file's position."""
    end: int = 0


_kept: dict[str, Any] = {}
# The files must close while the modules still exist, and before a fork would share their offsets.
atexit.register(_kept.clear)
os.register_at_fork(before=_kept.clear)


def take(key: str) -> Any:
    """Returns what was kept under `key`, or None. No other thread can then take it."""
    return _kept.pop(key, None)


def keep(key: str, state: Any) -> None:
    """Keeps an open file's state. The oldest is dropped, which closes its file."""
    _kept[key] = state
    for old in list(_kept)[:-_FILES_KEPT]:
        _kept.pop(old, None)


@contextlib.contextmanager
def resumed(
    key: str, opener: Callable[[], contextlib.AbstractContextManager[IO[bytes]]]
) -> Iterator[IO[bytes]]:
    """Yields a view of the file that `opener` opens, which stays open for the next use of `key`."""
    unpacked = take(key)
    if unpacked is None:
        stack = contextlib.ExitStack()
        unpacked = _Unpacked(stack, stack.enter_context(opener()))
    with unpacked.stack as stack:
        yield io.BufferedReader(_View(unpacked))
        unpacked.stack = stack.pop_all()
    keep(key, unpacked)


class _View(io.RawIOBase):
    """Reads from the kept bytes where it can. Closing it leaves the file open."""

    def __init__(self, unpacked: _Unpacked) -> None:
        self._unpacked, self._at = unpacked, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        own = self._unpacked
        if whence == io.SEEK_END:
            own.tail, own.end = b"", own.file.seek(0, io.SEEK_END)
        self._at = offset + (0, self._at, own.end)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        own = self._unpacked
        if not own.end - len(own.tail) <= self._at <= own.end:
            own.tail, own.end = b"", own.file.seek(self._at)
        if self._at == own.end:
            block = own.file.read(_BLOCK)
            own.tail, own.end = own.tail[-_BLOCK:] + block, own.end + len(block)
        first = len(own.tail) - (own.end - self._at)
        part = own.tail[first : first + len(buffer)]
        buffer[: len(part)] = part
        self._at += len(part)
        return len(part)
