"""Tests whether some rows are a sample of the distribution that a table of counts describes.

A chi-square test would cry wolf, since it takes every word for an independent draw, and every
repeat of a text for news. So the statistic is that of chi-square, and its distribution under
chance is simulated: each distinct text's deviation from the reference gets a random sign (a wild
bootstrap). That keeps whatever ties a text's words together.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

DRAWS = 1999
_DRAWS_AT_ONCE = 250


class Shift(NamedTuple):
    """How far two distributions are apart.

    Attributes:
        distance: The total variation: the share of the items that would have to change.
        noise: The distance that chance alone gives on average, at these sizes.
        p_value: The chance of so large a difference if nothing has changed.
    """

    distance: float
    noise: float
    p_value: float

    @property
    def excess(self) -> float:
        """An estimate of the true distance, without the part that is noise."""
        return max(self.distance**2 - self.noise**2, 0) ** 0.5


def shift_test(reference: np.ndarray, units: scipy.sparse.csr_array) -> Shift:
    """Compares counts with a reference, which is itself a sample.

    Args:
        reference: How often the reference has each value, [values].
        units: The same for each independent unit of the new data, [units, values].
    """
    found, sizes = np.ravel(units.sum(0)), np.ravel(units.sum(1))
    before, now = reference / reference.sum(), found / found.sum()
    weights = 1 / np.maximum(reference + found, 1)
    # The reference has sampling noise too, in inverse proportion to its size.
    scale = np.sqrt(1 + found.sum() / reference.sum()) / found.sum()
    draw, statistics, distances = np.random.default_rng(0), [], []
    for start in range(0, DRAWS, _DRAWS_AT_ONCE):
        signs = draw.choice([-1.0, 1.0], (len(sizes), min(_DRAWS_AT_ONCE, DRAWS - start)))
        moves = scale * (units.T @ signs - np.outer(before, sizes @ signs))  # [values, draws]
        statistics.append(weights @ moves**2)
        distances.append(np.abs(moves).sum(0) / 2)
    as_large = np.concatenate(statistics) >= weights @ (now - before) ** 2 * (1 - 1e-9)
    return Shift(
        distance=float(np.abs(now - before).sum() / 2),
        noise=float(np.concatenate(distances).mean()),
        p_value=float((1 + as_large.sum()) / (1 + DRAWS)),
    )
