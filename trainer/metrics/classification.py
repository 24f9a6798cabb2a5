"""Metrics for one label a row. Every row counts once, whatever its weight in training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from trainer.metrics.base import Metrics, ratio

UNSEEN = -1
"""A label that no training row has takes this id, or a lower one. It is always answered wrongly."""

_LEAST_PROBABILITY = 1e-7


class ClassificationMetrics(Metrics):
    slow = frozenset({"auc"})
    unbounded = frozenset({"log_loss"})

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.column_stack([targets["label"], answers["probabilities"]]).astype(np.float32)

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        labels, probabilities = observations[:, 0].astype(int), observations[:, 1:]
        if name == "auc":
            return _mean_area(labels, probabilities, counts)
        if name == "log_loss":
            losses = -np.log(np.maximum(of_label(observations), _LEAST_PROBABILITY))
            return counts @ losses / counts.sum(1)
        predicted = probabilities.argmax(1)
        if name == "accuracy":
            return counts @ (predicted == labels) / counts.sum(1)

        classes, ids = np.unique([labels, predicted], return_inverse=True)
        truth, guesses = ids.reshape(2, -1)
        actual, claimed = (_by_group(counts, part, len(classes)) for part in (truth, guesses))
        right = _by_group(counts * (truth == guesses), truth, len(classes))
        totals = {"precision_macro": claimed, "recall_macro": actual}.get(name)
        by_class = ratio(right, (actual + claimed) / 2 if totals is None else totals, 0)
        # The mean is over the labels that the rows have.
        return (by_class * (actual > 0)).sum(1) / (actual > 0).sum(1)


def of_label(observations: np.ndarray) -> np.ndarray:
    """Gives the probability that each row's true label got."""
    labels = observations[:, 0].astype(int)
    chosen = observations[np.arange(len(labels)), 1 + np.maximum(labels, 0)]
    return np.where(labels <= UNSEEN, 0, chosen).astype(float)


def _by_group(counts: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:  # [samples, size]
    units = np.arange(len(groups))
    return counts @ scipy.sparse.csr_matrix(
        (np.ones(len(units)), (units, groups)), (len(units), size)
    )


def _mean_area(labels: np.ndarray, probabilities: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The area under the ROC curve of each label against the rest, averaged over the labels."""
    total, defined = np.zeros(len(counts)), np.zeros(len(counts))
    for label in np.unique(labels[labels > UNSEEN]):
        levels, ranks = np.unique(probabilities[:, label], return_inverse=True)
        positives = _by_group(counts * (labels == label), ranks, len(levels))
        negatives = _by_group(counts * (labels != label), ranks, len(levels))
        beaten = negatives.cumsum(1) - negatives / 2
        pairs = positives.sum(1) * negatives.sum(1)
        total += ratio((positives * beaten).sum(1), pairs, 0)
        defined += pairs > 0
    return ratio(total, defined)
