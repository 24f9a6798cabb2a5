"""Cuts each batch into the parts that a worker's replicas take, turn by turn.

Every worker reads the whole batch, so the batches do not depend on how many there are.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import tensorflow as tf

from trainer.io.batches import Batch, Features, collate
from trainer.training.distribution.replicas import Replicas
from trainer.training.distribution.shapes import FixedShapes, pad_batch, sizes

SAMPLE_BATCHES = 200


class WorkerBatch(NamedTuple):
    """This worker's share of a batch."""

    parts: Sequence[Batch]
    """Replica by replica, each with all its turns."""
    rows: Sequence[int]
    """How many of each part's rows are no filler."""


class BatchSplitter:
    def __init__(self, replicas: Replicas, turns: int, fixed_width: int | None) -> None:
        """With `fixed_width`, all parts have the same shapes, and attention's rows that width."""
        self._parts = replicas.count * turns
        self._own = range(replicas.first * turns, (replicas.first + replicas.local) * turns)
        self._width = fixed_width

    def cut(self, features: Features) -> tuple[Batch, ...]:
        """Runs in `tf.data`. Ids stay behind, since only a CPU holds strings."""
        numbers = {name: values for name, values in features.items() if name != "id"}
        rows = tf.size(features["weight"])

        def part(number: int) -> Features:
            start, stop = (rows * bound // self._parts for bound in (number, number + 1))
            return tf.nest.map_structure(lambda values: values[start:stop], numbers)

        own = map(part, self._own) if self._parts > 1 else [numbers]
        return tuple(collate(features, self._width or 1) for features in own)

    def reader(self, sample: tf.data.Dataset) -> Callable[[tf.data.Dataset], Iterator[WorkerBatch]]:
        """Gives a function that reads batches that went through `cut`, as `sample` has too."""
        fill: Callable[[Sequence[Batch]], Sequence[Batch]] = _never_empty
        if self._width:
            fill = FixedShapes(part for parts in sample.take(SAMPLE_BATCHES) for part in parts)
        return lambda batches: (
            WorkerBatch(fill(parts), [len(part["weight"]) for part in parts]) for parts in batches
        )


def _never_empty(parts: Sequence[Batch]) -> list[Batch]:
    """A short batch may leave a replica without rows, and some kernels refuse empty tensors."""
    return [
        part if len(part["weight"]) else pad_batch(part, [max(side, 1) for side in sizes(part)])
        for part in parts
    ]
