"""The confidence below which a classifier abstains, and the thresholds of several labels."""

import math
from typing import NamedTuple

import numpy as np
import scipy.special

LEAST_POSITIVES = 5
"""A label with fewer held-out rows takes the threshold that is best for all labels together."""
_GRID = np.linspace(-4, 4, 33)
"""The logits of the thresholds to choose from, which run from 0.02 to 0.98."""
_BLUR = 0.25


class Cutoff(NamedTuple):
    threshold: float
    """The least confidence that is answered."""
    answered: int
    """How many of the held-out rows have it."""
    right: int
    bound: float
    """The lower confidence bound of their precision."""
    is_met: bool


def precision_bound(right: np.ndarray, answered: np.ndarray, confidence: float) -> np.ndarray:
    """Returns the one-sided lower bound of a share, after Clopper and Pearson."""
    bound = scipy.special.betaincinv(np.maximum(right, 1e-9), answered - right + 1, 1 - confidence)
    return np.where(right > 0, bound, 0)


def rows_to_show(precision: float, confidence: float) -> int:
    """Returns how many right answers without a wrong one it takes to show a precision."""
    return math.ceil(math.log(1 - confidence) / math.log(precision))


def fit_cutoff(
    confidences: np.ndarray, is_right: np.ndarray, precision: float, confidence: float
) -> Cutoff:
    """Returns the lowest threshold that is shown to keep a precision.

    Taking the best of all thresholds would find one that passes by luck. So they are tested in a
    fixed sequence, downwards until one fails, which needs no correction for their number (Learn
    then Test, Angelopoulos et al., 2021). The sequence starts where the confidences themselves
    promise the highest bound.

    Args:
        confidences: The calibrated confidence of each held-out row's answer.
        is_right: Whether each answer is right.
        precision: The share of the answered rows that must be right.
        confidence: The chance with which that must hold on new rows.

    Returns:
        The threshold. If the first test fails, it is that test's, and `is_met` is false.
    """
    if not len(confidences):
        return Cutoff(1.0, 0, 0, 0.0, False)
    order = np.argsort(-confidences, kind="stable")
    ranked = confidences[order].astype(float)
    # No threshold can part rows of equal confidence.
    ends = np.flatnonzero(np.diff(ranked, append=-1))
    answered, right = ends + 1, np.cumsum(is_right[order])[ends]
    promised = precision_bound(np.cumsum(ranked)[ends], answered, confidence)
    bounds = precision_bound(right, answered, confidence)
    first = int(promised.argmax())
    passes = int(np.append(bounds[first:] >= precision, False).argmin())
    last = first + max(passes - 1, 0)
    # Just below the last answered row, which the export may round differently.
    threshold = max(ranked[ends[last]] - 1e-6, 0.0)
    return Cutoff(threshold, int(answered[last]), int(right[last]), float(bounds[last]), passes > 0)


def fit_label_thresholds(logits: np.ndarray, truth: np.ndarray) -> list[float]:
    """Returns for each label the probability threshold with the highest F1 on held-out rows.

    Args:
        logits: The calibrated logits [rows, labels].
        truth: 1 where a row has a label, and otherwise 0.
    """
    # A row near a threshold counts in part, so that the threshold keeps a margin on both sides.
    chosen = (scipy.special.expit((logits - level) / _BLUR) for level in _GRID)
    counts = np.array([[(own * truth).sum(0), own.sum(0)] for own in chosen])
    right, claimed, actual = counts[:, 0], counts[:, 1], truth.sum(0)  # [grid, labels]
    common = (right.sum(1) / (claimed.sum(1) + actual.sum() + 1e-9)).argmax()
    own = (right / (claimed + actual + 1e-9)).argmax(0)
    places = np.where(actual >= LEAST_POSITIVES, own, common if actual.any() else len(_GRID) // 2)
    return [round(float(value), 3) for value in scipy.special.expit(_GRID[places])]
