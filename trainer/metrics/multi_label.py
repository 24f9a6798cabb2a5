"""Metrics for any number of labels a row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trainer.metrics.base import Examined, Metrics, ratio
from trainer.metrics.classification import LEAST_PROBABILITY, macro_mean, mean_area
from trainer.metrics.confidence import Confidences


class MultiLabelMetrics(Metrics):
    """An observation holds a row's true labels, its answered labels and its probabilities.

    Each of the three is in the order of `labels`. Before them come two counts: the true labels
    and the answered labels that are not among `labels`.
    """

    slow = frozenset({"auc"})
    unbounded = frozenset({"log_loss"})
    answers_labels = True

    def __init__(self, names: Sequence[str], labels: Sequence[str], threshold: float) -> None:
        super().__init__(names)
        self._labels, self._threshold = list(labels), threshold

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        (ids, rows), probabilities = targets["label"], answers["probabilities"]
        truth, unseen = np.zeros_like(probabilities), np.zeros((len(probabilities), 2))
        is_known = (rows >= 0) & (ids >= 0)
        truth[rows[is_known], ids[is_known]] = 1
        np.add.at(unseen[:, 0], rows[(rows >= 0) & (ids < 0)], 1)
        return np.hstack([unseen, truth, probabilities >= self._threshold, probabilities])

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        missed, stray = observations[:, :2].T
        truth, chosen, probabilities = np.split(observations[:, 2:], 3, axis=1)
        if name == "accuracy":
            return counts @ ((truth == chosen).all(1) & (missed + stray == 0)) / counts.sum(1)
        if name == "ece":
            return self.confidences(observations).calibration_error(counts)
        if name == "log_loss":
            return counts @ _losses(truth, probabilities) / counts.sum(1)
        if name == "auc":
            present = np.flatnonzero(truth.any(0))
            return mean_area(((truth[:, n] > 0, probabilities[:, n]) for n in present), counts)
        right, actual, claimed = (counts @ part for part in (truth * chosen, truth, chosen))
        if name == "f1_micro":
            return ratio(2 * right.sum(1), (actual + claimed).sum(1) + counts @ (missed + stray))
        return macro_mean(name, right, actual, claimed)

    def confidences(self, observations: np.ndarray) -> Confidences:
        """Returns the probability of each row's whole answered set, and whether that is right."""
        truth, chosen, probabilities = np.split(observations[:, 2:], 3, axis=1)
        is_right = (truth == chosen).all(1) & ~observations[:, :2].any(1)
        return Confidences(np.where(chosen, probabilities, 1 - probabilities).prod(1), is_right)

    def trivial(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        """Answers as many of the commonest labels as give the highest micro F1."""
        truth = np.split(observations[:, 2:], 3, axis=1)[0]
        shares = truth.mean(0)
        ranks = np.argsort(np.argsort(-shares, kind="stable"))
        f1 = np.sort(shares)[::-1].cumsum() / (shares.sum() + np.arange(len(shares)) + 1)
        answer = np.tile(np.concatenate([ranks <= f1.argmax(), shares]), (len(truth), 1))
        missed = observations[:, :2] * [1, 0]
        return {"the commonest labels": np.hstack([missed, truth, answer])}

    def examine(
        self, truth: Sequence[Any], answers: Mapping[str, np.ndarray], labels: Sequence[str]
    ) -> Examined:
        """Judges an export with any `labels`. A label that it lacks has the probability 0."""
        expected = [set(names.split("\n")) - {""} for names in truth]
        answered = [{name.decode() for name in row} - {""} for row in answers["labels"]]
        ours, places = set(self._labels), {name: place for place, name in enumerate(labels)}
        padded = np.pad(answers["probabilities"], [(0, 0), (0, 1)])
        probabilities = padded[:, [places.get(name, -1) for name in self._labels]]
        sides = (expected, answered)
        others = np.array([[len(row - ours) for row in side] for side in sides]).T
        marks = np.array([[[name in row for name in self._labels] for row in s] for s in sides])
        return Examined(
            np.hstack([others, *marks, probabilities]),
            (-_losses(marks[0], probabilities)).tolist(),
            [first == second for first, second in zip(*sides, strict=True)],
            *(["\n".join(sorted(row)) for row in side] for side in sides),
        )


def _losses(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    of_truth = np.where(truth > 0, probabilities, 1 - probabilities)
    return -np.log(np.maximum(of_truth, LEAST_PROBABILITY)).mean(1)
