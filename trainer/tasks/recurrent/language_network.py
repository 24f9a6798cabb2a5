"""An LSTM language model whose tables are split into shards, and its two softmaxes."""

import itertools
import math
from collections.abc import Callable

import keras
import tensorflow as tf

from schemas.tasks.words import LstmLmOptions
from trainer.layers.core import Embedding, Part
from trainer.layers.placement import on_device, shard_devices
from trainer.tasks.recurrent.cells import Lstm

_CHUNK = 512
"""The number of words whose logits are in memory at once."""


class ShardedTable(Part):
    """A table split by rows. It is initialised whole, so its values ignore the shard count."""

    def __init__(self, rows: int, size: int, spread: float, shards: int) -> None:
        super().__init__()
        whole = keras.initializers.TruncatedNormal(stddev=spread)((rows, size))
        shards = min(shards, rows)
        self._bounds = tuple(itertools.pairwise(rows * n // shards for n in range(shards + 1)))
        self._devices = shard_devices(shards)
        self.shards = []
        for (start, stop), device in zip(self._bounds, self._devices, strict=True):
            with on_device(device):
                self.shards.append(Embedding(whole[start:stop]))

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        if len(self.shards) == 1:
            return self.shards[0].rows(ids)

        # Every shard looks up every id, because XLA has no partitions of varying size.
        def own(shard: Embedding, start: int, stop: int) -> tf.Tensor:
            is_own = (start <= ids) & (ids < stop)
            rows = shard.rows(tf.where(is_own, ids - start, 0))
            return rows * tf.cast(is_own, tf.float32)[..., None]

        return tf.add_n(self.each(own))

    def each(self, function: Callable[[Embedding, int, int], tf.Tensor]) -> list[tf.Tensor]:
        """Calls `function(shard, start_row, stop_row)` for each shard, on that shard's device."""
        results = []
        for shard, bounds, device in zip(self.shards, self._bounds, self._devices, strict=True):
            with on_device(device):
                results.append(function(shard, *bounds))
        return results


class LanguageNetwork(Part):
    """The language model's network. Word ids must be sorted from the commonest to the rarest."""

    def __init__(self, options: LstmLmOptions, count: int) -> None:
        super().__init__()
        size, self.count = options.embedding, count
        self.words = ShardedTable(count, size, size**-0.5, options.shards)
        self.lstm = Lstm(size, size, options.cells)
        self.softmax = ShardedTable(count, size, size**-0.5, options.shards)
        self.biases = ShardedTable(count, 1, 0.0, options.shards)

    def logits(self, states: tf.Tensor) -> tf.Tensor:  # [states, words]
        products = self.softmax.each(
            lambda shard, *_: tf.matmul(states, shard.table.value, transpose_b=True)
        )
        biases = tf.concat([shard.table.value[:, 0] for shard in self.biases.shards], 0)
        return tf.nn.bias_add(tf.concat(products, 1), biases)

    def losses(self, states: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return tf.nn.sparse_softmax_cross_entropy_with_logits(targets, self.logits(states))

    def losses_in_chunks(self, states: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        count = tf.size(targets)

        def extend(found: tf.Tensor) -> list[tf.Tensor]:
            chunk = slice(tf.size(found), tf.size(found) + _CHUNK)
            return [tf.concat([found, self.losses(states[chunk], targets[chunk])], 0)]

        start, shapes = [tf.zeros([0])], [tf.TensorShape([None])]
        return tf.while_loop(lambda found: tf.size(found) < count, extend, start, shapes)[0]

    def sampled_losses(self, states: tf.Tensor, targets: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
        """Returns sampled-softmax losses, with negatives drawn by Zipf's law.

        `draws` are uniform between 0 and 1.
        """
        span = math.log(self.count + 1)
        sample = tf.minimum(tf.cast(tf.exp(draws * span), tf.int32) - 1, self.count - 1)
        chances = tf.math.log1p(1 / tf.cast(sample + 1, tf.float32)) / span
        biases = self.biases.rows(sample)[:, 0] - tf.math.log(draws.shape[0] * chances)
        others = tf.matmul(states, self.softmax.rows(sample), transpose_b=True) + biases
        others = tf.where(targets[:, None] == sample, -1e9, others)
        true = tf.reduce_sum(states * self.softmax.rows(targets), 1, True)
        logits = tf.concat([true + self.biases.rows(targets), others], 1)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.zeros_like(targets), logits)
