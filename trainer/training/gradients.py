"""Computes the gradient of a whole batch's loss, however the batch is split.

Each term of the loss is a weighted mean over the whole batch. A replica's share is its own weighted
sum divided by the total weight of all replicas, so the shares and their gradients add up to those
of a single device.
"""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from trainer.io.batches import Batch
from trainer.layers.core import Part, reading_once
from trainer.layers.fusion import fusing
from trainer.layers.noise import Noise
from trainer.tasks.base import Mean, Outputs, Task
from trainer.tasks.protocols import CouplesRows, implements
from trainer.training.distribution.replicas import Replicas
from trainer.training.optimization.optimizer import Gradient, densified

Shares = dict[str, tf.Tensor]
"""A replica's contribution to each term of the loss."""
Found = tuple[Shares, dict[str, Gradient]]
Kept = dict[str, tf.Tensor]
"""The output `carried`, if the task has it."""


class Gradients:
    """Runs on each replica. `scale` is the loss scale, which multiplies the gradients only."""

    def __init__(
        self,
        task: Task,
        network: Part,
        variables: Mapping[str, tf.Variable],
        replicas: Replicas,
        is_fused: bool = False,
    ) -> None:
        """With `is_fused`, XLA compiles the encoder's activations."""
        self._is_fused = is_fused
        self._task, self._network, self._replicas = task, network, replicas
        self._variables = dict(variables)
        self._couples_rows = implements(task, CouplesRows) and task.couples_rows

    def at_once(
        self, parts: Sequence[Batch], seeds: Sequence[tf.Tensor], scale: tf.Tensor
    ) -> tuple[Found, list[Kept]]:
        with self._tape() as tape, reading_once():
            outputs = list(map(self._forward, parts, seeds))
            shares = self._shares(parts, outputs)
            loss = scale * tf.add_n(list(shares.values()))
        return (shares, self._of(loss, tape)), list(map(_kept, outputs))

    # Gradient accumulation calls `survey` on each micro-batch, `settle` once, then `backward` on
    # each.

    def survey(self, part: Batch, seed: tf.Tensor) -> Mapping[str, tf.Tensor]:
        """Returns the loss's weights, which need no forward pass, or the outputs if rows couple."""
        outputs = self._forward(part, seed)
        if self._couples_rows:
            return outputs
        return {name: mean.weight for name, mean in self._task.losses(part, outputs).items()}

    def settle(self, parts: Sequence[Batch], surveys: Sequence[Any], scale: tf.Tensor) -> list[Any]:
        """Returns the `plan` that `backward` needs for each micro-batch.

        That is the total weights, or for coupled rows its loss shares and its outputs' gradients.
        """
        if not self._couples_rows:
            return [self._replicas.total(added(*surveys))] * len(parts)
        with tf.GradientTape() as tape:
            tape.watch(surveys)
            shares = self._shares(parts, surveys)
            loss = scale * tf.add_n(list(shares.values()))
        each = {name: share / len(parts) for name, share in shares.items()}
        return [(each, own) for own in tape.gradient(loss, surveys, unconnected_gradients="zero")]

    def backward(
        self, part: Batch, seed: tf.Tensor, plan: Any, scale: tf.Tensor
    ) -> tuple[Found, Kept]:
        """Returns a micro-batch's gradients. `seed` must be the one that `survey` was given."""
        with self._tape() as tape:
            outputs = self._forward(part, seed)
            if self._couples_rows:
                shares, upstream = plan
                loss = sum(tf.reduce_sum(outputs[name] * upstream[name]) for name in outputs)
            else:
                shares = _over(self._task.losses(part, outputs), plan)
                loss = scale * tf.add_n(list(shares.values()))
        return (shares, densified(self._of(loss, tape))), _kept(outputs)

    def _tape(self) -> Any:
        return contextlib.nullcontext() if self._replicas.shard_devices else tf.GradientTape()

    def _of(self, loss: tf.Tensor, tape: tf.GradientTape | None) -> dict[str, Gradient]:
        variables = list(self._variables.values())
        if tape is None:
            # A tape would compute the gradients of all shards on the first device.
            found = tf.compat.v1.gradients(loss, variables, colocate_gradients_with_ops=True)
        else:
            found = tape.gradient(loss, variables)
        named = zip(self._variables, found, strict=True)
        return {name: gradient for name, gradient in named if gradient is not None}

    def _forward(self, part: Batch, seed: tf.Tensor) -> Outputs:
        with fusing(self._is_fused):
            return self._task.forward(self._network, part, Noise(tf.ensure_shape(seed, [2])))

    def _shares(self, parts: Sequence[Batch], outputs: Sequence[Outputs]) -> Shares:
        task = self._task
        shared = list(map(task.shared, parts, outputs)) if implements(task, CouplesRows) else [{}]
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


def _kept(outputs: Outputs) -> Kept:
    return {name: values for name, values in outputs.items() if name == "carried"}
