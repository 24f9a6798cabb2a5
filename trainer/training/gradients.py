"""The gradient of a whole batch's loss, however the batch is cut into parts.

Each part of the loss is a weighted mean over the whole batch. A replica's share is its own weighted
sum over the total weight of all, so shares, and their gradients, add up to those of one device.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from trainer.batches import Batch
from trainer.layers import Part
from trainer.noise import Noise
from trainer.tasks.base import Mean, Outputs, Task
from trainer.training.adam import Gradient, densified
from trainer.training.replicas import Replicas

Shares = dict[str, tf.Tensor]
"""By part of the loss."""
Found = tuple[Shares, dict[str, Gradient]]


class Gradients:
    """Every method runs on each replica. `scale` multiplies the gradients, but not the shares."""

    def __init__(self, task: Task, network: Part, replicas: Replicas) -> None:
        self._task, self._network, self._replicas = task, network, replicas
        self._variables = network.named_variables()

    def at_once(self, part: Batch, seed: tf.Tensor, scale: tf.Tensor) -> Found:
        with tf.GradientTape() as tape:
            shares = self._shares([part], [self._forward(part, seed)])
            loss = scale * tf.add_n(list(shares.values()))
        return shares, _present(tape.gradient(loss, self._variables))

    # In turns, all parts are surveyed, the findings settled, and then each part goes backward.

    def survey(self, part: Batch, seed: tf.Tensor) -> Mapping[str, tf.Tensor]:
        """Gives the loss's weights, for which no network runs; if rows couple, the outputs."""
        outputs = self._forward(part, seed)
        if self._task.couples_rows:
            return outputs
        return {name: mean.weight for name, mean in self._task.losses(part, outputs).items()}

    def settle(self, parts: Sequence[Batch], surveys: Sequence[Any], scale: tf.Tensor) -> list[Any]:
        """Gives each part's `plan`: the total weights, or its shares and its outputs' gradients."""
        if not self._task.couples_rows:
            return [self._replicas.total(added(*surveys))] * len(parts)
        with tf.GradientTape() as tape:
            tape.watch(surveys)
            shares = self._shares(parts, surveys)
            loss = scale * tf.add_n(list(shares.values()))
        each = {name: share / len(parts) for name, share in shares.items()}
        return [(each, own) for own in tape.gradient(loss, surveys, unconnected_gradients="zero")]

    def backward(self, part: Batch, seed: tf.Tensor, plan: Any, scale: tf.Tensor) -> Found:
        """The seed is the survey's, so the outputs come out the same."""
        with tf.GradientTape() as tape:
            outputs = self._forward(part, seed)
            if self._task.couples_rows:
                shares, upstream = plan
                loss = sum(tf.reduce_sum(outputs[name] * upstream[name]) for name in outputs)
            else:
                shares = _over(self._task.losses(part, outputs), plan)
                loss = scale * tf.add_n(list(shares.values()))
        return shares, densified(_present(tape.gradient(loss, self._variables)))

    def _forward(self, part: Batch, seed: tf.Tensor) -> Outputs:
        return self._task.forward(self._network, part, Noise(tf.ensure_shape(seed, [2])))

    def _shares(self, parts: Sequence[Batch], outputs: Sequence[Outputs]) -> Shares:
        shared = list(map(self._task.shared, parts, outputs))
        whole = {
            name: self._replicas.together(tf.concat([own[name] for own in shared], 0))
            for name in sorted(shared[0])
        }
        losses = list(map(self._task.losses, parts, ({**own, **whole} for own in outputs)))
        weights = added(*({name: mean.weight for name, mean in own.items()} for own in losses))
        totals = self._replicas.total(weights)
        return added(*(_over(own, totals) for own in losses))


def added(*nests: Any) -> Any:
    return tf.nest.map_structure(lambda *values: tf.add_n(values), *nests)


def _over(means: Mapping[str, Mean], totals: Mapping[str, tf.Tensor]) -> Shares:
    return {name: mean.share(totals[name]) for name, mean in means.items()}


def _present(gradients: Mapping[str, Gradient | None]) -> dict[str, Gradient]:
    return {name: gradient for name, gradient in gradients.items() if gradient is not None}
