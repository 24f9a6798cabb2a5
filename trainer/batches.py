"""From a task's features to the batch that its network reads."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from trainer.text.packing import Capacity, Sequences, pack

Features = Mapping[str, Any]
"""By field: a tensor [rows] for a `Scalar`, `Sequences` for `Tokens`."""
Batch = Mapping[str, Any]
"""By field: a tensor [rows] for a `Scalar`, `Packed` for `Tokens`."""


def collate(features: Features, capacity: Capacity | None = None) -> Batch:
    """Packs the sequences. With `capacity` every shape is fixed, and filler rows hold zeros."""

    def lay_out(values: Any) -> Any:
        if isinstance(values, Sequences):
            return pack(values, capacity)
        if capacity is None:
            return values
        filler = tf.zeros([capacity.sequences - tf.size(values)], values.dtype)
        return tf.ensure_shape(tf.concat([values, filler], 0), [capacity.sequences])

    return {name: lay_out(values) for name, values in features.items()}
