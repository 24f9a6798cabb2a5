"""Writes files in a thread, so that a slow or full disk never holds up or fails a request."""

import queue
import threading
from collections.abc import Callable
from datetime import datetime, timezone

from components.serving.errors import reason

_MOST_BYTES = 32 << 20
_CLOSING_SECONDS = 5


def timestamp() -> str:
    """Returns the time in UTC, as in 2026-05-04T09:30:00.250Z."""
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Background:
    """A queue of writes. What does not fit it, or fails, is lost and counted.

    Args:
        name: What is written, for messages.
        report: Tells the user of a failure, once until its cause changes.
        lost: Is told the number of lines that were lost.
    """

    def __init__(
        self, name: str, report: Callable[[str], None], lost: Callable[[int], None]
    ) -> None:
        self._name, self._report, self._lost = name, report, lost
        self._writes: queue.SimpleQueue[tuple[Callable[[], None], int, int] | None]
        self._writes = queue.SimpleQueue()
        self._queued = self._written = 0  # Each is changed by one thread only.
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def submit(self, write: Callable[[], None], lines: int, size: int) -> None:
        """Queues a write of `lines` lines, which holds about `size` bytes until it is done."""
        if self._queued - self._written + size > _MOST_BYTES:
            self._lost(lines)
            return
        self._queued += size
        self._writes.put((write, lines, size))

    def close(self) -> None:
        """Waits a few seconds at most for the queued writes."""
        self._writes.put(None)
        self._thread.join(_CLOSING_SECONDS)

    def _work(self) -> None:
        said = None
        while item := self._writes.get():
            write, lines, size = item
            try:
                write()
            except Exception as error:
                self._lost(lines)
                if said != (said := getattr(error, "strerror", None) or reason(error)):
                    self._report(f"The {self._name} cannot be written: {said}")
            self._written += size
