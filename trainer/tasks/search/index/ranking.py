"""Ranks a corpus by BM25 and vectors together, in stock operations."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from schemas.artifacts.index import Stemming
from trainer.io.runs import runs
from trainer.tasks.search.index.terms import term_ids
from trainer.tasks.search.lists import Grouping

Rescore = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
"""Returns a cross-encoder's score of each query with the passage beside it."""


class Ranked(NamedTuple):
    """Each query's best documents, as their best windows, the highest score first."""

    windows: tf.Tensor  # [queries, depth]
    scores: tf.Tensor  # [queries, depth]


class Index:
    """A corpus, held in variables, since a SavedModel's graph and its constants end at 2 GB.

    Args:
        arrays: By document: `ids`, `firsts` and `counts` of its windows. Equal scores rank in the
            order of the documents. By window: `owners`, `vectors`, `passages`, `starts` and `ends`.
            By term: the sorted `terms`, and the `term_starts` of their postings. By posting:
            `posting_windows`, and BM25's `posting_weights`. Further arrays are only stored.
        stemming: How the terms were made.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray], stemming: Stemming) -> None:
        with tf.init_scope(), tf.device("CPU"):
            self.variables = {name: _variable(values) for name, values in arrays.items()}
        self.documents, self._windows = len(arrays["ids"]), len(arrays["owners"])
        self._stemming = stemming

    def rank(
        self, queries: tf.Tensor, vectors: tf.Tensor, weights: tf.Tensor, depth: tf.Tensor
    ) -> Ranked:
        """Searches one query at a time, which bounds the memory that a large batch takes.

        Args:
            queries: The raw queries [queries].
            vectors: Their vectors [queries, size].
            weights: For each, the vectors' share of the score [queries].
            depth: How many documents to return, at most `documents`.
        """
        terms, count = term_ids(queries, self._stemming), tf.size(queries)

        def step(row: tf.Tensor, *found: tf.TensorArray) -> tuple[tf.Tensor, ...]:
            own = terms.values[terms.row_splits[row] : terms.row_splits[row + 1]]
            best = self._best(self._scores(own, vectors[row : row + 1], weights[row]), depth)
            return row + 1, *(part.write(row + 1, x) for part, x in zip(found, best, strict=True))

        empty = [
            tf.TensorArray(kind, count + 1, infer_shape=False, element_shape=[None])
            for kind in (tf.int32, tf.float32)
        ]
        first = (tf.constant(0), *(part.write(0, tf.zeros([0], part.dtype)) for part in empty))
        _, *found = tf.while_loop(lambda row, *_: row < count, step, first, parallel_iterations=2)
        return Ranked(*(tf.reshape(part.concat(), [count, depth]) for part in found))

    def rerank(
        self, queries: tf.Tensor, ranked: Ranked, depths: tf.Tensor, rescore: Rescore
    ) -> Ranked:
        """Reorders the first `depths` [queries] hits of each query by their best passages.

        The later hits keep their order and their distances, and start one below the lowest of them.
        """
        is_top = tf.range(tf.shape(ranked.scores)[1]) < depths[:, None]
        places = tf.where(is_top)
        passages = self._take("passages", tf.gather_nd(ranked.windows, places))
        new = rescore(tf.gather(queries, places[:, 0]), passages)
        scores = tf.tensor_scatter_nd_update(ranked.scores, places, new)
        lowest = tf.reduce_min(tf.where(is_top, scores, np.inf), 1, keepdims=True)
        highest = tf.reduce_max(tf.where(is_top, -np.inf, scores), 1, keepdims=True)
        is_kept = is_top | (depths[:, None] == 0)
        scores = tf.where(is_kept, scores, scores - highest + lowest - 1)
        scores, order = tf.math.top_k(scores, tf.shape(scores)[1])
        return Ranked(tf.gather(ranked.windows, order, batch_dims=1), scores)

    def hits(self, ranked: Ranked) -> dict[str, tf.Tensor]:
        """Returns the outputs of the signature `search`."""
        return {
            "ids": self._take("ids", self._take("owners", ranked.windows)),
            "scores": ranked.scores,
            **{name: self._take(name, ranked.windows) for name in ("passages", "starts", "ends")},
        }

    def _scores(self, terms: tf.Tensor, vector: tf.Tensor, weight: tf.Tensor) -> tf.Tensor:
        """Returns each window's hybrid score [windows]."""
        dense = tf.reshape(tf.matmul(vector, self._read("vectors"), transpose_b=True), [-1])
        # Each part is 1 at its best window, and 0 at a window that has nothing to do with the
        # query. So one weight suits every query, encoder and corpus.
        return _scaled(dense - tf.reduce_mean(dense), weight) + _scaled(
            self._bm25(terms), 1 - weight
        )

    def _bm25(self, terms: tf.Tensor) -> tf.Tensor:
        distinct, _, times = tf.unique_with_counts(terms)
        known = self._read("terms")
        lows, highs = (
            self._take("term_starts", tf.searchsorted(known, distinct, side))
            for side in ("left", "right")
        )
        postings, asked = runs(lows, highs - lows)
        weights = self._take("posting_weights", postings)
        weights *= tf.gather(tf.cast(times, tf.float32), asked)
        windows = self._take("posting_windows", postings)
        return tf.math.unsorted_segment_sum(weights, windows, self._windows)

    def _best(self, scores: tf.Tensor, depth: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the best window of each of the `depth` best documents, and its score."""
        by_document = tf.math.unsorted_segment_max(scores, self._read("owners"), self.documents)
        top, documents = tf.math.top_k(by_document, depth)
        windows, places = runs(self._take("firsts", documents), self._take("counts", documents))
        best = Grouping(places, windows, depth).best(tf.gather(scores, windows))
        return tf.gather(windows, best), top

    def _take(self, name: str, places: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._read(name), places)

    def _read(self, name: str) -> tf.Tensor:
        # After one `tf.gather` on a variable itself, every plain read of it would copy it whole.
        return self.variables[name].value()


def _variable(values: np.ndarray) -> tf.Variable:
    return tf.Variable(values, trainable=False, dtype=tf.string if values.dtype == object else None)


def _scaled(scores: tf.Tensor, highest: tf.Tensor) -> tf.Tensor:
    # The floor keeps the rounding errors of equal scores from being scaled up.
    return scores * (highest / tf.maximum(tf.reduce_max(scores), 1e-6))
