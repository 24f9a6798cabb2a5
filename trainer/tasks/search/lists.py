"""The training example of both search tasks: a query, and a list of documents cut into windows."""

from typing import NamedTuple

import tensorflow as tf

from schemas.records import Layout, Tokens, Values
from trainer.io.batches import Batch

LAYOUT: Layout = {
    "windows": Tokens(lengths="window_lengths"),
    "window_number": Values("int64"),
    "label": Values("float32"),
    "document_weight": Values("float32"),
    "document_key": Values("int64"),
    "positive_key": Values("int64"),
}
"""A key is a hash of a document's text. `positive_key` lists the query's relevant documents."""


class Lists(NamedTuple):
    """The documents of a batch. A padding document has the row -1 and the weight 0."""

    rows: tf.Tensor  # [documents]
    grades: tf.Tensor  # [documents]
    relevant: tf.Tensor  # [documents], bool
    weights: tf.Tensor  # [documents]

    @classmethod
    def of(cls, batch: Batch, relevant_from: float) -> "Lists":
        grades, rows = batch["label"]
        return cls(rows, grades, grades >= relevant_from, batch["document_weight"].values)

    @property
    def together(self) -> tf.Tensor:  # [documents, documents], bool
        return (self.rows[:, None] == self.rows[None]) & (self.rows >= 0)


class Grouping(NamedTuple):
    """Which document each window belongs to."""

    owners: tf.Tensor  # [windows]; -1 for padding
    numbers: tf.Tensor  # [windows], from 0 in each document
    documents: tf.Tensor  # []

    @classmethod
    def of(cls, batch: Batch) -> "Grouping":
        numbers, rows = batch["window_number"]
        owners = tf.cumsum(tf.cast(numbers == 0, tf.int32)) - 1
        documents = tf.size(batch["label"].values)
        return cls(tf.where(rows >= 0, owners, -1), tf.cast(numbers, tf.int32), documents)

    def spread(self, values: tf.Tensor) -> tf.Tensor:
        """Returns, for each window, the value of its document."""
        return tf.gather(values, tf.maximum(self.owners, 0))

    def best(self, scores: tf.Tensor) -> tf.Tensor:
        """Returns the index of each document's highest-scoring window, the first if tied."""
        peaks = tf.math.unsorted_segment_max(scores, self.owners, self.documents)
        last = tf.size(scores) - 1
        peaking = tf.where(scores < self.spread(peaks), last, tf.range(last + 1))
        return tf.minimum(tf.math.unsorted_segment_min(peaking, self.owners, self.documents), last)

    def highest(self, scores: tf.Tensor) -> tf.Tensor:
        """Reduces [windows, ...] to [documents, ...]. A padding document gets 0."""
        peaks = tf.math.unsorted_segment_max(scores, self.owners, self.documents)
        return tf.where(peaks <= scores.dtype.min, 0.0, peaks)

    def mean(self, values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_mean(values, self.owners, self.documents)
