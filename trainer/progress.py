"""The events that report training's progress. They go through `logging`, so the log has them."""

import logging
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


Event = Advanced | Validated | Noted


def report(event: Event) -> None:
    logger.info("%s", event, extra={"event": event})
