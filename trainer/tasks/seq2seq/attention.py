"""Attention from each sequence's queries to its keys, which are padded per sequence."""

from typing import NamedTuple

import tensorflow as tf

from trainer.io.packing import Packed


class Keyed(NamedTuple):
    keys: tf.Tensor  # [sequences, heads, places, size]
    values: tf.Tensor


class Rows:
    """A view of a packed batch with one padded row for each sequence."""

    def __init__(self, packed: Packed) -> None:
        self._packed, self._width = packed, tf.shape(packed.grid)[1]
        places = packed.firsts[:, None] + tf.range(self._width)
        self._tokens = tf.minimum(places, tf.size(packed.ids) - 1)  # [sequences, width]
        numbers = tf.range(tf.size(packed.firsts))[:, None]
        is_own = (places == self._tokens) & (tf.gather(packed.owners, self._tokens) == numbers)
        self.mask = tf.where(is_own, 0.0, -1e9)[:, None, None, :]

    def spread(self, tokens: tf.Tensor) -> tf.Tensor:
        """Maps [tokens, hidden] to [sequences, width, hidden]."""
        return tf.gather(tokens, self._tokens)

    def collected(self, rows: tf.Tensor) -> tf.Tensor:
        places = tf.maximum(self._packed.owners, 0) * self._width + self._packed.positions
        return tf.gather(tf.reshape(rows, [-1, rows.shape[-1]]), places)


def by_head(rows: tf.Tensor, heads: int) -> tf.Tensor:
    """Maps [sequences, places, hidden] to [sequences, heads, places, size]."""
    count, places = tf.shape(rows)[0], tf.shape(rows)[1]
    return tf.transpose(
        tf.reshape(rows, [count, places, heads, rows.shape[-1] // heads]), [0, 2, 1, 3]
    )


def attend(queries: tf.Tensor, keyed: Keyed, mask: tf.Tensor | float = 0.0) -> tf.Tensor:
    """`queries` and the result are [sequences, queries, hidden]."""
    _, heads, _, size = keyed.keys.shape
    scores = tf.matmul(by_head(queries * size**-0.5, heads), keyed.keys, transpose_b=True)
    mixed = tf.transpose(tf.matmul(tf.nn.softmax(scores + mask), keyed.values), [0, 2, 1, 3])
    return tf.reshape(mixed, [tf.shape(queries)[0], tf.shape(queries)[1], heads * size])
