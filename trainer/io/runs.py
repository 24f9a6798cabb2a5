"""Runs of consecutive integers, as `tf.ragged.range` gives them but several times as fast."""

import tensorflow as tf


def runs(starts: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives the values of all runs end to end, and the run of each. All are int32."""
    ends, total = tf.cumsum(lengths), tf.reduce_sum(lengths)
    # The last runs end at `total`, beyond all values.
    ending = tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, total + 1)[:total]
    owners = tf.cumsum(ending)
    return tf.range(total) + tf.gather(starts - ends + lengths, owners), owners
