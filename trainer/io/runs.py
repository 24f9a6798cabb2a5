"""Ranges of consecutive integers, like `tf.ragged.range` and its row ids, but faster."""

import tensorflow as tf


def runs(starts: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the concatenated ranges, and the index of each value's range. All are int32."""
    # The index rides in the upper half of each value, so that one operation yields both.
    firsts = tf.range(tf.size(lengths, tf.int64)) * (1 << 32) + tf.cast(starts, tf.int64)
    _, values = tf.raw_ops.RaggedRange(
        starts=firsts, limits=firsts + tf.cast(lengths, tf.int64), deltas=1
    )
    owners = tf.bitwise.right_shift(values + (1 << 31), 32)
    return tf.cast(values, tf.int32), tf.cast(owners, tf.int32)
