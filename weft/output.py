"""Shows what the worker prints on the caller's streams."""

import codecs
import contextlib
import math
import os
import select
import sys
import time
from typing import Any

_POLL_MILLISECONDS = 200
"""A signal may arrive on another thread, and Python only acts on it once this one wakes."""


class Output:
    """Where the worker prints during one call.

    A terminal is handed to the worker, which draws its progress bar there. Any other stream, such
    as a notebook's, may not be a real file, so the text comes through a pipe and is copied to it.

    Attributes:
        descriptor: The open file that the worker writes to.
        encoding: The encoding that it writes in.
    """

    def __init__(self, quiet: bool) -> None:
        # A notebook shows stderr in red, as if it were an error.
        is_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        self._stream = None if quiet else sys.stdout if is_notebook else sys.stderr
        self._pipe, self._pipe_input = os.pipe()
        os.set_blocking(self._pipe, False)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.descriptor, self.encoding = self._pipe_input, "utf-8"
        with contextlib.suppress(AttributeError, OSError):
            if self._stream and self._stream.isatty() and os.isatty(self._stream.fileno()):
                self._stream.flush()
                self.descriptor, self.encoding = self._stream.fileno(), self._stream.encoding

    def close(self) -> None:
        os.close(self._pipe)
        os.close(self._pipe_input)

    def copy_until_readable(self, source: Any, seconds: float = math.inf) -> None:
        """Copies text until `source` can be read, or `seconds` have passed."""
        poll, deadline = select.poll(), time.monotonic() + seconds
        poll.register(self._pipe, select.POLLIN)
        poll.register(source, select.POLLIN)
        ready: dict[int, int] = {}
        while source.fileno() not in ready and time.monotonic() < deadline:
            ready = dict(poll.poll(_POLL_MILLISECONDS))
            self._copy()

    def _copy(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while chunk := os.read(self._pipe, 1 << 16):
                if self._stream:
                    self._stream.write(self._decoder.decode(chunk))
                    self._stream.flush()
