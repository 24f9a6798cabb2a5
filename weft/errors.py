"""The exceptions of the Python API."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One thing to fix.

    Attributes:
        message: What is wrong, and the remedy.
        file: The file that holds the fault. For rows in memory, it says which row.
        line: The line of that file, from 1.
        key: The spec's key, such as `data.train`.
    """

    message: str
    file: str | None = None
    line: int | None = None
    key: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return ": ".join(part for part in (place, self.key, self.message) if part)


class WeftError(Exception):
    """The base class of Weft's exceptions."""


class InputError(WeftError, ValueError):
    """A bad spec, table, argument or model folder. The command exits with 2 for it.

    Attributes:
        problems: Everything that was found wrong. The message has one on each line.
    """

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class RunError(WeftError, RuntimeError):
    """A call that had good input and still could not finish. The command exits with 1 for it."""
