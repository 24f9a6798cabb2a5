import numpy as np
import pytest
import tensorflow as tf

from trainer.layers.functions import cross_entropy


@pytest.mark.parametrize("spread", [1, 300])
def test_cross_entropy_matches_tensorflow_even_if_a_probability_underflows(spread):
    logits = tf.constant(np.random.default_rng(0).normal(0, spread, (9, 40)), tf.float32)
    targets, upstream = tf.range(9, dtype=tf.int64) * 3, tf.linspace(0.0, 2.0, 9)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        both = (
            cross_entropy(logits, targets),
            tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits),
        )
    np.testing.assert_allclose(*both, 1e-6, 1e-6)
    np.testing.assert_allclose(*(tape.gradient(own, logits, upstream) for own in both), 0, 1e-6)
