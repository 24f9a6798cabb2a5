"""Multinomial logistic regression on frozen vectors, and its out-of-fold predictions.

It needs no TensorFlow. The objective is scikit-learn's, and `inverse_penalty` is its `C`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

INVERSE_PENALTY = 100.0
"""Suits sentence vectors of unit length whose labels are mostly right. With noisy labels try 10."""
FOLDS = 5
_USUAL_VARIANCE = 0.7
"""The summed variance of the unit vectors that `INVERSE_PENALTY` suits."""
_MOST_ITERATIONS = 200
_TOLERANCE = 1e-5


class LinearProbe(NamedTuple):
    kernel: np.ndarray  # [size, labels]
    bias: np.ndarray  # [labels]

    def logits(self, vectors: np.ndarray) -> np.ndarray:  # [rows, labels]
        return vectors @ self.kernel + self.bias

    def probabilities(self, vectors: np.ndarray) -> np.ndarray:  # [rows, labels]
        return scipy.special.softmax(self.logits(vectors), axis=1)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Returns each row divided by its norm, in float32. A row of zeros stays as it is."""
    rows = np.asarray(vectors, np.float32)
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-12))


def fit(
    vectors: np.ndarray,
    labels: np.ndarray,
    label_count: int,
    *,
    inverse_penalty: float = INVERSE_PENALTY,
    weights: np.ndarray | None = None,
) -> LinearProbe:
    """Minimises the summed cross-entropy plus `|kernel|² / (2 inverse_penalty)` with L-BFGS.

    Args:
        vectors: The rows' features [rows, size], usually of unit length.
        labels: Each row's label, from 0 to below `label_count`.
        label_count: The number of labels. One that no row has gets a probability near 0.
        inverse_penalty: The higher, the closer the fit.
        weights: Each row's weight in the loss. By default 1.

    Returns:
        The fitted kernel and bias, in float32.
    """
    rows = np.arange(len(labels))
    weights = np.ones(len(rows), np.float32) if weights is None else weights.astype(np.float32)

    def cross_entropy(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logits -= logits.max(1, keepdims=True)
        own = logits[rows, labels]
        # Without the floor, denormal numbers make the next product many times slower.
        errors = np.exp(np.maximum(logits, -40, out=logits), out=logits)
        totals = errors.sum(1)
        loss = np.sum(weights * (np.log(totals) - own), dtype=float)
        errors *= (weights / totals)[:, None]
        errors[rows, labels] -= weights
        return loss, errors

    return _minimise(cross_entropy, vectors, weights, label_count, inverse_penalty)


def fit_head(
    vectors: np.ndarray, truth: np.ndarray, weights: np.ndarray, is_multi_label: bool = False
) -> LinearProbe:
    """Returns a probe that reads an encoder's vectors as they are, whatever their length.

    Args:
        vectors: The pooled vectors [rows, size].
        truth: 1 where a row has a label, and otherwise 0 [rows, labels].
        weights: Each row's weight, or with `is_multi_label` each row's for each label.
        is_multi_label: Whether each label has a sigmoid of its own.
    """
    units = unit_length(vectors)
    # What all vectors share would act as a bias that varies with their length, so it is left out.
    common = unit_length(units.mean(0))
    units -= np.outer(units @ common, common)
    # The vectors of some encoders lie in a narrow cone, where the usual penalty would be too high.
    inverse_penalty = INVERSE_PENALTY * _USUAL_VARIANCE / max(float(units.var(0).sum()), 1e-4)
    weights = (weights / max(weights.mean(), 1e-12)).astype(np.float32)

    def sigmoids(logits: np.ndarray) -> tuple[float, np.ndarray]:
        loss = np.sum(weights * (np.logaddexp(0, logits) - truth * logits), dtype=float)
        return loss, weights * (scipy.special.expit(np.maximum(logits, -40)) - truth)

    if is_multi_label:
        probe = _minimise(sigmoids, units, weights.mean(1), truth.shape[1], inverse_penalty)
    else:
        labels, count = truth.argmax(1), truth.shape[1]
        probe = fit(units, labels, count, inverse_penalty=inverse_penalty, weights=weights)
    # A sample may lack a rare label, whose bias would start too low for training to raise it.
    if (is_present := (truth * weights.reshape(len(truth), -1)).any(0)).any():
        probe.bias[~is_present] = probe.bias[is_present].min()
    kernel = probe.kernel - np.outer(common, common @ probe.kernel)
    return LinearProbe(kernel / np.linalg.norm(vectors, axis=1).mean(), probe.bias)


def _minimise(
    loss_of: Callable[[np.ndarray], tuple[float, np.ndarray]],
    vectors: np.ndarray,
    weights: np.ndarray,
    label_count: int,
    inverse_penalty: float,
) -> LinearProbe:
    """`loss_of` returns the summed loss of the logits, and its gradient by them."""
    centre = vectors.mean(0, dtype=np.float32)
    centred = np.asarray(vectors, np.float32) - centre
    # In a basis that evens out the loss's curvature, L-BFGS needs several times fewer iterations.
    curvature = 0.1 / label_count
    variances, axes = np.linalg.eigh((centred.T * weights) @ centred)
    stretch = (curvature * np.maximum(variances, 0) + 1 / inverse_penalty) ** -0.5
    stretch = np.append(stretch, (curvature * max(weights.sum(), 1)) ** -0.5).astype(np.float32)
    features = np.column_stack([centred @ axes, np.ones(len(vectors), np.float32)]) * stretch
    penalties = np.append(stretch[:-1] ** 2 / inverse_penalty, 0)[:, None]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        matrix = flat.reshape(-1, label_count)
        loss, errors = loss_of(features @ matrix.astype(np.float32))
        pull = penalties * matrix
        return loss + np.vdot(pull, matrix) / 2, (features.T @ errors + pull).ravel()

    options = {"maxiter": _MOST_ITERATIONS, "ftol": _TOLERANCE, "maxcor": 5}
    start = np.zeros(len(stretch) * label_count)
    found = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    matrix = (found.x.reshape(-1, label_count) * stretch[:, None]).astype(np.float32)
    kernel = axes @ matrix[:-1]
    return LinearProbe(kernel, matrix[-1] - centre @ kernel)


def assign_folds(
    labels: np.ndarray, folds: int = FOLDS, seed: int = 0, groups: np.ndarray | None = None
) -> np.ndarray:
    """Returns each row's fold, with every label spread evenly over the folds.

    Rows with the same value in `groups`, such as copies of one text, share a fold.
    """
    keys = np.arange(len(labels)) if groups is None else groups
    _, firsts, members = np.unique(keys, return_index=True, return_inverse=True)
    order = np.lexsort([np.random.default_rng(seed).random(len(firsts)), labels[firsts]])
    return (np.argsort(order) % folds)[members]


def held_out(fold_of_row: np.ndarray) -> Iterator[np.ndarray]:
    """Yields a mask of each fold's rows, unless that fold is the only one."""
    for fold in np.unique(fold_of_row):
        if not (is_held := fold_of_row == fold).all():
            yield is_held


def out_of_fold_probabilities(
    vectors: np.ndarray,
    labels: np.ndarray,
    label_count: int,
    *,
    folds: int = FOLDS,
    inverse_penalty: float = INVERSE_PENALTY,
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Returns each row's probabilities [rows, labels], from a probe that was fitted without it.

    Args:
        vectors: As for `fit`.
        labels: As for `fit`.
        label_count: As for `fit`.
        folds: The number of probes to fit.
        inverse_penalty: As for `fit`.
        groups: Rows with the same value are held out together.
        seed: The seed of the folds.
    """
    probabilities = np.full((len(labels), label_count), 1 / label_count, np.float32)
    for is_held in held_out(assign_folds(labels, folds, seed, groups)):
        probe = fit(
            vectors[~is_held], labels[~is_held], label_count, inverse_penalty=inverse_penalty
        )
        probabilities[is_held] = probe.probabilities(vectors[is_held])
    return probabilities
