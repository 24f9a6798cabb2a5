"""Ranges of consecutive integers, like `tf.ragged.range` but several times as fast."""

import tensorflow as tf


def runs(starts: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the concatenated ranges, and the index of each value's range. All are int32."""
    ends, total = tf.cumsum(lengths), tf.reduce_sum(lengths)
    # Trailing ranges end at `total`, one past the last value, so allow one extra segment.
    ending = tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, total + 1)[:total]
    owners = tf.cumsum(ending)
    return tf.range(total) + tf.gather(starts - ends + lengths, owners), owners
