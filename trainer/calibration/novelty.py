"""Tells text that is unlike any training text, by its vector's cosine to the nearest prototype.

A prototype is the mean of a cluster of one label's rows, so an export need not hold every row.
"""

import math

import numpy as np

MOST_PROTOTYPES = 512
"""More labels than this still get one each."""
_ROWS_EACH = 4
_ROUNDS = 10


def fit_prototypes(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:  # [prototypes, size]
    """Clusters the vectors of each label by spherical k-means, and returns the unit centres."""
    rows_each, vectors = max(_ROWS_EACH, len(labels) / MOST_PROTOTYPES), _unit(vectors)
    draw, centres = np.random.default_rng(0), []
    for label in np.unique(labels):
        own = vectors[labels == label]
        means = draw.choice(own, max(int(len(own) / rows_each), 1), replace=False)
        for _ in range(_ROUNDS):
            nearest = (own @ means.T).argmax(1)
            means = _unit((np.unique(nearest)[:, None] == nearest) @ own)
        centres.append(means)
    return np.concatenate(centres)


def similarities(vectors: np.ndarray, prototypes: np.ndarray) -> np.ndarray:  # [rows]
    """Returns each vector's cosine to its nearest prototype."""
    return (_unit(vectors) @ prototypes.T).max(1)


def least_similarity(held_out: np.ndarray, share: float) -> float:
    """Returns the cosine that, on average, at most `share` of new ordinary rows fall below.

    It is the conformal quantile of the held-out rows' cosines, or their least if they are too few.
    """
    rank = max(math.floor(share * (len(held_out) + 1)), 1)
    return float(np.sort(held_out)[rank - 1]) - 1e-5


def _unit(vectors: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.maximum(norms, 1e-12)).astype(np.float32)
