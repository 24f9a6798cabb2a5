"""Layer norm, activations and cross-entropy, with custom gradients that save memory traffic.

They save time in tracing too: where a shape is not static, TensorFlow's own gradient of a sum or a
product adds seven operations, in case it was broadcast.
"""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf


def gelu(values: tf.Tensor) -> tf.Tensor:
    # CPUs emulate bfloat16 outside matrix products, so float32 is both faster and more exact.
    return tf.cast(_gelu(tf.cast(values, tf.float32)), values.dtype)


@tf.custom_gradient
def _gelu(values: tf.Tensor) -> Any:
    cdf = 0.5 * tf.math.erf(values * math.sqrt(0.5)) + 0.5

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        density = tf.exp(-0.5 * tf.square(values) - 0.5 * math.log(2 * math.pi))
        return upstream * (cdf + values * density)

    return values * cdf, gradient


def layer_norm(
    values: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor | None, epsilon: float
) -> tf.Tensor:
    """Normalises each row of `values` [tokens, hidden], computing in float32 for any dtype."""

    @tf.custom_gradient
    def scaled(rows: tf.Tensor, scale: tf.Tensor) -> Any:
        last = tf.constant(-1)

        def mean(terms: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(terms, last, keepdims=True)

        centred = rows - mean(rows)
        inverse_deviation = tf.math.rsqrt(mean(tf.square(centred)) + epsilon)
        standard = centred * inverse_deviation

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            of_scale = tf.raw_ops.BiasAddGrad(out_backprop=upstream * standard)
            upstream *= scale
            along = standard * mean(upstream * standard)
            return (upstream - mean(upstream) - along) * inverse_deviation, of_scale

        return standard * scale, gradient

    rows = scaled(tf.cast(values, tf.float32), tf.convert_to_tensor(scale))
    return tf.cast(rows if offset is None else tf.nn.bias_add(rows, offset), values.dtype)


def times(values: tf.Tensor, factors: tf.Tensor) -> tf.Tensor:
    """Multiplies by `factors` of the same shape, which get no gradient."""

    @tf.custom_gradient
    def product(values: tf.Tensor) -> Any:
        return values * factors, lambda upstream: tf.multiply(upstream, factors)

    return product(values)


def cross_entropy(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Returns the softmax cross-entropy of each row of `logits` [rows, classes].

    `targets` holds class indices. TensorFlow's own operation is slow when there are many classes.
    """
    places = tf.stack([tf.range(tf.size(targets)), tf.cast(targets, tf.int32)], 1)

    @tf.custom_gradient
    def losses(logits: tf.Tensor) -> Any:
        probabilities = tf.nn.softmax(logits)
        # Derive the log-sum-exp from the top class, as the target's probability may underflow.
        log_sums = tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(probabilities, 1))

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            return tf.tensor_scatter_nd_sub(probabilities * upstream[:, None], places, upstream)

        return log_sums - tf.gather_nd(logits, places), gradient

    return losses(logits)


def segment_softmax(scores: tf.Tensor, owners: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Returns the softmax of `scores` [items, any] within each of `count` segments.

    `owners` holds each item's segment id. Items with id -1 are padding, and get 0.
    """
    lookup = tf.maximum(owners, 0)
    peaks = tf.stop_gradient(tf.math.unsorted_segment_max(scores, owners, count))
    powers = tf.exp(tf.where(owners[:, None] >= 0, scores - tf.gather(peaks, lookup), -1e9))
    totals = tf.math.unsorted_segment_sum(powers, owners, count)
    return tf.math.divide_no_nan(powers, tf.gather(totals, lookup))


def _tanh_gelu(values: tf.Tensor) -> tf.Tensor:
    return tf.nn.gelu(values, approximate=True)


ACTIVATIONS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "gelu": gelu,
    "gelu_new": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "identity": lambda values: values,
    "relu": tf.nn.relu,
    "silu": lambda values: values * tf.sigmoid(values),
    "tanh": tf.tanh,
}
