"""Precision, recall and F1 of whole entities, as seqeval and the CoNLL-2003 script count them."""

import collections
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from schemas.errors import listing
from schemas.spans import Span, spans_of_tags
from trainer.metrics.base import Metrics, ratio
from trainer.metrics.marks import Marked, Marks, excerpts


class EntityMetrics(Metrics):
    """An observation is a row's number of right entities, of true ones and of answered ones.

    An entity is right if its start, its end and its label all are.
    """

    def __init__(self, names: Sequence[str], tags: Sequence[str] = ()) -> None:
        """`tags` names the network's tags, for `observe`."""
        super().__init__(names)
        self._tags = np.array(tags)

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        is_judged = targets["judged"].values > 0
        truth, rows = (own[is_judged] for own in targets["tags"])
        splits = np.searchsorted(rows, np.arange(1, len(targets["weight"])))
        sides = (np.split(self._tags[own], splits) for own in (truth - 1, answers["tags"]))
        return np.array([_counts(*map(spans_of_tags, pair)) for pair in zip(*sides, strict=True)])

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        right, actual, claimed = (counts @ observations).T
        totals = {"precision": claimed, "recall": actual, "f1": (actual + claimed) / 2}
        return ratio(right, totals[name], 0)

    def counted(self, name: str, observations: np.ndarray) -> int:
        columns = {"precision": [2], "recall": [1], "f1": [1, 2]}[name]
        return int(observations[:, columns].any(1).sum())

    def trivial(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        return {"finding no entity": observations * [0, 1, 0]}


def examine_entities(
    texts: Sequence[str],
    expected: Sequence[Sequence[Span]],
    answered: Sequence[Sequence[Span]],
    is_sound: np.ndarray,
) -> Marked:
    """Judges each row's entities. `is_sound` is false where the model's scores were no numbers."""
    rows = list(zip(texts, expected, answered, strict=True))
    counts = np.array([_counts(truth, found) for _, truth, found in rows], float)
    errors = counts @ [-2, 1, 1]
    examined = Marked(
        np.where(is_sound[:, None], counts, np.nan),
        (-errors).tolist(),
        (errors == 0).tolist(),
        [named(text, truth) for text, truth, _ in rows],
        [named(text, found) for text, _, found in rows],
    )
    return examined.with_marks(Marks(*excerpts(*row), _by_label(*row[1:])) for row in rows)


def named(text: str, spans: Sequence[Span]) -> str:
    """Returns entities in words, such as "Ada (person), Oslo (place)"."""
    return listing(f"{text[start:end]} ({label})" for start, end, label in spans) or "no entity"


def _counts(expected: Collection[Span], answered: Collection[Span]) -> tuple[int, int, int]:
    return len(set(expected) & set(answered)), len(expected), len(answered)


def _by_label(
    expected: Sequence[Span], answered: Sequence[Span]
) -> list[tuple[str, int, int, int]]:
    sides = set(expected) & set(answered), expected, answered
    right, actual, claimed = (collections.Counter(span.label for span in side) for side in sides)
    return [(own, right[own], actual[own], claimed[own]) for own in sorted(actual | claimed)]
