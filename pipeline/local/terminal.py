"""The printing helpers and the exit codes that all commands share."""

import contextlib
import enum
import os
import shlex
import sys
from collections.abc import Iterator
from typing import TextIO

from rich.console import Console

from schemas.errors import InputError, RunError


class Exit(enum.IntEnum):
    DONE = 0
    FAULT = 1
    BAD_INPUT = 2
    REFUSED = 3


def console(stream: TextIO) -> Console:
    """Returns a console that reads no markup in users' text, and never wraps a path."""
    return Console(file=stream, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Paths:
    """Shows paths as the user would type them in the folder where the command started."""

    def __init__(self) -> None:
        self._prefix = os.getcwd().rstrip(os.sep) + os.sep

    def short(self, text: str) -> str:
        """Shortens the paths in `text` that lead into that folder."""
        words = text.split(" " + self._prefix)
        return " ".join(words).removeprefix(self._prefix) if self._prefix != os.sep else text

    def argument(self, path: str) -> str:
        return shlex.quote(self.short(path))


@contextlib.contextmanager
def reporting_errors() -> Iterator[None]:
    """Ends the process with a message and an exit code in place of a traceback."""
    try:
        yield
    except (InputError, RunError) as error:
        paths, out = Paths(), console(sys.stderr)
        for line in str(error).splitlines():
            out.print(paths.short(line), style="red")
        sys.exit(Exit.BAD_INPUT if isinstance(error, InputError) else Exit.FAULT)
