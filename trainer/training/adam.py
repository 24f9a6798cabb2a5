"""AdamW (Loshchilov and Hutter, 2019) with global-norm clipping.

Keras's AdamW makes several passes over each variable and always updates a whole embedding table,
which in a small BERT is half of all weights.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import tensorflow as tf

from schemas.spec import Train

BETA_1, BETA_2 = 0.9, 0.999
Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices


class Adam:
    def __init__(self, variables: Mapping[str, tf.Variable], train: Train) -> None:
        self._train = train
        self._variables = dict(variables)
        self._epsilon = 1e-6 if train.optimizer == "bert_adam" else 1e-8
        self.steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.moments = {
            name: [tf.Variable(tf.zeros_like(variable), trainable=False) for _ in "mv"]
            for name, variable in variables.items()
        }
        # The shapes here never vary, so XLA compiles this once, into one pass for each variable.
        self._update_whole = tf.function(self._update_all, jit_compile=True, autograph=False)

    def apply(self, gradients: Mapping[str, Gradient | None], rate: tf.Tensor) -> tf.Tensor:
        """Makes one update, and gives the gradients' global norm before clipping."""
        whole: dict[str, tf.Tensor] = {}
        rows: dict[str, tf.IndexedSlices] = {}
        for name, gradient in gradients.items():
            if isinstance(gradient, tf.IndexedSlices) and self._train.optimizer == "lazy_adamw":
                indices, places = tf.unique(gradient.indices)
                summed = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(indices))
                rows[name] = tf.IndexedSlices(summed, indices)
            elif gradient is not None:
                whole[name] = tf.convert_to_tensor(gradient)
        norm = tf.linalg.global_norm([*whole.values(), *rows.values()])
        limit = self._train.clip_norm
        clip = limit / tf.maximum(norm, limit) if limit else tf.constant(1.0)

        steps = tf.cast(self.steps.assign_add(1), tf.float32)
        corrected = self._train.optimizer != "bert_adam"
        factors = [1 / (1 - beta**steps) if corrected else 1.0 for beta in (BETA_1, BETA_2)]
        self._update_whole(whole, clip, rate, factors)
        for name, gradient in rows.items():
            state = [self._variables[name], *self.moments[name]]
            before = [tf.gather(variable, gradient.indices) for variable in state]
            after = self._updated(before, gradient.values * clip, rate, factors)
            for variable, values in zip(state, after, strict=True):
                variable.scatter_update(tf.IndexedSlices(values, gradient.indices))
        return norm

    def _update_all(
        self,
        gradients: Mapping[str, tf.Tensor],
        clip: tf.Tensor,
        rate: tf.Tensor,
        factors: Sequence[tf.Tensor],
    ) -> None:
        for name, gradient in gradients.items():
            state = [self._variables[name], *self.moments[name]]
            after = self._updated(state, gradient * clip, rate, factors)
            for variable, values in zip(state, after, strict=True):
                variable.assign(values)

    def _updated(
        self,
        state: Sequence[tf.Tensor],
        gradient: tf.Tensor,
        rate: tf.Tensor,
        factors: Sequence[tf.Tensor],
    ) -> list[tf.Tensor]:
        """Gives the next weights and moments. `factors` correct the moments' bias."""
        weights, mean, square = state
        mean = BETA_1 * mean + (1 - BETA_1) * gradient
        square = BETA_2 * square + (1 - BETA_2) * tf.square(gradient)
        change = mean * factors[0] / (tf.sqrt(square * factors[1]) + self._epsilon)
        # Biases and layer norms, which do not decay, are exactly the variables of rank 1.
        if weights.shape.rank > 1:
            change += self._train.weight_decay * weights
        return [weights - rate * change, mean, square]
