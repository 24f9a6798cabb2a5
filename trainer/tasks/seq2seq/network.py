"""Equal, narrow Transformers that exchange some channels after every sub-layer.

A plural name denotes a list with one item for each shard, which stays on that shard's device.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from schemas.tasks import Seq2seqOptions
from trainer.encoders.transformer.attention import Attention
from trainer.io.packing import Packed
from trainer.layers.core import Embedding, LayerNorm, Linear, Part
from trainer.layers.noise import Noise
from trainer.layers.placement import on_device, shard_devices
from trainer.tasks.seq2seq.attention import Keyed, Rows, attend, by_head

_EPSILON = 1e-6

AttendOwn = Callable[[tuple[int, int], tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
"""Takes the numbers of a layer and a shard, and queries, keys and values, all [tokens, hidden]."""


class Memory(NamedTuple):
    """The encoded sources, as the keys and values that the decoder attends to."""

    keyed: Sequence[Sequence[Keyed]]
    """By shard and layer."""
    mask: tf.Tensor


class Attending(Part):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.norm = LayerNorm(size, _EPSILON)
        self.query, self.key, self.value, self.out = (Linear(size, size) for _ in range(4))


class Layer(Part):
    def __init__(self, options: Seq2seqOptions, reads_source: bool) -> None:
        super().__init__()
        size, inner = options.hidden, options.intermediate or 4 * options.hidden
        self.own = Attending(size)
        self.source = Attending(size) if reads_source else None
        self.norm = LayerNorm(size, _EPSILON)
        self.widen, self.narrow = Linear(size, inner), Linear(inner, size)

    def attend_own(self, states: tf.Tensor, mix: Callable[..., tf.Tensor]) -> tf.Tensor:
        own, normed = self.own, self.own.norm(states)
        return own.out(mix(own.query(normed), own.key(normed), own.value(normed)))

    def attend_source(
        self, states: tf.Tensor, keyed: Keyed, mask: tf.Tensor, rows: Any
    ) -> tf.Tensor:
        assert self.source
        queries = rows.spread(self.source.query(self.source.norm(states)))
        return self.source.out(rows.collected(attend(queries, keyed, mask)))

    def feed_forward(self, states: tf.Tensor) -> tf.Tensor:
        return self.narrow(tf.nn.relu(self.widen(self.norm(states))))


class Stack(Part):
    def __init__(self, options: Seq2seqOptions, reads_source: bool) -> None:
        super().__init__()
        self.layers = [Layer(options, reads_source) for _ in range(options.layers)]
        self.norm = LayerNorm(options.hidden, _EPSILON)


class Shard(Part):
    def __init__(self, options: Seq2seqOptions, pieces: int) -> None:
        super().__init__()
        start = keras.initializers.TruncatedNormal(stddev=options.hidden**-0.5)
        self.pieces = Embedding(start((pieces, options.hidden)))
        self.encoder = None if options.decoder_only else Stack(options, False)
        self.decoder = Stack(options, not options.decoder_only)


class Symshard(Part):
    def __init__(self, options: Seq2seqOptions, pieces: int, dropout: float) -> None:
        super().__init__()
        self.options, self.dropout = options, dropout
        self._devices = shard_devices(options.shards)
        self.shards = self._each(lambda _: Shard(options, pieces), self._devices)

    def remember(self, source: Packed, noise: Noise) -> Memory:
        encoders, rows = [shard.encoder for shard in self.shards], Rows(source)
        own = self._among(source, False)
        states = self._through(encoders, source.ids, source.positions, own, noise)

        def keyed(shard: Shard, encoded: tf.Tensor) -> list[Keyed]:
            pairs = [(layer.source.key, layer.source.value) for layer in shard.decoder.layers]  # type: ignore[union-attr]
            heads = self.options.heads
            return [
                Keyed(*(by_head(rows.spread(of(encoded)), heads) for of in pair)) for pair in pairs
            ]

        return Memory(self._each(keyed, self.shards, states), rows.mask)

    def read(self, target: Packed, memory: Memory | None, noise: Noise) -> list[tf.Tensor]:
        """Decodes whole targets. Returns each shard's last states, [tokens, hidden]."""
        own = self._among(target, True)
        return self.decode(target.ids, target.positions, own, memory, Rows(target), noise)

    def decode(
        self,
        ids: tf.Tensor,
        positions: tf.Tensor,
        own: AttendOwn,
        memory: Memory | None,
        rows: Any,
        noise: Noise,
    ) -> list[tf.Tensor]:
        """Returns each shard's last states. `rows` groups the tokens by source, as `Rows` does."""
        decoders = [shard.decoder for shard in self.shards]
        return self._through(decoders, ids, positions, own, noise, memory, rows)

    def logits(self, states: Sequence[tf.Tensor]) -> tf.Tensor:  # [tokens, pieces]
        def product(shard: Shard, own: tf.Tensor) -> tf.Tensor:
            sides = (tf.cast(side, self.compute_dtype) for side in (own, shard.pieces.table.value))
            return tf.cast(tf.matmul(*sides, transpose_b=True), tf.float32)

        return tf.add_n(self._each(product, self.shards, states))

    def lead(self, states: Sequence[tf.Tensor], ids: tf.Tensor) -> tf.Tensor:
        """Returns each id's logit minus the mean logit, without computing all the logits."""

        def product(shard: Shard, own: tf.Tensor) -> tf.Tensor:
            mean = tf.reduce_mean(shard.pieces.table.value, 0)
            return tf.reduce_sum(own * (shard.pieces.rows(ids) - mean), 1)

        return tf.add_n(self._each(product, self.shards, states))

    def _among(self, packed: Packed, is_causal: bool) -> AttendOwn:
        attention = Attention(packed, self.options.heads, 0.0, Noise(), is_causal)
        return lambda _, *tensors: attention.for_all(*tensors)

    def _through(
        self,
        stacks: Sequence[Any],
        ids: tf.Tensor,
        positions: tf.Tensor,
        own: AttendOwn,
        noise: Noise,
        memory: Memory | None = None,
        rows: Any = None,
    ) -> list[tf.Tensor]:
        size, timing = self.options.hidden, _sinusoids(positions, self.options.hidden)
        states = self._each(
            lambda shard: noise.dropout(shard.pieces.rows(ids) * size**0.5 + timing, self.dropout),
            self.shards,
        )
        for depth, layers in enumerate(zip(*(stack.layers for stack in stacks), strict=True)):
            mixes = [functools.partial(own, (depth, number)) for number in range(len(layers))]
            states = self._add(states, self._each(Layer.attend_own, layers, states, mixes), noise)
            if memory:
                reading = functools.partial(Layer.attend_source, mask=memory.mask, rows=rows)
                keyed = [shard[depth] for shard in memory.keyed]
                states = self._add(states, self._each(reading, layers, states, keyed), noise)
            states = self._add(states, self._each(Layer.feed_forward, layers, states), noise)
        return self._each(lambda stack, last: tf.cast(stack.norm(last), tf.float32), stacks, states)

    def _add(
        self, states: Sequence[tf.Tensor], changes: Sequence[tf.Tensor], noise: Noise
    ) -> list[tf.Tensor]:
        size, shards = self.options.hidden, len(states)
        if shards > 1 and (mixed := round(self.options.mix_fraction * size)):
            halves = self._each(lambda change: tf.split(change, [mixed, size - mixed], 1), changes)
            total = tf.add_n([first for first, _ in halves]) * shards**-0.5
            changes = self._each(lambda own: tf.concat([total, own[1]], 1), halves)
        return self._each(
            lambda old, change: old + noise.dropout(change, self.dropout), states, changes
        )

    def _each(self, function: Callable[..., Any], *lists: Sequence[Any]) -> list[Any]:
        results = []
        for device, *arguments in zip(self._devices, *lists, strict=True):
            with on_device(device):
                results.append(function(*arguments))
        return results


def _sinusoids(positions: tf.Tensor, size: int) -> tf.Tensor:  # [tokens, size]
    rates = [math.pow(10_000, -2 * n / size) for n in range(size // 2)]
    angles = tf.cast(positions, tf.float32)[:, None] * rates
    return tf.concat([tf.sin(angles), tf.cos(angles)], 1)
