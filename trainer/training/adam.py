"""AdamW (Loshchilov and Hutter, 2019) with global-norm clipping.

Keras's AdamW makes several passes over each variable and always updates a whole embedding table,
which in a small BERT is half of all weights.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from schemas.spec import Train

BETA_1, BETA_2 = 0.9, 0.999


class Table(NamedTuple):
    """An embedding table's gradient, written out. Rows that were not used are zero."""

    values: tf.Tensor


Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices | Table


class _Step(NamedTuple):
    is_finite: tf.Tensor
    gain: tf.Tensor
    """Clips the gradients, and undoes the loss's scale."""
    rate: tf.Tensor
    corrections: Sequence[tf.Tensor]
    """Of the two moments' bias."""


def densified(gradients: Mapping[str, Gradient]) -> dict[str, Gradient]:
    return {
        name: Table(tf.convert_to_tensor(each)) if isinstance(each, tf.IndexedSlices) else each
        for name, each in gradients.items()
    }


class Adam:
    def __init__(self, variables: Mapping[str, tf.Variable], train: Train) -> None:
        self._train = train
        self._variables = dict(variables)
        self._is_lazy = train.optimizer == "lazy_adamw"
        self._epsilon = 1e-6 if train.optimizer == "bert_adam" else 1e-8
        self.steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.moments = {
            name: [tf.Variable(tf.zeros(variable.shape), trainable=False) for _ in "mv"]
            for name, variable in variables.items()
        }
        # The shapes here never vary, so XLA compiles this once, into one pass for each variable.
        self._update_whole = tf.function(self._update_all, jit_compile=True, autograph=False)

    @property
    def state(self) -> dict[str, tf.Variable]:
        return {"adam_steps": self.steps} | {
            f"{name}/adam_{letter}": moment
            for name, moments in self.moments.items()
            for letter, moment in zip("mv", moments, strict=True)
        }

    def apply(
        self, gradients: Mapping[str, Gradient], rate: tf.Tensor, scale: tf.Tensor | float = 1.0
    ) -> tf.Tensor:
        """Makes one update from `scale` times the gradients, and gives their norm before clipping.

        If that is not finite, nothing changes.
        """
        rows = {
            name: _summed(gradient)
            for name, gradient in gradients.items()
            if isinstance(gradient, tf.IndexedSlices) and self._is_lazy
        }
        whole = densified({name: gradients[name] for name in gradients if name not in rows})
        norm = tf.linalg.global_norm([*tf.nest.flatten(whole), *rows.values()]) / scale
        is_finite, limit = tf.math.is_finite(norm), self._train.clip_norm
        clip = limit / tf.maximum(norm, limit) if limit else tf.constant(1.0)

        steps = tf.cast(self.steps.assign_add(tf.cast(is_finite, tf.int64)), tf.float32)
        corrected = self._train.optimizer != "bert_adam"
        corrections = [1 / (1 - beta**steps) if corrected else 1.0 for beta in (BETA_1, BETA_2)]
        step = _Step(is_finite, clip / scale, rate, corrections)
        self._update_whole(whole, step)
        for name, gradient in rows.items():
            state = [self._variables[name], *self.moments[name]]
            before = [tf.gather(variable, gradient.indices) for variable in state]
            after = self._updated(before, Table(gradient.values), step)
            for variable, values in zip(state, after, strict=True):
                variable.scatter_update(tf.IndexedSlices(values, gradient.indices))
        return norm

    def _update_all(self, gradients: Mapping[str, Gradient], step: _Step) -> None:
        for name, gradient in gradients.items():
            state = [self._variables[name], *self.moments[name]]
            after = self._updated([variable.read_value() for variable in state], gradient, step)
            for variable, values in zip(state, after, strict=True):
                variable.assign(values)

    def _updated(
        self, state: Sequence[tf.Tensor], gradient: Gradient, step: _Step
    ) -> list[tf.Tensor]:
        """Gives the next weights and moments."""
        moves = step.is_finite
        if isinstance(gradient, Table):
            gradient = gradient.values
            moves &= tf.reduce_any(gradient != 0, 1, keepdims=True) if self._is_lazy else True
        gradient *= step.gain
        weights, mean, square = state
        mean = BETA_1 * mean + (1 - BETA_1) * gradient
        square = BETA_2 * square + (1 - BETA_2) * tf.square(gradient)
        of_mean, of_square = step.corrections
        change = mean * of_mean / (tf.sqrt(square * of_square) + self._epsilon)
        # Biases and layer norms, which do not decay, are exactly the variables of rank 1.
        if weights.shape.rank > 1:
            change += self._train.weight_decay * weights
        after = [weights - step.rate * change, mean, square]
        return [tf.where(moves, new, old) for new, old in zip(after, state, strict=True)]


def _summed(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    indices, places = tf.unique(gradient.indices)
    values = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(indices))
    return tf.IndexedSlices(values, indices)
