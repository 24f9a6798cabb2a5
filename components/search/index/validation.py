"""Chooses on validation queries how much the vectors count, and whether adapting has helped."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy.stats
import tensorflow as tf

from components.search.entries import trec_id
from components.search.stores import Query
from schemas.tasks.search_index import USUAL_DENSE_WEIGHT
from trainer.io.exported import batches
from trainer.metrics.ranking import RankingMetrics
from trainer.tasks.search.index.ranking import Index
from trainer.tasks.search.index.retriever import Retriever

METRIC, _DEPTH = "ndcg@10", 10
WEIGHTS = tuple(tenths / 10 for tenths in range(11))
MOST_QUERIES = 500
_CONFIDENCE = 0.95


class Choice(NamedTuple):
    weight: float
    values: np.ndarray
    """The metric of each validation query under that weight."""


def measure(
    index: Index, retriever: Retriever, queries: Sequence[Query], weights: Sequence[float]
) -> dict[float, np.ndarray]:
    """Returns each query's metric under each weight, by the graph that is exported."""
    metrics = RankingMetrics([METRIC], retriever.task.options.relevant_from)
    rank = tf.function(index.rank, autograph=False, reduce_retracing=True)
    depth, values = tf.constant(min(_DEPTH, index.documents)), {own: [] for own in weights}  # type: ignore[var-annotated]
    for batch in batches(queries):
        texts = [query.text for query in batch]
        asked = tf.constant(texts), tf.constant(retriever.queries(texts))
        for weight in weights:
            found = index.hits(rank(*asked, tf.fill([len(batch)], float(weight)), depth))
            rows = zip(batch, found["scores"].numpy(), found["ids"].numpy(), strict=True)
            for query, scores, ids in rows:
                hits = [(s, trec_id(name.decode())) for s, name in zip(scores, ids, strict=True)]
                values[weight].append(metrics.of_query(hits, query.grades)[0])
    return {weight: np.array(own) for weight, own in values.items()}


def choose_weight(values: Mapping[float, np.ndarray]) -> Choice:
    """Returns the weight nearest to the usual one that is within a standard error of the best.

    So a few queries, whose best weight is mostly chance, move it little.
    """
    best = max(values.values(), key=np.mean)
    near = [w for w, own in values.items() if (best - own).mean() <= _standard_error(best - own)]
    chosen = min(
        near or values, key=lambda w: (round(abs(w - USUAL_DENSE_WEIGHT), 6), -values[w].mean())
    )
    return Choice(chosen, values[chosen])


def wins(adapted: np.ndarray, untrained: np.ndarray) -> bool:
    """Returns whether the adapted encoder is better beyond chance, by a one-sided paired t-test."""
    gains = adapted - untrained
    if len(gains) < 2:
        return False
    return gains.mean() > scipy.stats.t.ppf(_CONFIDENCE, len(gains) - 1) * _standard_error(gains)


def without_queries(table: pa.Table, queries: Sequence[Query]) -> dict[int, str]:
    """Returns new texts for the passages that synthetic queries were taken from, by row.

    With a query's own words left in its document, finding that would only test for copying.
    """
    spans: dict[str, list[tuple[int, int]]] = {}
    for query in queries:
        if query.span:
            spans.setdefault(next(iter(query.judgments)), []).append(query.span)
    edited = {}
    for row, name in enumerate(table["id"].to_pylist()):
        if not (own := spans.get(trec_id(name))):
            continue
        start, text = table["start"][row].as_py(), table["passage"][row].as_py()
        for low, high in sorted(own, reverse=True):
            if low < start + len(text) and high > start:
                text = edited[row] = text[: max(low - start, 0)] + text[high - start :]
    return edited


def _standard_error(differences: np.ndarray) -> float:
    count = len(differences)
    return float(differences.std(ddof=1)) / math.sqrt(count) if count > 1 else math.inf
