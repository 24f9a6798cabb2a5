"""Lets training save before SIGTERM or Ctrl-C ends it."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def on_stop(react: Callable[[], object]) -> Iterator[None]:
    """Calls `react` in place of ending. A second Ctrl-C ends the process as usual."""

    def handle(number: int, frame: object) -> None:
        if number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)
        react()

    with contextlib.ExitStack() as stack:
        # Python hands signals to the main thread alone.
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield
