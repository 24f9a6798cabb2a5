"""The randomness of one training step."""

import itertools

import tensorflow as tf

from trainer.io.packing import Packed

PART_SHIFT = 40
"""A seed's second half is the step, plus the number of the batch's part shifted by this."""
_LEVELS = 1 << 23


class Noise:
    """Draws dropout masks that depend only on the seed, so a repeated step repeats exactly.

    `Noise()` without a seed changes nothing, which is how a network runs outside training.
    """

    def __init__(self, seed: tf.Tensor | None = None) -> None:
        self._seed = seed  # [2], int64
        self._draws = itertools.count()

    @property
    def is_training(self) -> bool:
        return self._seed is not None

    def common(self, count: int) -> tf.Tensor:
        """In training: numbers between 0 and 1 that are the same in all parts of the batch."""
        seed = self._next_seed()
        of_batch = [seed[0], seed[1] % (1 << PART_SHIFT)]
        # Left to itself, XLA would choose another generator, and other bits for each float.
        bits = tf.random.stateless_uniform([count], of_batch, None, None, tf.int32, alg="philox")
        return tf.cast(bits % _LEVELS, tf.float32) / _LEVELS

    def embedded(self, states: tf.Tensor, packed: Packed) -> tf.Tensor:
        """Sees the output of each embedding layer, which is where saliency takes its gradients."""
        return states

    def dropout(self, values: tf.Tensor, rate: float) -> tf.Tensor:
        """Drops `rate` of the values, rounded to a multiple of 1/256, and keeps the mean."""
        threshold = round(rate * 256)
        if self._seed is None or threshold == 0:
            return values
        # Random bits are a large part of a CPU step, so each value gets 8 of them, not 32.
        size = tf.size(values)
        seed = self._next_seed()
        words = tf.random.stateless_uniform([(size + 3) // 4], seed, None, None, tf.int32)
        draws = tf.reshape(tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size], tf.shape(values))
        return values * (tf.cast(draws >= threshold, values.dtype) * (256 / (256 - threshold)))

    def _next_seed(self) -> tf.Tensor:
        return self._seed + tf.constant([next(self._draws) << 32, 0], tf.int64)
