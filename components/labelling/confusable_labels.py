"""Finds the pairs of labels whose rows a model cannot tell apart."""

from typing import NamedTuple

import numpy as np
import scipy.stats

MOST_AUC = 0.75
"""Guessing has an AUC of 0.5."""
_LEAST_ROWS = 5
_RIVALS = 3


class Pair(NamedTuple):
    first: int
    second: int
    auc: float
    """The chance that a row of `first` leans more to it than a row of `second` does."""


def confusable_pairs(probabilities: np.ndarray, labels: np.ndarray) -> list[Pair]:
    """Returns the pairs by out-of-fold `probabilities` [rows, labels], the least distinct first."""
    members = [np.flatnonzero(labels == label) for label in range(probabilities.shape[1])]
    candidates = set()
    usual = probabilities.mean(0)
    for label, rows in enumerate(members):
        if len(rows) >= _LEAST_ROWS:
            # A rival is a label that these rows get more often than the other rows do.
            excess = probabilities[rows].mean(0) - usual
            rivals = np.argsort(-excess)[: _RIVALS + 1].tolist()
            candidates |= {(min(label, own), max(label, own)) for own in rivals if own != label}
    pairs = []
    for first, second in sorted(candidates):
        ours, theirs = members[first], members[second]
        if min(len(ours), len(theirs)) >= _LEAST_ROWS:
            both = probabilities[np.concatenate([ours, theirs])][:, [first, second]]
            ranks = scipy.stats.rankdata(np.log(both.astype(float) + 1e-30) @ [1, -1])
            auc = (ranks[: len(ours)].mean() - (len(ours) + 1) / 2) / len(theirs)
            if auc <= MOST_AUC:
                pairs.append(Pair(first, second, float(auc)))
    return sorted(pairs, key=lambda pair: pair.auc)
