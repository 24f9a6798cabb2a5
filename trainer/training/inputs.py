"""The stream of batches that training and validation read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from schemas.records import Layout
from trainer.io.batches import Features, collate
from trainer.io.record_io import parse_records, read_shards

SHUFFLE_RECORDS = 200_000
_OPEN_SHARDS = 64
LayOut = Callable[[Features], Any]
Raw = dict[str, tf.Tensor]
"""A batch's serialised `records`, with any masks that follow from their positions."""
_without_autograph = tf.autograph.experimental.do_not_convert
"""`tf.data` would otherwise take a second to rewrite every function that a map calls."""


@dataclass(frozen=True)
class Records:
    """The record shards of one split."""

    shards: list[str]
    count: int
    layout: Layout
    in_lanes: bool = False
    """Whether each batch row continues with the record after its previous one.

    Such a batch is always full, and its field `continues` is 0 where a row starts a new sequence.
    """

    def steps_per_epoch(self, batch_size: int) -> int:
        return math.ceil(self.count / batch_size)

    @_without_autograph
    def in_order(self, batch_size: int, lay_out: LayOut = collate) -> tf.data.Dataset:
        records = read_shards(self.shards)
        batches = (
            _consecutive(records, batch_size) if self.in_lanes else _plain(records, batch_size)
        )
        return batches.map(lambda batch: lay_out(self._parsed(batch))).prefetch(2)

    @_without_autograph
    def shuffled(
        self,
        batch_size: int,
        seed: int,
        vary: Callable[[Features, tf.Tensor], Features] = lambda features, _: features,
        lay_out: LayOut = collate,
        first_step: int = 0,
    ) -> tf.data.Dataset:
        """Returns an endless stream of epochs, each with every record once, changed by `vary`.

        A batch depends only on the seed and its step, so a checkpoint needs only the step to resume
        the stream.
        """

        def epoch(number: tf.Tensor) -> tf.data.Dataset:
            key = tf.stack([tf.constant(seed, tf.int64), number])

            # Not `Dataset.shuffle`, whose order also depends on TensorFlow's global seed.
            def shuffle(items: tf.Tensor) -> tf.Tensor:
                return tf.random.experimental.stateless_shuffle(items, key)

            shards = tf.data.Dataset.from_tensor_slices(shuffle(tf.constant(self.shards)))
            if self.in_lanes:
                shift = tf.random.stateless_uniform([], key, 0, SHUFFLE_RECORDS, tf.int32)
                return _consecutive(shards.flat_map(read_shards), batch_size, shift)
            # Files are often sorted by label, so many shards are read at once.
            records = shards.interleave(read_shards, cycle_length=_OPEN_SHARDS)
            return _plain(records.batch(SHUFFLE_RECORDS).map(shuffle).unbatch(), batch_size)

        def prepare(step: tf.Tensor, batch: Raw) -> Any:
            # The seed is negated, so that the key differs from those of shuffling and dropout.
            key = tf.stack([tf.constant(-1 - seed, tf.int64), step])
            return lay_out(vary(self._parsed(batch), key))

        first_epoch, done = divmod(first_step, self.steps_per_epoch(batch_size))
        batches = tf.data.Dataset.counter(first_epoch).flat_map(epoch).skip(done)
        return batches.enumerate(first_step).map(prepare).prefetch(2)

    def _parsed(self, batch: Raw) -> Features:
        features = dict(parse_records(batch["records"], self.layout))
        if self.in_lanes:
            features["weight"] *= batch["is_real"]
            features["continues"] = batch["continues"]
        return features


def _plain(records: tf.data.Dataset, batch_size: int) -> tf.data.Dataset:
    return records.batch(batch_size).map(lambda batch: {"records": batch})


def _consecutive(
    records: tf.data.Dataset, rows: int, shift: tf.Tensor | int = 0
) -> tf.data.Dataset:
    """Rotates each block of records by `shift`, and cuts it into one sequence per batch row."""

    def batches(block: tf.Tensor) -> Raw:
        count = tf.size(block)
        steps = (count + rows - 1) // rows
        places = tf.range(steps)[:, None] + steps * tf.range(rows)  # [steps, rows]
        return {
            "records": tf.gather(block, (places + shift) % count),
            "is_real": tf.cast(places < count, tf.float32),
            "continues": tf.cast(places % steps > 0, tf.float32),
        }

    return records.batch(SHUFFLE_RECORDS // rows * rows).map(batches).unbatch()
