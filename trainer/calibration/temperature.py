"""Temperature scaling (Guo et al., 2017): one divisor of all logits, which changes no answer."""

import math

import numpy as np
import scipy.optimize
import scipy.special

_RANGE = math.log(50)


def log_probabilities(logits: np.ndarray, is_multi_label: bool) -> np.ndarray:
    """Returns [rows, choices, options]: one choice among the labels, or yes and no for each."""
    if is_multi_label:
        return scipy.special.log_expit(np.stack([logits, -logits], 2))
    return scipy.special.log_softmax(logits, axis=1)[:, None]


def fit_temperature(logits: np.ndarray, truth: np.ndarray, is_multi_label: bool = False) -> float:
    """Returns the temperature that makes the held-out labels likeliest.

    Args:
        logits: The held-out rows' logits [rows, labels].
        truth: 1 where a row has a label, and otherwise 0. A row of zeros counts only with
            `is_multi_label`.
        is_multi_label: Whether each label has a sigmoid of its own.
    """
    targets = np.stack([truth, 1 - truth], 2) if is_multi_label else truth[:, None]
    # Platt's smoothing: rows that are all answered rightly do not prove that the next one will be.
    doubt = 1 / (targets.sum() + 2)
    others = (targets.sum(2, keepdims=True) - targets) / (targets.shape[2] - 1)
    targets = (1 - doubt) * targets + doubt * others

    def loss(log_temperature: float) -> float:
        chances = log_probabilities(logits / math.exp(log_temperature), is_multi_label)
        # The second term is a weak prior, which decides only where the rows say next to nothing.
        return log_temperature**2 / 8 - float(np.sum(targets * chances, dtype=float))

    found = scipy.optimize.minimize_scalar(loss, bounds=(-_RANGE, _RANGE), options={"xatol": 1e-3})
    return float(f"{math.exp(found.x):.4g}")
