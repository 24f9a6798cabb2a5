"""From a task's features to the batch that its network reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from trainer.io.packing import Sequences, pack

Features = Mapping[str, Any]
"""By field: a tensor [rows] for a `Scalar`, a ragged one for `Values`, `Sequences` for `Tokens`."""
Batch = Mapping[str, Any]
"""By field: a tensor [rows] for a `Scalar`, `Items` for `Values`, `Packed` for `Tokens`."""


class Items(NamedTuple):
    """The values of all rows, end to end."""

    values: tf.Tensor  # [items]
    rows: tf.Tensor  # [items], the value's row; -1 for filler


def collate(features: Features, least_width: int = 1) -> Batch:
    """Packs the sequences, into rows of at least `least_width` tokens."""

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
    """Gives a `Values` feature whose rows each have one of `vectors` [rows, width]."""
    splits = tf.range(tf.shape(vectors, tf.int64)[0] + 1)
    return tf.RaggedTensor.from_row_splits(vectors, splits, validate=False)
