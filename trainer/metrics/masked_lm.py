"""Metrics of pretraining: means over all masked pieces and all pairs, not over documents."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trainer.metrics.base import Metrics, ratio

_SUMS = ("loss", "restored", "masked", "pairs_right", "pairs")
_RATIOS = {
    "masked_lm_loss": ("loss", "masked"),
    "masked_lm_accuracy": ("restored", "masked"),
    "next_sentence_accuracy": ("pairs_right", "pairs"),
}


class MaskedLmMetrics(Metrics):
    unbounded = frozenset({"masked_lm_loss"})

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        nothing = np.zeros(len(answers["masked"]))
        return np.column_stack([answers.get(name, nothing) for name in _SUMS])

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return ratio(*(counts @ observations[:, _SUMS.index(part)] for part in _RATIOS[name]))
