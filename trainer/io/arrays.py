"""Helpers for array roles, where each row has any number of items. All-zero items are padding."""

from collections.abc import Sequence

import tensorflow as tf

from trainer.io.row_batches import stacked

__all__ = ["fitted", "index_of", "lines", "stacked"]


def fitted(table: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """Truncates or zero-pads each row of `table` to the length `items`."""
    widths = [[0, 0], [0, tf.maximum(items - tf.shape(table)[1], 0)]]
    padded = tf.pad(table[:, :items], widths + [[0, 0]] * (table.shape.rank - 2))
    return tf.ensure_shape(padded, [None, None, *table.shape[2:]])


def lines(texts: tf.Tensor) -> tf.Tensor:
    """Splits a `texts` or `categories` role into items [rows, max items], padded with ""."""
    return tf.strings.split(texts, "\n").to_tensor("")


def index_of(known: Sequence[str], names: tf.Tensor) -> tf.Tensor:
    """Returns each name's index in `known`, or -1, without needing a lookup table.

    `known` must not contain duplicates.
    """
    every = tf.concat([tf.constant(known, tf.string), tf.reshape(names, [-1])], 0)
    ids = tf.unique(every, tf.int64).idx[len(known) :]
    return tf.reshape(tf.where(ids < len(known), ids, -1), tf.shape(names))
