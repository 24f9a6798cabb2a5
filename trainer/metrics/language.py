"""Metrics of generated and predicted text. All are functions of sums over the rows."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sacrebleu

from trainer.metrics.base import Metrics, ratio

_ORDERS = 4
_SUMS = ("loss", "words", "bits", "bytes")


class LanguageMetrics(Metrics):
    unbounded = frozenset({"perplexity", "bits_per_byte", "bleu"})

    def __init__(self, names: Sequence[str], vocabulary_size: int | None = None) -> None:
        super().__init__(names)
        self._vocabulary_size = vocabulary_size

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        """Validation has only `loss` and `words`. `overlaps` are those of `overlaps`."""
        nothing = np.zeros(len(answers["loss"]))
        overlaps = [answers["overlaps"]] if "overlaps" in answers else []
        sums = [answers.get(name, nothing) for name in _SUMS]
        return np.column_stack([*sums, *overlaps]).astype(float)

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        sums = counts @ observations
        loss, words, bits, size = sums[:, : len(_SUMS)].T
        if name == "perplexity":
            return np.exp(np.minimum(ratio(loss, words), 700))
        if name == "bits_per_byte":
            return ratio(bits, size)
        overlaps = sums[:, len(_SUMS) :]
        return bleu(overlaps) if overlaps.size else np.full(len(sums), np.nan)

    def trivial(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        """Generates nothing, or guesses each word of the vocabulary at random."""
        if observations.shape[1] > len(_SUMS):
            return {"an empty answer": np.zeros_like(observations)}
        if not self._vocabulary_size:
            return {}
        loss, words, bits, size = observations.T
        guessed = words * np.log(self._vocabulary_size)
        # `bits` also holds the spelling of unknown words, which every model pays alike.
        sums = [guessed, words, bits + (guessed - loss) / np.log(2), size]
        return {"a random guess": np.column_stack(sums)}


def overlaps(answers: Sequence[str], references: Sequence[str], lowercase: bool) -> np.ndarray:
    """For each answer: its n-grams that match, all its n-grams, and its reference's length."""
    scores = (
        _scorer(lowercase).sentence_score(answer, [reference])
        for answer, reference in zip(answers, references, strict=True)
    )
    return np.array([[*score.counts, *score.totals, score.ref_len] for score in scores], float)


def bleu(sums: np.ndarray) -> np.ndarray:
    """sacreBLEU's corpus score for each row of summed `overlaps`. The bootstrap needs thousands."""
    matches, totals, wanted = sums[:, :_ORDERS], sums[:, _ORDERS:-1], sums[:, -1]
    # An order without a match counts half a match, the next such order a quarter, and so on.
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, 1))
    precision = ratio(smoothed, totals, 0).prod(1) ** (1 / _ORDERS)
    brevity = np.exp(np.minimum(1 - ratio(wanted, totals[:, 0], np.inf), 0))
    return 100 * brevity * precision * matches.any(1)


@functools.cache
def _scorer(lowercase: bool) -> sacrebleu.BLEU:
    return sacrebleu.BLEU(lowercase=lowercase, effective_order=True)
