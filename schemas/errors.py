"""Errors that are shown to the user as they are, without a traceback."""

import difflib
import json
from collections.abc import Iterable
from dataclasses import dataclass

Key = tuple[str | int, ...]

_CHOICES_SHOWN = 20
_VALUE_SHOWN = 80


@dataclass(frozen=True)
class Problem:
    """One thing to fix, at a place in a file, at a key of the spec, or both."""

    message: str
    file: str | None = None
    line: int | None = None
    key: Key = ()

    def __str__(self) -> str:
        place = ":".join(printable(str(part)) for part in (self.file, self.line) if part)
        key = ".".join(printable(_shortened(str(part))) for part in self.key)
        message = "\n".join(map(printable, self.message.split("\n")))
        return ": ".join(part for part in (place, key, message) if part)


class InputError(Exception):
    """A bad spec, data file or model folder: the user can fix it."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class RunError(Exception):
    """A run failed although its input was valid."""


class StoreError(RunError):
    """An object store cannot be reached, or refuses a request.

    It is no `OSError`, so that no code takes it for a missing or damaged file.
    """


class DivergedError(RunError):
    """The loss or its gradient stopped being finite."""


def quote(value: object) -> str:
    """Returns a user's value quoted on one line, shortened and with control characters escaped."""
    return printable(json.dumps(_shortened(str(value)), ensure_ascii=False))


def printable(text: str) -> str:
    """Spells out the characters that a terminal would act on or not show, such as an escape."""
    if text.isprintable():
        return text
    return "".join(own if own.isprintable() else json.dumps(own)[1:-1] for own in text)


def _shortened(text: str) -> str:
    return text if len(text) <= _VALUE_SHOWN else text[:_VALUE_SHOWN] + "..."


def listing(choices: Iterable[str]) -> str:
    """Joins names with commas for a message, and abbreviates a long list."""
    names = [name if name.isprintable() and len(name) < 40 else quote(name) for name in choices]
    more = len(names) - _CHOICES_SHOWN
    return ", ".join(names[:_CHOICES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def suggestion(given: str, choices: Iterable[str]) -> str:
    """Returns ` Did you mean "..."?` for the closest choice, or "" if none is close."""
    folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(given.casefold()[:_VALUE_SHOWN], folded, n=1)
    return f" Did you mean {quote(folded[near[0]])}?" if near else ""


def unknown(kind: str, given: str, choices: Iterable[str]) -> str:
    """Returns a message that `given` is unknown, with the valid choices and a suggestion."""
    names = list(choices)
    return f"unknown {kind} {quote(given)}. Known: {listing(names)}.{suggestion(given, names)}"


def counted(count: int, noun: str) -> str:
    """Returns the count with the noun in singular or plural, such as "1 row" or "2 queries"."""
    plural = f"{noun[:-1]}ies" if noun.endswith("ry") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"
