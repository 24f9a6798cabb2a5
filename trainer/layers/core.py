"""The Keras layers that networks are made of."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from trainer.io.scopes import setting
from trainer.io.stand_ins import replaceable
from trainer.layers.draws import add_random
from trainer.layers.functions import layer_norm

_READ: contextvars.ContextVar[dict[Any, tf.Tensor]] = contextvars.ContextVar("read")


class Part(keras.layers.Layer):
    """A layer that creates its weights in `__init__`, so they can be loaded before any call."""

    def __init__(self) -> None:
        super().__init__()
        self.built = True

    def add_table(self, name: str, rows: int, size: int, spread: float) -> keras.Variable:
        """Adds an embedding table that stays float32 under mixed precision.

        `spread` is the standard deviation of its initial values.
        """
        return add_random(self, name, (rows, size), spread, autocast=False)

    def named_variables(self) -> dict[str, tf.Variable]:
        """Returns the variables by attribute path, such as `encoder/blocks/0/query/kernel`."""
        return dict(_walk(self, ()))


def _walk(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, tf.Variable]]:
    if isinstance(value, keras.Variable):
        yield "/".join(path), value.value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(item, (*path, str(index)))
    elif isinstance(value, keras.layers.Layer):
        for name, attribute in vars(value).items():
            if not name.startswith("_"):
                yield from _walk(attribute, (*path, name))


class Dense(Part):
    """A dense layer whose kernel is initialised with the standard deviation `spread`."""

    def __init__(self, inputs: int, outputs: int, spread: float, bias: bool = True) -> None:
        super().__init__()
        self.kernel = add_random(self, "kernel", (inputs, outputs), spread, autocast=True)
        self.bias = self.add_weight((outputs,), "zeros", name="bias") if bias else None

    @replaceable
    def call(self, rows: tf.Tensor) -> tf.Tensor:
        products = tf.matmul(rows, _read(self.kernel))
        # In this form TensorFlow fuses the two operations into one kernel.
        return products if self.bias is None else tf.nn.bias_add(products, self.bias)


class Linear(Dense):
    """A dense layer that is initialised to preserve variance, and always returns float32."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, inputs**-0.5)

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.cast(super().call(rows), tf.float32)


class Embedding(Part):
    """An embedding table with the initial values `start`."""

    def __init__(self, start: tf.Tensor) -> None:
        super().__init__()
        self.size = start.shape[1]
        self.table = self.add_weight(start.shape, lambda *_, **__: start, name="table")

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the embeddings of `ids`."""
        # Gathering from the underlying variable keeps the gradient sparse.
        return tf.gather(self.table.value, ids)


class LayerNorm(Part):
    def __init__(self, size: int, epsilon: float, bias: bool = True) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.gamma = self.add_weight((size,), "ones", name="gamma", autocast=False)
        self.beta = self.add_weight((size,), "zeros", name="beta", autocast=False) if bias else None

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        beta = None if self.beta is None else self.beta.value
        return layer_norm(rows, self.gamma.value, beta, self.epsilon)


@contextlib.contextmanager
def reading_once() -> Iterator[None]:
    """Casts each kernel to 16 bits once in the block, however many micro-batches use it."""
    with setting(_READ, {}):
        yield


def _read(kernel: keras.Variable) -> tf.Tensor:
    # A tensor that was made in the body of a loop or a branch cannot be used outside it.
    known, key = _READ.get({}), (id(kernel), tf.compat.v1.get_default_graph())
    if key not in known:
        known[key] = tf.convert_to_tensor(kernel)
    return known[key]


@contextlib.contextmanager
def computing_in(precision: str) -> Iterator[None]:
    """Sets Keras's dtype policy for layers created in the block. Variables stay float32."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision if precision == "float32" else f"mixed_{precision}")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
