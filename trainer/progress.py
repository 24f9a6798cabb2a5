"""The events that report training's progress. They go through `logging`, so the log has them."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

logger = logging.getLogger("weft.progress")


@dataclass(frozen=True)
class Advanced:
    """A training step has finished."""

    step: int
    total: int
    loss: float
    """A running mean."""


@dataclass(frozen=True)
class Validated:
    """The model was measured on the validation rows."""

    step: int
    metric: str
    value: float
    is_best: bool


@dataclass(frozen=True)
class Noted:
    """A line of text to show the user."""

    text: str


@dataclass(frozen=True)
class Counted:
    """Some of a step's rows, or other units of work, are done."""

    done: int
    total: int
    unit: str = "rows"


Event = Advanced | Validated | Noted | Counted
_listeners: list[Callable[[Event], Event | None]] = []


def report(event: Event) -> None:
    if shown := _listeners[-1](event) if _listeners else event:
        logger.info("%s", shown, extra={"event": shown})


@contextlib.contextmanager
def intercepted(listener: Callable[[Event], Event | None]) -> Iterator[None]:
    """Passes each event to `listener`, which returns what to show, or raises to end the work."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()
