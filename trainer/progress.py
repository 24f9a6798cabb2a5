"""Tells whoever watches a run how training goes. It travels by `logging`, so logs have it too."""

import logging
from dataclasses import dataclass

logger = logging.getLogger("weft.progress")


@dataclass(frozen=True)
class Advanced:
    step: int
    total: int
    loss: float
    """A running mean."""


@dataclass(frozen=True)
class Validated:
    step: int
    metric: str
    value: float
    is_best: bool


@dataclass(frozen=True)
class Noted:
    text: str


Event = Advanced | Validated | Noted


def report(event: Event) -> None:
    logger.info("%s", event, extra={"event": event})
