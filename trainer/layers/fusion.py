"""Has XLA fuse a feed-forward layer's activation, in a training step that is not compiled whole.

GELU and its gradient otherwise take sixteen passes over a layer's widest tensor. XLA compiles once
for each shape, so the encoder pads its tokens to one of a few counts.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from trainer.io.scopes import setting
from trainer.layers.functions import ACTIVATIONS

_LEAST_STRIDE = 16
_COUNTS_PER_DOUBLING = 16
_IS_FUSING = contextvars.ContextVar("is_fusing", default=False)


@contextlib.contextmanager
def fusing(is_wanted: bool = True) -> Iterator[None]:
    """Makes the encoders that are traced in the block use `fused_activation`."""
    with setting(_IS_FUSING, is_wanted):
        yield


def is_fusing() -> bool:
    return _IS_FUSING.get()


def padding_for(count: tf.Tensor) -> tf.Tensor:
    """Returns how many tokens to add to `count`: fewer than 16, or than a sixteenth of them."""
    strides = _LEAST_STRIDE * 2 ** tf.range(20)
    stride = tf.reduce_max(tf.where(strides * _COUNTS_PER_DOUBLING <= count, strides, strides[0]))
    return -count % stride


def activated(name: str, values: tf.Tensor, *gates: tf.Tensor) -> tf.Tensor:
    """Returns the activation `name` of `values`, times the gate of a gated layer."""
    return functools.reduce(tf.multiply, gates, ACTIVATIONS[name](values))


@functools.cache
def fused_activation(name: str) -> Callable[..., tf.Tensor]:
    """Returns `activated` as one kernel, whose gradient is another."""
    compiled = tf.function(jit_compile=True, autograph=False)
    forward = compiled(lambda *inputs: activated(name, *inputs))

    @compiled
    def backward(upstream: tf.Tensor, *inputs: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = activated(name, *inputs)
        return tape.gradient(outputs, list(inputs), upstream)

    @tf.custom_gradient
    def fused(*inputs: tf.Tensor) -> Any:
        # A tape that saw the inputs would have `forward` keep all its intermediate results.
        outputs = forward(*map(tf.stop_gradient, inputs))
        return outputs, lambda upstream: backward(tf.ensure_shape(upstream, outputs.shape), *inputs)

    return fused
