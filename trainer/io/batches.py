"""Collates a task's features into the batch that its network reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from trainer.io.packing import Sequences, pack

Features = Mapping[str, Any]
"""Features by field name.

A `Scalar` field is a tensor [rows], a `Values` field is ragged, and a `Tokens` field is
`Sequences`.
"""
Batch = Mapping[str, Any]
"""Network inputs by field name.

A `Scalar` field is a tensor [rows], a `Values` field is `Items`, and a `Tokens` field is `Packed`.
"""


class Items(NamedTuple):
    """The values of all rows of a ragged feature, concatenated."""

    values: tf.Tensor  # [items]
    rows: tf.Tensor  # [items], the index of the value's row; -1 for padding


def collate(features: Features, least_width: int = 1) -> Batch:
    """Packs token sequences and flattens ragged values.

    The rows of the attention grid are at least `least_width` tokens wide.
    """

    def lay_out(values: Any) -> Any:
        if isinstance(values, Sequences):
            several = values.ids.ragged_rank > 1
            flat = Sequences(*(part.values for part in values)) if several else values
            return pack(flat, least_width)
        if isinstance(values, tf.RaggedTensor):
            return Items(values.values, tf.cast(values.value_rowids(), tf.int32))
        return values

    return {name: lay_out(values) for name, values in features.items()}


def one_each(vectors: tf.Tensor) -> tf.RaggedTensor:
    """Turns `vectors` [rows, width] into a `Values` feature with one vector in each row."""
    splits = tf.range(tf.shape(vectors, tf.int64)[0] + 1)
    return tf.RaggedTensor.from_row_splits(vectors, splits, validate=False)
