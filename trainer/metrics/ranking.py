"""Metrics of one query's ranking, as NIST's trec_eval computes them."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from trainer.metrics.base import Metrics

Hit = tuple[float, str]
"""A document's score and id."""


def best_first(hits: Iterable[Hit], depth: int) -> list[Hit]:
    """Equal scores go by id, the highest first, which is trec_eval's order."""
    return heapq.nlargest(depth, hits)


def in_served_order(hits: Iterable[Hit]) -> list[Hit]:
    """Lowers a score by a float32's last digit wherever `best_first` would reorder a tie."""
    kept: list[Hit] = []
    for score, name in hits:
        if kept and (score, name) > kept[-1]:
            score = float(np.nextafter(np.float32(kept[-1][0]), np.float32(-np.inf)))
        kept.append((score, name))
    return kept


class RankingMetrics(Metrics):
    """The unit is a query, and each metric is the mean over the queries."""

    def __init__(self, names: Sequence[str], relevant_from: float = 1) -> None:
        super().__init__(names)
        self._relevant_from = relevant_from

    def relevant(self, judgments: Mapping[str, float]) -> list[str]:
        return [name for name, grade in judgments.items() if grade >= self._relevant_from]

    def of_query(self, hits: Sequence[Hit], judgments: Mapping[str, float]) -> np.ndarray:
        """A document without a judgment is not relevant, and one that is not ranked is missed."""
        if not np.isfinite([score for score, _ in hits]).all():
            return np.full(len(self.names), np.nan)
        found = np.array([judgments.get(name, 0.0) for _, name in best_first(hits, len(hits))])
        ideal = -np.sort(-np.fromiter(judgments.values(), float))
        return np.array([self._metric(name, found, ideal) for name in self.names])

    def of_random_order(
        self, ranked: Sequence[float], judgments: Mapping[str, float], count: int, depth: int
    ) -> np.ndarray:
        """Returns the expected metrics of a query whose documents are put in a random order.

        Args:
            ranked: The grades of the judged documents among those that are ordered.
            judgments: All of the query's grades, by document.
            count: How many documents are ordered, judged or not.
            depth: How many of them are kept.
        """
        grades, ideal = np.array(ranked, float), -np.sort(-np.fromiter(judgments.values(), float))
        return np.array([self._expected(name, grades, ideal, count, depth) for name in self.names])

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        """Ranks each list of a batch of records."""
        grades, rows = targets["label"]
        names = [str(key) for key in targets["document_key"].values]
        observations = []
        for row in np.unique(rows[rows >= 0]):
            documents = [
                (f"{names[index]} {index}", index) for index in np.flatnonzero(rows == row)
            ]
            hits = [(answers["score"][index], name) for name, index in documents]
            judgments = {name: grades[index] for name, index in documents}
            observations.append(self.of_query(hits, judgments))
        return np.reshape(observations, (-1, len(self.names)))

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return counts @ observations[:, self.names.index(name)] / counts.sum(1)

    def _metric(self, name: str, found: np.ndarray, ideal: np.ndarray) -> float:
        kind, _, cutoff = name.partition("@")
        depth = int(cutoff) if cutoff else None
        if kind == "ndcg":
            best = _discounted(ideal[:depth])
            return _discounted(found[:depth]) / best if best else 0.0
        ranks = np.flatnonzero(found[:depth] >= self._relevant_from) + 1
        relevant = np.count_nonzero(ideal >= self._relevant_from)
        if not len(ranks):
            return 0.0
        return {
            "map": (np.arange(1, len(ranks) + 1) / ranks).sum() / relevant,
            "mrr": 1 / ranks[0],
            "recall": len(ranks) / relevant,
            "precision": len(ranks) / (depth or len(found)),
        }[kind]

    def _expected(
        self, name: str, grades: np.ndarray, ideal: np.ndarray, count: int, depth: int
    ) -> float:
        kind, _, cutoff = name.partition("@")
        limit = int(cutoff) if cutoff else None
        ranks = np.arange(1, min(count, depth) + 1)[:limit]
        if kind == "ndcg":
            best, gain = _discounted(ideal[:limit]), np.maximum(grades, 0).sum() / max(count, 1)
            return _discounted(np.full(len(ranks), gain)) / best if best else 0.0
        present = np.count_nonzero(grades >= self._relevant_from)
        relevant = np.count_nonzero(ideal >= self._relevant_from)
        if not present:
            return 0.0
        chance = present / count
        # At each rank: the chance of a relevant document if none came before, and that none did.
        next_hit = np.minimum(present / (count - ranks + 1), 1)
        none_before = np.cumprod([1, *(1 - next_hit[:-1])])
        hits_so_far = 1 + (ranks - 1) * (present - 1) / max(count - 1, 1)
        return {
            "map": chance * (hits_so_far / ranks).sum() / relevant,
            "mrr": (none_before * next_hit / ranks).sum(),
            "recall": chance * len(ranks) / relevant,
            "precision": chance * len(ranks) / (limit or len(ranks)),
        }[kind]


def _discounted(grades: np.ndarray) -> float:
    return float((np.maximum(grades, 0) / np.log2(np.arange(len(grades)) + 2)).sum())
