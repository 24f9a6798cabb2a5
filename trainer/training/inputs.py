"""The stream of batches that training and validation read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from schemas.records import Layout
from trainer.batches import Features, collate
from trainer.record_io import parse_records, read_shards

SHUFFLE_RECORDS = 200_000
_OPEN_SHARDS = 64
LayOut = Callable[[Features], Any]


@dataclass(frozen=True)
class Records:
    """One split's shards."""

    shards: list[str]
    count: int
    layout: Layout

    def steps_per_epoch(self, batch_size: int) -> int:
        return math.ceil(self.count / batch_size)

    def in_order(self, batch_size: int, lay_out: LayOut = collate) -> tf.data.Dataset:
        batches = read_shards(self.shards).batch(batch_size)
        return batches.map(lambda batch: lay_out(parse_records(batch, self.layout))).prefetch(2)

    def shuffled(
        self,
        batch_size: int,
        seed: int,
        vary: Callable[[Features, tf.Tensor], Features] = lambda features, _: features,
        lay_out: LayOut = collate,
        first_step: int = 0,
    ) -> tf.data.Dataset:
        """Gives epoch after epoch, each with every record once, as `vary` changes it.

        A batch depends only on the seed and its step, so the step is all the state that a
        checkpoint needs to resume the stream.
        """

        def epoch(number: tf.Tensor) -> tf.data.Dataset:
            # Not `Dataset.shuffle`, whose order also depends on TensorFlow's global seed.
            def shuffle(items: tf.Tensor) -> tf.Tensor:
                key = tf.stack([tf.constant(seed, tf.int64), number])
                return tf.random.experimental.stateless_shuffle(items, key)

            # Files are often sorted by label, so many shards are read at once.
            shards = tf.data.Dataset.from_tensor_slices(shuffle(tf.constant(self.shards)))
            records = shards.interleave(read_shards, cycle_length=_OPEN_SHARDS)
            return records.batch(SHUFFLE_RECORDS).map(shuffle).unbatch().batch(batch_size)

        def prepare(step: tf.Tensor, records: tf.Tensor) -> Any:
            # The seed and the step. Negative, so that it is no seed of the shuffles or of dropout.
            key = tf.stack([tf.constant(-1 - seed, tf.int64), step])
            return lay_out(vary(parse_records(records, self.layout), key))

        first_epoch, done = divmod(first_step, self.steps_per_epoch(batch_size))
        batches = tf.data.Dataset.counter(first_epoch).flat_map(epoch).skip(done)
        return batches.enumerate(first_step).map(prepare).prefetch(2)
