"""Tracks which checkpoint has the best validation metrics so far."""

import math
from collections.abc import Mapping

from schemas.artifacts.progress import Validations


class BestCheckpointTracker:
    """Compares by the monitored metric, and breaks ties by the task's other metrics in order."""

    def __init__(self, directions: Mapping[str, str], monitor: str | None) -> None:
        self.monitor = monitor or next(iter(directions))
        signs = {name: 1 if better == "higher" else -1 for name, better in directions.items()}
        self._signs = {self.monitor: signs[self.monitor], **signs}

    def after(self, before: Validations, step: int, metrics: dict[str, float]) -> Validations:
        if not before.best and all(map(math.isnan, metrics.values())):
            return before.model_copy(update={"last_step": step})  # no row could be scored
        if not before.best or self._rank(metrics) > self._rank(before.best):
            return Validations(last_step=step, best_step=step, best=metrics)
        return before.model_copy(update={"last_step": step, "misses": before.misses + 1})

    def _rank(self, metrics: dict[str, float]) -> list[float]:
        scores = (sign * metrics[name] for name, sign in self._signs.items())
        return [-math.inf if math.isnan(score) else score for score in scores]
