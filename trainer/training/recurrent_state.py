"""The state that a recurrent network carries from each batch to the next."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from trainer.io.batches import Batch
from trainer.tasks.protocols import CarriesState, implements
from trainer.training.distribution.feed import WorkerBatch
from trainer.training.distribution.replicas import Replicas


def state_size(task: object) -> int:
    """Returns the width of the state that the task carries between records, or 0 for none."""
    return task.carried_size if implements(task, CarriesState) else 0


class RecurrentState:
    """Keeps each batch row's recurrent state for truncated backpropagation, on every worker."""

    def __init__(self, lanes: int, size: int, replicas: Replicas) -> None:
        self._replicas = replicas
        with tf.device("/CPU:0"):
            self.state = tf.Variable(tf.zeros([lanes, size]), trainable=False)

    def into(self, share: WorkerBatch) -> list[Batch]:
        """Returns the micro-batches with `carried`, which is zero where a new sequence starts."""
        parts: list[Batch] = []
        first = self.state.shape[0] * self._replicas.first // self._replicas.count
        starts = itertools.accumulate(share.rows[:-1], initial=first)
        for part, start, rows in zip(share.parts, starts, share.rows, strict=True):
            padding = [[0, len(part["weight"]) - rows], [0, 0]]
            state = tf.pad(self.state[start : start + rows], padding)
            parts.append({**part, "carried": state * part["continues"][:, None]})
        return parts

    def keep(self, share: WorkerBatch, states: Sequence[tf.Tensor]) -> None:
        own = [np.asarray(state)[:rows] for state, rows in zip(states, share.rows, strict=True)]
        self.state.assign(self._replicas.joined(np.concatenate(own)))
