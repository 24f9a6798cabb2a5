"""Chooses the rows to label next: those that a model is unsure of, and that differ."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

SHORTLIST_FACTOR = 5
"""The rows are chosen among this many times as many, which are the least sure ones."""


def uncertainty(probabilities: np.ndarray, is_multi_label: bool = False) -> np.ndarray:
    """Returns, for each row of `probabilities` [rows, labels], 0 if it is sure and 1 for a tie.

    That is 1 minus the margin between the two likeliest labels. With several labels a row, the
    margin is that between having and lacking the most doubtful label.
    """
    if is_multi_label:
        return 1 - np.abs(2 * probabilities - 1).min(1)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return 1 - (first - second)


def varied(vectors: np.ndarray, uncertainties: np.ndarray, count: int) -> np.ndarray:
    """Returns the numbers of `count` rows of a shortlist, the least sure first.

    The rows are clustered by k-means, with their uncertainties as weights, and each cluster gives
    the row nearest to its centre.
    """
    order = np.argsort(-uncertainties, kind="stable")
    if len(order) <= count:
        return order
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Equal vectors leave clusters empty.
        means = KMeans(count, n_init=1, max_iter=20, random_state=0)
        clusters = means.fit_predict(vectors, sample_weight=uncertainties + 1e-6)
    nearest = np.argsort(np.linalg.norm(vectors - means.cluster_centers_[clusters], axis=1))
    is_chosen = np.zeros(len(order), bool)
    is_chosen[nearest[np.unique(clusters[nearest], return_index=True)[1]]] = True
    is_chosen[order[~is_chosen[order]][: count - is_chosen.sum()]] = True
    return order[is_chosen[order]]
