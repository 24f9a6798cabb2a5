"""Metrics for a number a row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trainer.metrics.base import Examined, Metrics, by_group, ratio


class RegressionMetrics(Metrics):
    """Compares the answer `score` with the target `label`."""

    unbounded = frozenset({"mae", "rmse", "pearson", "spearman"})

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.column_stack([targets["label"], answers["score"]]).astype(float)

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        labels, scores = observations.T
        if name == "mae":
            return counts @ np.abs(labels - scores) / counts.sum(1)
        if name == "rmse":
            return np.sqrt(counts @ np.square(labels - scores) / counts.sum(1))
        sides = [_ranks(side, counts) if name == "spearman" else side for side in (labels, scores)]
        first, second = (_centred(side, counts) for side in sides)
        spreads = (counts * first**2).sum(1) * (counts * second**2).sum(1)
        return ratio((counts * first * second).sum(1), np.sqrt(spreads))

    def trivial(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        """Includes the median, since that is the constant with the lowest absolute error."""
        labels = np.split(observations, 2, 1)[0]
        constants = {"the mean": labels.mean(0), "the median": np.median(labels, 0)}
        return {
            title: np.hstack([labels, np.tile(constant, (len(labels), 1))])
            for title, constant in constants.items()
        }

    def examine(
        self, truth: Sequence[Any], answers: Mapping[str, np.ndarray], labels: Sequence[str]
    ) -> Examined:
        observations = self.observe({"label": truth}, answers)
        sides = np.split(observations, 2, 1)
        errors = np.abs(sides[0] - sides[1]).mean(1)
        expected, answered = (
            [", ".join(f"{n:.5g}" for n in row) for row in side] for side in sides
        )
        return Examined(observations, (-errors).tolist(), [None] * len(errors), expected, answered)


class SeveralTargetsMetrics(RegressionMetrics):
    """`label` is [rows, targets]. A metric is the mean of each target's."""

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        truth = getattr(targets["label"], "values", targets["label"])
        return super().observe({"label": np.asarray(truth)}, answers)

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        each, count = super().weighted, observations.shape[1] // 2
        return np.mean([each(name, observations[:, n::count], counts) for n in range(count)], 0)


def _ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:  # [samples, units]
    """Equal values share the mean of their ranks."""
    levels, places = np.unique(values, return_inverse=True)
    totals = by_group(counts, places, len(levels))
    return (totals.cumsum(1) - totals / 2)[:, places]


def _centred(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    # From the first value, so that a constant comes out as exactly 0 and its correlation undefined.
    shifted = values - values[..., :1]
    return shifted - (counts * shifted).sum(1, keepdims=True) / counts.sum(1, keepdims=True)
