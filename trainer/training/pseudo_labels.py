"""Guesses the labels of another domain's rows, from a classifier's logits and the rows' n-grams.

The classifier knows the words of the labelled domain. Naive Bayes, fitted to its surest guesses,
picks up the words that go with each label in the new domain, and corrects the other guesses. It
needs no TensorFlow.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

SHARES = (0.3, 0.5, 0.7, 0.8, 0.8, 0.8)
"""The share of each label's rows that is trusted in each round (Zou et al., 2018)."""
_FOLDS = 5
_ITERATIONS = 30
_MOST_COUNTS = 10_000_000
"""With many labels only the commonest n-grams are kept, to bound the table of their counts."""
_WEIGHT = 2.0
"""The n-grams' weight against the classifier's, if the two agree on every row."""


class Guesses(NamedTuple):
    labels: np.ndarray  # [rows]
    is_trusted: np.ndarray  # [rows]


def ngrams(texts: Sequence[np.ndarray], labels: int) -> scipy.sparse.csr_matrix:  # [rows, n-grams]
    """Marks each row's token ids and pairs of neighbouring ids, if another row has them too."""
    ids = (np.asarray(own, np.int64) + 1 for own in texts)
    keys = [np.unique(np.concatenate([own, own[:-1] << 32 | own[1:]])) for own in ids]
    _, columns, counts = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    splits = np.cumsum([0, *map(len, keys)])
    marks = scipy.sparse.csr_matrix((np.ones(len(columns), np.float32), columns, splits))
    common = np.argsort(-counts, kind="stable")[: min(np.sum(counts > 1), _MOST_COUNTS // labels)]
    return marks[:, common]


def guess(
    logits: np.ndarray,
    marks: scipy.sparse.csr_matrix,
    known_marks: scipy.sparse.csr_matrix,
    known_labels: np.ndarray,
    shares: np.ndarray | None = None,
) -> Guesses:
    """Returns a label for each unlabelled row of one domain, and whether to train on it.

    Args:
        logits: A classifier's logits for these rows [rows, labels].
        marks: Their n-grams.
        known_marks: The n-grams of the labelled rows, in the same columns.
        known_labels: The label ids of those rows.
        shares: Each label's share of this domain's rows, if that is known.
    """
    own, leaning = _standardised(logits)
    known = _counts(known_marks, known_labels, logits.shape[1])
    guesses = _decided(logits, shares, SHARES[0])
    for share in SHARES[1:]:
        other, _ = _standardised(_naive_bayes(marks, guesses, known))
        # N-grams that tell nothing, as of whether one text entails another, get no weight.
        weight = _WEIGHT * max(float(np.mean(own * other)), 0)
        guesses = _decided((own + weight * other) / (1 + weight) + leaning, shares, share)
    return guesses


def _counts(marks: scipy.sparse.csr_matrix, labels: np.ndarray, count: int) -> np.ndarray:
    return marks.T @ (labels[:, None] == np.arange(count)).astype(np.float32)  # [n-grams, labels]


def _naive_bayes(marks: scipy.sparse.csr_matrix, guesses: Guesses, known: np.ndarray) -> np.ndarray:
    """Scores each row without its own fold, since a row would only confirm its own guess."""
    count, folds = known.shape[1], np.arange(marks.shape[0]) % _FOLDS
    scores = np.zeros((len(folds), count))
    for fold in range(_FOLDS):
        is_read = guesses.is_trusted & (folds != fold)
        counts = 1 + known + _counts(marks[is_read], guesses.labels[is_read], count)
        scores[folds == fold] = marks[folds == fold] @ np.log(counts / counts.sum(0))
    return scores / np.sqrt(np.maximum(marks.getnnz(1), 1))[:, None]


def _standardised(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the scores less each label's mean, and those means, both over their deviation."""
    centred = scores - scores.mean(1, keepdims=True)
    means = centred.mean(0)
    deviation = max((centred - means).std(), 1e-9)
    return (centred - means) / deviation, means / deviation


def _decided(scores: np.ndarray, shares: np.ndarray | None, trusted: float) -> Guesses:
    scores = scores - scores.mean(1, keepdims=True)
    scores = _levelled(scores) if shares is None else _apportioned(scores, shares)
    labels, ordered = scores.argmax(1), np.sort(scores, 1)
    margins, is_trusted = ordered[:, -1] - ordered[:, -2], np.zeros(len(labels), bool)
    for label in np.unique(labels):
        [rows] = np.nonzero(labels == label)
        is_trusted[rows[np.argsort(-margins[rows])[: round(trusted * len(rows))]]] = True
    return Guesses(labels, is_trusted)


def _levelled(scores: np.ndarray) -> np.ndarray:
    """Shifts each label's scores until its own rows score as high as any other label's do.

    A new domain moves all scores towards some label. This undoes that as k-means would, by
    following the clusters, so a label that is really rare there stays rare.
    """
    levelled = scores
    for _ in range(_ITERATIONS):
        is_own = levelled.argmax(1)[:, None] == np.arange(scores.shape[1])
        sizes = is_own.sum(0)
        means = (scores * is_own).sum(0) / np.maximum(sizes, 1)
        levelled = scores - np.where(sizes > 0, means, means[sizes > 0].mean())
    return levelled


def _apportioned(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Shifts each label's scores until it wins its share of the rows."""
    shifted = scores.copy()
    for _ in range(_ITERATIONS):
        ordered = np.sort(shifted, 1)
        leads = shifted - np.where(shifted == ordered[:, -1:], ordered[:, -2:-1], ordered[:, -1:])
        cuts = [np.quantile(own, 1 - share) for own, share in zip(leads.T, shares, strict=True)]
        shifted -= np.array(cuts) / 2
    return shifted
