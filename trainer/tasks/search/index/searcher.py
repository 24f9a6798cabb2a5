"""Answers queries from an index. The export and the steps that measure it share this code."""

from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from schemas.tasks.search import MAX_DEPTH
from schemas.tasks.search_index import MOST_RERANKED
from trainer.tasks.search.index.ranking import Index, Ranked, Rescore


@dataclass(frozen=True)
class Searcher:
    index: Index
    embed: Callable[[tf.Tensor], tf.Tensor]
    """Returns the vectors of raw queries."""
    rescore: Rescore | None = None

    def search(
        self, query: tf.Tensor, top_k: tf.Tensor, dense_weight: tf.Tensor, rerank_depth: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns as many hits for each query as the largest `top_k` says.

        All arguments are [queries], and the settings are floats, like every number in a request.
        """
        index = self.index
        width = tf.maximum(_largest(_whole(top_k, min(MAX_DEPTH, index.documents))), 1)
        depths = _whole(rerank_depth, min(MOST_RERANKED, index.documents))
        depth = tf.maximum(width, _largest(depths)) if self.rescore else width
        ranked = index.rank(query, self.embed(query), _within(dense_weight, 1), depth)
        if self.rescore:
            ranked = index.rerank(query, ranked, depths, self.rescore)
        return index.hits(Ranked(*(part[:, :width] for part in ranked)))


def _within(values: tf.Tensor, most: int) -> tf.Tensor:
    return tf.where(values > 0, tf.minimum(values, most), 0.0)


def _whole(values: tf.Tensor, most: int) -> tf.Tensor:
    return tf.cast(_within(values, most), tf.int32)


def _largest(values: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.reduce_max(values), 0)
