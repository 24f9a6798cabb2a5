"""Decides whether a training is long enough to repay compiling its step."""

from collections.abc import Collection

import tensorflow as tf

_COMPILING_SECONDS = 1.5
"""About how long XLA takes for the optimizer's update, and Grappler for the step."""
_SECONDS_PER_WEIGHT = 1e-8
_SECONDS_PER_VARIABLE = 1e-4
"""With the previous one, about how much longer a step takes on a CPU if nothing is compiled."""
_LEAST_WEIGHTS_TO_FUSE = 1e6
_LEAST_WORK_TO_FUSE = 1e9
"""Steps times weights. It is 45 steps of MiniLM."""


def repays_compiling(variables: Collection[tf.Variable], steps: float) -> bool:
    """Returns whether `steps` steps on a CPU save more time than compiling takes."""
    weights = sum(variable.shape.num_elements() for variable in variables)
    saved = weights * _SECONDS_PER_WEIGHT + len(variables) * _SECONDS_PER_VARIABLE
    return steps * saved > _COMPILING_SECONDS


def repays_fusing(variables: Collection[tf.Variable], steps: float) -> bool:
    """Returns whether they also repay compiling the activations for a dozen counts of tokens."""
    weights = sum(variable.shape.num_elements() for variable in variables)
    return weights >= _LEAST_WEIGHTS_TO_FUSE and steps * weights >= _LEAST_WORK_TO_FUSE
