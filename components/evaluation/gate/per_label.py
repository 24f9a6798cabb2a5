"""Precision, recall and F1 of single labels, for rows with one label or with several."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from components.evaluation.gate import intervals
from schemas.artifacts.results import Comparison, Estimate, LabelResult
from schemas.sections.gate import LABEL_METRICS
from trainer.metrics.base import ratio

# For one label, a row is of one of eight kinds. Bit 0 of the kind says that the row has the label,
# bit 1 that the candidate answered it, and bit 2 that the baseline did.
_IS_TRUE, *_IS_ANSWERED = ((np.arange(8) >> bit) & 1 for bit in range(3))
_TOTALS = {"precision": [0, 0, 1.0], "recall": [0, 1.0, 0], "f1": [0, 0.5, 0.5]}
"""What each metric divides by, as weights of the right, true and answered counts."""


@dataclass(frozen=True)
class LabelSample:
    """How many rows are of each kind for one label, which is all that its bootstrap needs."""

    kinds: tuple[int, ...]
    has_baseline: bool

    def __len__(self) -> int:
        """Returns how often the rows have the label."""
        return int(self.kinds @ self.tallies[0][:, 1])

    @property
    def tallies(self) -> list[np.ndarray]:
        """For each model, [kinds, 3]: a row's right, true and answered counts of the label."""
        models = _IS_ANSWERED[: 1 + self.has_baseline]
        return [np.column_stack([_IS_TRUE & own, _IS_TRUE, own]) for own in models]

    @property
    def has_one_label(self) -> bool:
        """Whether all rows have the label."""
        return len(self) == sum(self.kinds)

    def compare(self, name: str, tail: float | None = intervals.TWO_SIDED) -> Comparison:
        """Returns both models' metric, as `Sample.compare` does."""
        models, counts = self.tallies, np.array([self.kinds])
        value, *before = (float(_metric(name, counts, model)[0]) for model in models)
        comparison = Comparison(candidate=Estimate(value=value))
        if before:
            comparison.baseline, comparison.change = before[0], Estimate(value=value - before[0])
        if tail is None:
            return comparison
        resampled = _resampled(self.kinds, intervals.resamples_for(tail))
        units = [int(_denominator(name, counts, model)[0]) for model in models]
        # A resample that happens to miss all of the metric's rows says nothing about it.
        draws = [
            _metric(name, resampled, model, np.nan if rows else 0)
            for model, rows in zip(models, units, strict=True)
        ]
        intervals.set_interval(comparison.candidate, draws[0], tail, units[0])
        intervals.allow_for_unseen(comparison.candidate, tail, units[0], 0)
        if comparison.change:
            # A baseline that never gave the label has a precision of 0 without any doubt.
            fewest = min(units[0], units[1] or units[0])
            intervals.set_interval(comparison.change, draws[0] - draws[1], tail, fewest)
            intervals.allow_for_unseen(comparison.change, tail, fewest, -1)
        return comparison


class LabelResults:
    """Makes the report's table from the sample of each label."""

    samples: dict[str, LabelSample]

    def results(self) -> list[LabelResult]:
        """Returns the report's table of labels, the lowest F1 first."""

        @functools.cache  # rare labels mostly have the same counts
        def compared(sample: LabelSample) -> dict[str, Comparison]:
            return {name: sample.compare(name) for name in LABEL_METRICS}

        results = [
            LabelResult(label=label, rows=len(sample), **compared(sample))
            for label, sample in self.samples.items()
        ]
        return sorted(results, key=lambda result: result.f1.candidate.value)


@dataclass(frozen=True)
class LabelAnswers(LabelResults):
    """The labels that each row has, and those that each model answered."""

    names: list[str]
    kinds: scipy.sparse.csr_matrix  # [rows, labels]
    has_baseline: bool

    @classmethod
    def of(
        cls, expected: Sequence[str], candidate: Sequence[str], baseline: Sequence[str] | None
    ) -> "LabelAnswers":
        """Takes one text for each row, with a label on each line."""
        sides = [expected, candidate, *([] if baseline is None else [baseline])]
        texts = {text: place for place, text in enumerate(set().union(*sides))}
        names = sorted({name for text in texts for name in text.split("\n")} - {""})
        places = {name: place for place, name in enumerate(names)}
        marks = scipy.sparse.lil_matrix((len(texts), len(names)), dtype=np.int8)
        for text, row in texts.items():
            marks[row, [places[name] for name in text.split("\n") if name]] = 1
        table = marks.tocsr()
        kinds = sum(table[[texts[text] for text in side]] * 2**n for n, side in enumerate(sides))
        return cls(names, kinds, baseline is not None)

    def take(self, rows: np.ndarray) -> "LabelAnswers":
        return LabelAnswers(self.names, self.kinds[rows], self.has_baseline)

    @functools.cached_property
    def samples(self) -> dict[str, LabelSample]:  # type: ignore[override]
        """Each label that one of the rows has."""
        cells = self.kinds.tocoo()
        counts = np.bincount(cells.col * 8 + cells.data, minlength=8 * len(self.names))
        counts = counts.reshape(-1, 8)
        counts[:, 0] = self.kinds.shape[0] - counts[:, 1:].sum(1)
        return {
            self.names[n]: LabelSample(tuple(counts[n].tolist()), self.has_baseline)
            for n in np.flatnonzero(counts @ _IS_TRUE)
        }

    @property
    def are_all_alike(self) -> bool:
        """Whether all rows have the same true labels, so that no answer is a false positive."""
        return all(len(sample) == self.kinds.shape[0] for sample in self.samples.values())


def _metric(name: str, counts: np.ndarray, tallies: np.ndarray, undefined: float = 0) -> np.ndarray:
    """Returns the metric for each row of `counts` [samples, kinds]. By default 0 / 0 is 0."""
    return ratio(counts @ tallies[:, 0], counts @ (tallies @ _TOTALS[name]), undefined)


def _denominator(name: str, counts: np.ndarray, tallies: np.ndarray) -> np.ndarray:
    """Returns how many rows the metric rests on."""
    return counts @ (tallies @ _TOTALS[name] > 0)


@functools.lru_cache(maxsize=1)
def _resampled(kinds: tuple[int, ...], resamples: int) -> np.ndarray:  # [resamples, kinds]
    rows = sum(kinds)
    return np.random.default_rng(0).multinomial(rows, np.divide(kinds, rows), resamples)
