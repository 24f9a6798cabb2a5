"""Metrics of pretraining: means over all masked pieces and all pairs, not over documents."""

from collections.abc import Mapping, Sequence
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

    def __init__(self, names: Sequence[str], vocabulary_size: int | None = None) -> None:
        super().__init__(names)
        self._vocabulary_size = vocabulary_size

    def trivial(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        if not (size := self._vocabulary_size):
            return {}
        masked, pairs = (observations[:, _SUMS.index(name)] for name in ("masked", "pairs"))
        sums = [masked * np.log(size), masked / size, masked, pairs / 2, pairs]
        return {"a random guess": np.column_stack(sums)}

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        nothing = np.zeros(len(answers["masked"]))
        return np.column_stack([answers.get(name, nothing) for name in _SUMS])

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return ratio(*(counts @ observations[:, _SUMS.index(part)] for part in _RATIOS[name]))
