"""Puts off drawing random initial values, for weights that a checkpoint is about to overwrite."""

import contextlib
import contextvars
from collections.abc import Collection, Mapping

import keras
import tensorflow as tf

from trainer.io.scopes import setting


class Deferred:
    """The variables that hold zeros in place of their random initial values."""

    def __init__(self) -> None:
        self.starts: list[tuple[keras.Variable, keras.initializers.Initializer]] = []

    def draw(self, variables: Mapping[str, tf.Variable], loaded: Collection[str]) -> None:
        """Gives each of `variables` that was not loaded the values that it would have had."""
        blank = {id(variable) for name, variable in variables.items() if name not in loaded}
        for variable, start in self.starts:
            if id(variable.value) in blank:
                variable.assign(start(variable.shape))


_OFFERED: contextvars.ContextVar[Deferred] = contextvars.ContextVar("offered")
_TAKEN: contextvars.ContextVar[Deferred | None] = contextvars.ContextVar("taken", default=None)


def deferring() -> contextlib.AbstractContextManager[Deferred]:
    """Leaves the encoders that are built in the block at zero, until they are loaded or drawn."""
    return setting(_OFFERED, Deferred())


def deferrable() -> contextlib.AbstractContextManager[Deferred | None]:
    """Marks the layers that are built in the block as ones whose values `deferring` may put off."""
    return setting(_TAKEN, _OFFERED.get(None))


def add_random(
    layer: keras.layers.Layer, name: str, shape: tuple[int, int], spread: float, autocast: bool
) -> keras.Variable:
    """Adds a variable whose initial values have the standard deviation `spread`."""
    # An initialiser takes its seed when it is made, so a later draw gives the same values.
    start, deferred = keras.initializers.TruncatedNormal(stddev=spread), _TAKEN.get()
    variable = layer.add_weight(shape, "zeros" if deferred else start, name=name, autocast=autocast)
    if deferred:
        deferred.starts.append((variable, start))
    return variable
