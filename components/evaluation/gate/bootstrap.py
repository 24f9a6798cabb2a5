"""Intervals for a metric and its change, by resampling units: the same ones for both models."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import scipy.stats

from schemas.artifacts.results import Comparison, Estimate
from trainer.metrics.base import Metrics

RESAMPLES = 2000
_MOST_RESAMPLES = 200_000
_IN_A_TAIL = 50
"""Resamples beyond a bound. With fewer, the bound itself would be a matter of chance."""
_CELLS = 4_000_000
_TWO_SIDED = 0.025


@dataclass(frozen=True)
class Sample:
    """Both models' observations of some units."""

    metrics: Metrics
    candidate: np.ndarray
    baseline: np.ndarray | None

    def __len__(self) -> int:
        return len(self.candidate)

    def take(self, units: list[int]) -> "Sample":
        baseline = None if self.baseline is None else self.baseline[units]
        return Sample(self.metrics, self.candidate[units], baseline)

    @functools.cached_property
    def values(self) -> dict[str, float]:
        return self.metrics.measure(self.candidate)

    @functools.cached_property
    def baseline_values(self) -> dict[str, float]:
        return {} if self.baseline is None else self.metrics.measure(self.baseline)

    def compare(self, name: str, tail: float | None = _TWO_SIDED) -> Comparison:
        """Each end of an interval leaves out a chance of `tail`. None gives no intervals."""
        value, before = self.values[name], self.baseline_values.get(name)
        comparison = Comparison(candidate=Estimate(value=value), baseline=before)
        if before is not None:
            comparison.change = Estimate(value=value - before)
        if tail is None or math.isnan(value) or len(self) < 2:
            return comparison
        draws = self._resampled(name, min(max(RESAMPLES, int(_IN_A_TAIL / tail)), _MOST_RESAMPLES))
        _set_interval(comparison.candidate, draws[0], tail, len(self))
        if comparison.change and not math.isnan(comparison.change.value):
            _set_interval(comparison.change, draws[0] - draws[1], tail, len(self))
        if name not in self.metrics.unbounded:
            unseen = 1 - tail ** (1 / len(self))
            _allow_for(unseen, comparison.candidate, 0)
            _allow_for(unseen, comparison.change, -1)
        return comparison

    def _resampled(self, name: str, resamples: int) -> np.ndarray:  # [models, resamples]
        models = [part for part in (self.candidate, self.baseline) if part is not None]
        draw, units, parts = np.random.default_rng(0), len(self), []
        at_once = max(_CELLS // units, 1)
        for done in range(0, resamples, at_once):
            rows = min(at_once, resamples - done)
            picks = draw.integers(units, size=(rows, units)) + units * np.arange(rows)[:, None]
            counts = np.bincount(picks.ravel(), minlength=rows * units).reshape(rows, units)
            parts.append(
                [self.metrics.weighted(name, part, counts.astype(float)) for part in models]
            )
        return np.concatenate(parts, axis=1)


def _set_interval(estimate: Estimate, draws: np.ndarray, tail: float, units: int) -> None:
    """Plain percentiles are too narrow on few units, so they widen as Student's t does."""
    defined = draws[~np.isnan(draws)]
    if len(defined):
        width = math.sqrt(units / (units - 1)) * scipy.stats.t.ppf(tail, units - 1)
        level = scipy.stats.norm.cdf(width)
        estimate.low = float(np.quantile(defined, level, method="lower"))
        estimate.high = float(np.quantile(defined, 1 - level, method="higher"))


def _allow_for(unseen: float, estimate: Estimate | None, least: float) -> None:
    """Resampling 30 right answers gives no doubt at all. Yet a share `unseen` of all units could
    lie at either end of the scale, from `least` to 1, and still be missed by the sample.
    """
    if estimate and estimate.low is not None and estimate.high is not None:
        estimate.low = min(estimate.low, estimate.value - unseen * (estimate.value - least))
        estimate.high = max(estimate.high, estimate.value + unseen * (1 - estimate.value))
