"""Stateless random numbers, such as dropout masks, for one training step."""

import itertools

import tensorflow as tf

from trainer.io.packing import Packed
from trainer.layers.functions import times

PART_SHIFT = 40
"""The second element of a seed is `step + (micro_batch_index << PART_SHIFT)`."""
_LEVELS = 1 << 23


class Noise:
    """Draws dropout masks that depend only on the seed, so that a step can be repeated exactly.

    `Noise()` without a seed applies no dropout, and is used for evaluation and serving.
    """

    def __init__(self, seed: tf.Tensor | None = None) -> None:
        self._seed = seed  # [2], int64
        self._draws = itertools.count()

    @property
    def is_training(self) -> bool:
        return self._seed is not None

    def common(self, count: int) -> tf.Tensor:
        """Returns `count` uniform numbers in [0, 1) that all micro-batches of a step share.

        It needs a seed, so it can only be called in training.
        """
        seed = self._next_seed()
        of_batch = [seed[0], seed[1] % (1 << PART_SHIFT)]
        # Fix the algorithm and draw integers, or XLA would produce different numbers.
        bits = tf.random.stateless_uniform([count], of_batch, None, None, tf.int32, alg="philox")
        return tf.cast(bits % _LEVELS, tf.float32) / _LEVELS

    def embedded(self, states: tf.Tensor, packed: Packed) -> tf.Tensor:
        """A hook on each embedding layer's output. Saliency overrides it to take gradients."""
        return states

    def dropout(self, values: tf.Tensor, rate: float) -> tf.Tensor:
        """Applies inverted dropout, with `rate` rounded to a multiple of 1/256."""
        if self._seed is None or not round(rate * 256):
            return values
        return times(values, self.factors(tf.shape(values), rate, values.dtype))

    def factors(self, shape: tf.Tensor, rate: float, dtype: tf.DType) -> tf.Tensor | None:
        """Returns what `dropout` multiplies values of this shape by, or None if it leaves them."""
        threshold = round(rate * 256)
        if self._seed is None or threshold == 0:
            return None
        # Generating random bits is a large part of a CPU step, so use 8 per value instead of 32.
        size = tf.reduce_prod(shape, 0, keepdims=True)
        words = tf.random.stateless_uniform(
            (size + 3) // 4, self._next_seed(), None, None, tf.int32
        )
        draws = tf.slice(tf.reshape(tf.bitcast(words, tf.uint8), [-1]), [0], size)
        return tf.cast(tf.reshape(draws, shape) >= threshold, dtype) * (256 / (256 - threshold))

    def _next_seed(self) -> tf.Tensor:
        return self._seed + tf.constant([next(self._draws) << 32, 0], tf.int64)
