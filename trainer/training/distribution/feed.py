"""Splits each batch into micro-batches for a worker's replicas.

Every worker reads the entire batch, so the batches do not depend on the number of workers.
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
    """The micro-batches, ordered by replica."""
    rows: Sequence[int]
    """The number of rows in each micro-batch, not counting padding."""


class BatchSplitter:
    """Splits a batch into `turns` micro-batches for each replica, and keeps this worker's."""

    def __init__(self, replicas: Replicas, turns: int, fixed_width: int | None) -> None:
        """With `fixed_width`, micro-batches are padded to equal shapes with that grid width."""
        self._parts = replicas.count * turns
        self._local_parts = range(replicas.first * turns, (replicas.first + replicas.local) * turns)
        self._width = fixed_width

    def cut(self, features: Features) -> tuple[Batch, ...]:
        """Returns this worker's micro-batches. It runs in a `tf.data` pipeline.

        Row ids are dropped, because only a CPU can hold strings.
        """
        numbers = {name: values for name, values in features.items() if name != "id"}
        rows = tf.size(features["weight"])

        def part(number: int) -> Features:
            start, stop = (rows * bound // self._parts for bound in (number, number + 1))
            return tf.nest.map_structure(lambda values: values[start:stop], numbers)

        mine = map(part, self._local_parts) if self._parts > 1 else [numbers]
        return tuple(collate(features, self._width or 1) for features in mine)

    def reader(self, sample: tf.data.Dataset) -> Callable[[tf.data.Dataset], Iterator[WorkerBatch]]:
        """Returns a function that iterates over a dataset of `cut` results, and pads them.

        `sample` is such a dataset too. It is used to choose the fixed shapes, if any are needed.
        """
        pad: Callable[[Sequence[Batch]], Sequence[Batch]] = _never_empty
        if self._width:
            pad = FixedShapes(part for parts in sample.take(SAMPLE_BATCHES) for part in parts)
        return lambda batches: (
            WorkerBatch(pad(parts), [len(part["weight"]) for part in parts]) for parts in batches
        )


def _never_empty(parts: Sequence[Batch]) -> list[Batch]:
    """Pads empty micro-batches, which a short batch can cause and some kernels reject."""
    return [
        part if len(part["weight"]) else pad_batch(part, [max(side, 1) for side in sizes(part)])
        for part in parts
    ]
