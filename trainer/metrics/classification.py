"""Metrics for one label a row. Every row counts once, whatever its weight in training."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from trainer.metrics.base import Examined, Metrics, by_group, ratio
from trainer.metrics.confidence import Confidences

UNSEEN = -1
"""A label that no training row has takes this id, or a lower one. It is always answered wrongly."""
NO_LABEL = -(2**24)
"""The id of a row without a label, which is not measured. float32 holds 24 bits."""

LEAST_PROBABILITY = 1e-7


class ClassificationMetrics(Metrics):
    slow = frozenset({"auc"})
    unbounded = frozenset({"log_loss"})
    answers_labels = True

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.column_stack([targets["label"], answers["probabilities"]]).astype(np.float32)

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        labels, probabilities = observations[:, 0].astype(int), observations[:, 1:]
        if name == "auc":
            present = np.unique(labels[labels > UNSEEN])
            return mean_area(((labels == n, probabilities[:, n]) for n in present), counts)
        if name == "log_loss":
            losses = -np.log(np.maximum(of_label(observations), LEAST_PROBABILITY))
            return counts @ losses / counts.sum(1)
        if name == "ece":
            return _confidences(observations).calibration_error(counts)
        predicted = probabilities.argmax(1)
        if name == "accuracy":
            return counts @ (predicted == labels) / counts.sum(1)

        classes, ids = np.unique([labels, predicted], return_inverse=True)
        truth, guesses = ids.reshape(2, -1)
        actual, claimed = (by_group(counts, part, len(classes)) for part in (truth, guesses))
        right = by_group(counts * (truth == guesses), truth, len(classes))
        return macro_mean(name, right, actual, claimed)

    def confidences(self, observations: np.ndarray) -> Confidences:
        return _confidences(observations)

    def trivial(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        labels = observations[:, 0].astype(int)
        counts = np.bincount(labels[labels > UNSEEN], minlength=observations.shape[1] - 1)
        shares = np.tile(counts / len(labels), (len(labels), 1))
        return {"the commonest label": np.column_stack([labels, shares])}

    def measure(self, observations: np.ndarray) -> dict[str, float]:
        return super().measure(observations[observations[:, 0] != NO_LABEL])

    def examine(
        self, truth: Sequence[Any], answers: Mapping[str, np.ndarray], labels: Sequence[str]
    ) -> Examined:
        ids = {name: index for index, name in enumerate(labels)}
        # Each unseen label is a class of its own in the macro means.
        numbers = [ids.get(name, UNSEEN - zlib.crc32(name.encode()) % 2**23) for name in truth]
        observations = self.observe({"label": numbers}, answers)
        answered = [name.decode() for name in answers["label"]]
        correct = [ours == theirs for ours, theirs in zip(answered, truth, strict=True)]
        return Examined(observations, of_label(observations).tolist(), correct, truth, answered)


class BinaryMetrics(ClassificationMetrics):
    """Compares the answer `probability` with a `label` of 0 or 1."""

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        both = np.column_stack([1 - answers["probability"], answers["probability"]])
        return super().observe(targets, {"probabilities": both})

    def examine(
        self, truth: Sequence[Any], answers: Mapping[str, np.ndarray], labels: Sequence[str]
    ) -> Examined:
        answered = np.where(answers["probability"] > 0.5, b"1", b"0")
        names = [f"{label:.0f}" for label in truth]
        return super().examine(names, {**answers, "label": answered}, ["0", "1"])


class _WithLastColumn(ClassificationMetrics):
    """Observes one more number after the probabilities, which is 0 for a trivial answer."""

    def confidences(self, observations: np.ndarray) -> Confidences:
        return super().confidences(observations[:, :-1])

    def trivial(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        plain = super().trivial(observations[:, :-1])
        return {title: np.pad(numbers, [(0, 0), (0, 1)]) for title, numbers in plain.items()}


class AbstentionMetrics(_WithLastColumn):
    """`coverage` is the share of rows that are answered, and `answered_accuracy` their accuracy.

    The other metrics judge the likeliest label of every row. A model without the output
    `abstained`, such as an earlier version, answers every row.
    """

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        plain = super().observe(targets, answers)
        return np.column_stack([plain, answers.get("abstained", np.zeros(len(plain), bool))])

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        is_answered = observations[:, -1] == 0
        if name == "coverage":
            return counts @ is_answered / counts.sum(1)
        if name == "answered_accuracy":
            is_right = self.confidences(observations).is_right
            return ratio(counts @ (is_answered & is_right), counts @ is_answered)
        return super().weighted(name, observations[:, :-1], counts)

    def counted(self, name: str, observations: np.ndarray) -> int:
        is_left_out = (observations[:, -1] > 0) & (name == "answered_accuracy")
        return int((~is_left_out).sum())


class ConfidenceMetrics(_WithLastColumn):
    """`confident_accuracy` is the accuracy on the half of the rows with the higher `confidence`."""

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.column_stack([super().observe(targets, answers), answers["confidence"]])

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        plain = observations[:, :-1]
        if name != "confident_accuracy":
            return super().weighted(name, plain, counts)
        levels, ranks = np.unique(-observations[:, -1], return_inverse=True)
        totals = by_group(counts, ranks, len(levels))
        room = counts.sum(1, keepdims=True) / 2 - (totals.cumsum(1) - totals)
        # Rows that tie at the middle share what is left of the half.
        shares = ratio(np.clip(room, 0, totals), totals, 0)
        return super().weighted("accuracy", plain, counts * shares[:, ranks])


def _confidences(observations: np.ndarray) -> Confidences:
    probabilities = observations[:, 1:]
    return Confidences(probabilities.max(1), probabilities.argmax(1) == observations[:, 0])


def of_label(observations: np.ndarray) -> np.ndarray:
    """Returns the probability that each row's true label got."""
    labels = observations[:, 0].astype(int)
    chosen = observations[np.arange(len(labels)), 1 + np.maximum(labels, 0)]
    return np.where(labels <= UNSEEN, 0, chosen).astype(float)


def macro_mean(name: str, right: np.ndarray, actual: np.ndarray, claimed: np.ndarray) -> np.ndarray:
    """Precision, recall or F1 from counts [samples, labels], over the labels that the rows have."""
    totals = {"precision_macro": claimed, "recall_macro": actual}.get(name)
    by_label = ratio(right, (actual + claimed) / 2 if totals is None else totals, 0)
    return ratio((by_label * (actual > 0)).sum(1), (actual > 0).sum(1))


def mean_area(labels: Iterable[tuple[np.ndarray, np.ndarray]], counts: np.ndarray) -> np.ndarray:
    """The mean area under the ROC curve. Each label gives which units have it, and its scores."""
    total, defined = np.zeros(len(counts)), np.zeros(len(counts))
    for is_positive, scores in labels:
        levels, ranks = np.unique(scores, return_inverse=True)
        positives = by_group(counts * is_positive, ranks, len(levels))
        negatives = by_group(counts * ~is_positive, ranks, len(levels))
        beaten = negatives.cumsum(1) - negatives / 2
        pairs = positives.sum(1) * negatives.sum(1)
        total += ratio((positives * beaten).sum(1), pairs, 0)
        defined += pairs > 0
    return ratio(total, defined)
