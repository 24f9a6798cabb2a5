"""Frees the memory of variables that are no longer needed."""

from collections.abc import Iterable

import tensorflow as tf


def release(variables: Iterable[tf.Variable]) -> None:
    """Empties the variables, which cannot be used afterwards. Mirrored ones are left as they are.

    TensorFlow's registry of gradients keeps traced graphs, and so their variables, for as long as
    the process lives, and a run's later steps need that memory.
    """
    for variable in variables:
        if not isinstance(variable, tf.distribute.DistributedValues):
            empty = tf.zeros([0], variable.dtype)
            tf.raw_ops.AssignVariableOp(resource=variable.handle, value=empty, validate_shape=False)
