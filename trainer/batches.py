"""From a task's features to the batch that its network reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from trainer.text.packing import Capacity, Sequences, pack

Features = Mapping[str, Any]
"""By field: a tensor [rows] for a `Scalar`, a ragged one for `Values`, `Sequences` for `Tokens`."""
Batch = Mapping[str, Any]
"""By field: a tensor [rows] for a `Scalar`, `Items` for `Values`, `Packed` for `Tokens`."""


class Items(NamedTuple):
    """The values of all rows, end to end."""

    values: tf.Tensor  # [items]
    rows: tf.Tensor  # [items], the value's row; -1 for filler


def collate(features: Features, capacity: Capacity | None = None) -> Batch:
    """Packs the sequences. With `capacity` every shape is fixed, and filler rows hold zeros."""

    def fill(values: tf.Tensor) -> tf.Tensor:
        if capacity is None:
            return values
        filler = tf.zeros([capacity.sequences - tf.size(values)], values.dtype)
        return tf.ensure_shape(tf.concat([values, filler], 0), [capacity.sequences])

    def lay_out(values: Any) -> Any:
        if isinstance(values, Sequences):
            several = values.ids.ragged_rank > 1
            return pack(
                Sequences(*(part.values for part in values)) if several else values, capacity
            )
        if isinstance(values, tf.RaggedTensor):
            rows = tf.cast(values.value_rowids(), tf.int32)
            return Items(fill(values.values), fill(rows + 1) - 1)
        return fill(values)

    return {name: lay_out(values) for name, values in features.items()}
