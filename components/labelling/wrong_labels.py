"""Scores how likely each row's label is wrong, by probes that were fitted without the row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trainer import progress
from trainer.tasks import linear_probe

_FIRST_INVERSE_PENALTY = 10.0
"""A loose fit, which wrong labels cannot bend much."""
_TRUSTED_RATIO = 3
"""A row has its full weight if no label is over this many times as probable as its own."""
_FLOOR = np.float32(1e-30)


class Doubts(NamedTuple):
    scores: np.ndarray  # [rows]
    """From 0 to 1. Above 0.5, the probe prefers another answer to the row's label."""
    probabilities: np.ndarray  # [rows, labels]


def of_single_labels(
    vectors: np.ndarray, labels: np.ndarray, label_count: int, groups: np.ndarray | None = None
) -> Doubts:
    """Returns the doubts about rows that have one label each.

    A second cross-validation gives little weight to the rows that the first one doubts, so that
    wrong labels neither hide each other nor cast doubt on their right neighbours.

    Args:
        vectors: The rows' frozen vectors [rows, size].
        labels: Each row's label, from 0 to below `label_count`.
        label_count: The number of labels.
        groups: Rows with the same value, such as copies of one text, are held out together.
    """
    rows, count = np.arange(len(labels)), _counter(2 * linear_probe.FOLDS)
    folds = [linear_probe.assign_folds(labels, seed=seed, groups=groups) for seed in range(2)]
    weights = np.ones(len(rows))
    first = _out_of_fold(
        vectors, labels, label_count, folds[0], _FIRST_INVERSE_PENALTY, weights, count
    )
    weights = np.minimum(_TRUSTED_RATIO * first[rows, labels] / first.max(1), 1)
    # More labels need a closer fit to be told apart.
    inverse_penalty = min(_FIRST_INVERSE_PENALTY + label_count / 4, 30)
    second = _out_of_fold(vectors, labels, label_count, folds[1], inverse_penalty, weights, count)
    own = second[rows, labels].astype(float)
    second[rows, labels] = 0
    rival = np.maximum(second.max(1), _FLOOR)
    second[rows, labels] = own
    return Doubts(rival / (rival + own), second)


def of_label_sets(
    vectors: np.ndarray, present: np.ndarray, groups: np.ndarray | None = None
) -> Doubts:
    """Returns the doubts about rows that have any number of labels, as in `present` [rows, labels].

    Each label has a probe of its own. A row's score is the probability of its likeliest flaw,
    which is a label too many or a missing one.
    """
    count, columns = _counter(present.shape[1] * linear_probe.FOLDS), []
    weights, penalty = np.ones(len(present)), linear_probe.INVERSE_PENALTY / 3
    for has_label in present.T.astype(int):
        folds = linear_probe.assign_folds(has_label, groups=groups)
        columns.append(_out_of_fold(vectors, has_label, 2, folds, penalty, weights, count)[:, 1])
    probabilities = np.column_stack(columns)
    return Doubts(np.abs(present - probabilities).max(1), probabilities)


def _out_of_fold(
    vectors: np.ndarray,
    labels: np.ndarray,
    label_count: int,
    folds: np.ndarray,
    inverse_penalty: float,
    weights: np.ndarray,
    count: Callable[[], None],
) -> np.ndarray:
    probabilities = np.full((len(labels), label_count), 1 / label_count, np.float32)
    for is_held in linear_probe.held_out(folds):
        probe = linear_probe.fit(
            vectors[~is_held],
            labels[~is_held],
            label_count,
            inverse_penalty=inverse_penalty,
            weights=weights[~is_held],
        )
        probabilities[is_held] = probe.probabilities(vectors[is_held])
        count()
    return probabilities


def _counter(total: int) -> Callable[[], None]:
    """Returns a function that reports one more finished fit at each call."""
    done = iter(range(1, total + 1))
    return lambda: progress.report(progress.Counted(next(done), total, "fits"))
