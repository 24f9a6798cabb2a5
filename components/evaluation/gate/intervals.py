"""Turns bootstrap draws into confidence intervals that also hold on few rows."""

import functools
import math

import numpy as np
import scipy.stats

from schemas.artifacts.results import Estimate

RESAMPLES = 2000
TWO_SIDED = 0.025
"""The chance that each end of a two-sided 95% interval leaves out."""
_MOST_RESAMPLES = 200_000
_IN_A_TAIL = 50
"""The number of resamples beyond a bound. With fewer, the bound itself would vary by chance."""


def resamples_for(tail: float) -> int:
    """Returns how many resamples a bound needs that leaves out a chance of `tail`."""
    return min(max(RESAMPLES, int(_IN_A_TAIL / tail)), _MOST_RESAMPLES)


def set_interval(estimate: Estimate, draws: np.ndarray, tail: float, units: int) -> None:
    """Sets the percentile interval, widened for few units as Student's t is."""
    defined = draws[~np.isnan(draws)]
    if len(defined):
        level = _level(tail, units)
        estimate.low = float(np.quantile(defined, level, method="lower"))
        estimate.high = float(np.quantile(defined, 1 - level, method="higher"))


def allow_for_unseen(estimate: Estimate | None, tail: float, units: int, least: float) -> None:
    """Widens the interval of a value between `least` and 1 for the units that a sample misses.

    Resampling 30 right answers leaves no doubt at all. Yet a small share of all units could lie
    at either end of the scale, and none of them be in the sample.
    """
    if estimate and estimate.low is not None and estimate.high is not None:
        unseen = 1 - tail ** (1 / units) if units else 1
        estimate.low = min(estimate.low, estimate.value - unseen * (estimate.value - least))
        estimate.high = max(estimate.high, estimate.value + unseen * (1 - estimate.value))


def negated(estimate: Estimate) -> Estimate:
    low, high = (None if end is None else 0 - end for end in (estimate.high, estimate.low))
    return Estimate(value=0 - estimate.value, low=low, high=high)


@functools.lru_cache(maxsize=1024)
def _level(tail: float, units: int) -> float:
    if units < 2:
        return 0.0
    width = math.sqrt(units / (units - 1)) * scipy.stats.t.ppf(tail, units - 1)
    return float(scipy.stats.norm.cdf(width))
