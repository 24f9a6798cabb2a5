"""Intervals for a metric and its change, from paired resamples of the eval rows or queries."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from components.evaluation.gate import intervals
from components.evaluation.gate.entities import EntityAnswers
from components.evaluation.gate.per_label import LabelAnswers
from schemas.artifacts.results import Comparison, Estimate
from trainer.metrics.base import Metrics

_CELLS = 4_000_000
"""The most resampled counts that are held in memory at once."""


@dataclass(frozen=True)
class Sample:
    """The observations of the candidate and of the baseline on the same units."""

    metrics: Metrics
    candidate: np.ndarray
    baseline: np.ndarray | None
    labels: LabelAnswers | EntityAnswers | None = None
    """The true and the answered labels, for a task that has them."""
    references: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The observations of other rankers, such as BM25, by title."""
    origins: np.ndarray | None = None
    """For a part of a sample: each unit's place in the whole one."""

    def __len__(self) -> int:
        return len(self.candidate)

    def take(self, units: Sequence[int] | np.ndarray) -> "Sample":
        """Returns the sample of the units at these places."""
        chosen = np.asarray(units, int)
        return Sample(
            self.metrics,
            self.candidate[chosen],
            None if self.baseline is None else self.baseline[chosen],
            self.labels and self.labels.take(chosen),
            {title: numbers[chosen] for title, numbers in self.references.items()},
            chosen if self.origins is None else self.origins[chosen],
        )

    def where(self, is_kept: np.ndarray) -> "Sample":
        """Returns what is left of this sample if the whole one keeps only the marked units."""
        part = self.take(np.flatnonzero(is_kept if self.origins is None else is_kept[self.origins]))
        return replace(part, origins=np.cumsum(is_kept)[part.origins] - 1)

    @functools.cached_property
    def values(self) -> dict[str, float]:
        return self.metrics.measure(self.candidate)

    @functools.cached_property
    def baseline_values(self) -> dict[str, float]:
        return {} if self.baseline is None else self.metrics.measure(self.baseline)

    @property
    def has_one_label(self) -> bool:
        """Whether all rows have the same true labels."""
        return self.labels is not None and self.labels.are_all_alike

    def compare(self, name: str, tail: float | None = intervals.TWO_SIDED) -> Comparison:
        """Returns both models' values of a metric, and the change between them.

        Args:
            name: The metric.
            tail: The chance that each end of an interval leaves out. None computes no intervals.
        """
        value, before = self.values[name], self.baseline_values.get(name)
        comparison = Comparison(candidate=Estimate(value=value), baseline=before)
        if before is not None:
            comparison.change = Estimate(value=value - before)
        if tail is None or math.isnan(value) or len(self) < 2:
            return comparison
        key = name, intervals.resamples_for(tail)
        if key not in self._draws:
            self._draws[key] = self._resampled(*key)
        draws = self._draws[key]
        intervals.set_interval(comparison.candidate, draws[0], tail, len(self))
        if comparison.change and not math.isnan(comparison.change.value):
            intervals.set_interval(comparison.change, draws[0] - draws[1], tail, len(self))
        if name not in self.metrics.unbounded:
            units = self.metrics.counted(name, self.candidate)
            intervals.allow_for_unseen(comparison.candidate, tail, units, 0)
            intervals.allow_for_unseen(comparison.change, tail, units, -1)
        return comparison

    @functools.cached_property
    def _draws(self) -> dict[tuple[str, int], np.ndarray]:
        """The resampled metrics so far, which the rules and the report share."""
        return {}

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
