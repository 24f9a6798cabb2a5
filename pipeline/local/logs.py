"""Keeps what TensorFlow, TFX and Beam print away from the terminal."""

import contextlib
import logging.handlers
import os
import sys
from collections.abc import Callable, Iterator
from typing import TextIO


@contextlib.contextmanager
def redirected(path: str) -> Iterator[tuple[TextIO, TextIO]]:
    """Sends all output to the file `path`, and yields the original stdout and stderr.

    It redirects the file descriptors, because C++ code and worker processes write to those.
    """
    streams = (sys.stdout, sys.stderr)
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(open(path, "a"))
        originals = []
        for descriptor, stream in enumerate(streams, 1):
            stream.flush()
            original = open(os.dup(descriptor), "w", encoding=stream.encoding, errors="replace")  # noqa: SIM115
            originals.append(stack.enter_context(original))
            os.dup2(log.fileno(), descriptor)
            stack.callback(os.dup2, original.fileno(), descriptor)
            stack.callback(stream.flush)

        root, handler = logging.getLogger(), logging.StreamHandler(sys.stderr)
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        root.addHandler(handler)
        stack.callback(root.removeHandler, handler)
        stack.callback(root.setLevel, root.level)
        root.setLevel(logging.INFO)
        yield originals[0], originals[1]


@contextlib.contextmanager
def warnings_to(show: Callable[[str], object]) -> Iterator[None]:
    """Passes on what Weft logs for the user, such as that a damaged version was passed over."""
    logger, handler = logging.getLogger("weft"), logging.handlers.BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        for record in handler.buffer:
            show(record.getMessage())
