"""A Transformer encoder over packed batches, in the form that its family's config describes."""

import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from trainer.encoders.families.base import EncoderConfig, Pattern
from trainer.encoders.transformer.attention import Attention, Rotation
from trainer.io.packing import Packed, with_padding
from trainer.io.stand_ins import replaceable
from trainer.layers import draws
from trainer.layers.core import Dense, LayerNorm, Part
from trainer.layers.fusion import activated, fused_activation, is_fusing, padding_for
from trainer.layers.noise import Noise


class Inserted(NamedTuple):
    """Vectors that take the place of some tokens' word embeddings."""

    where: tf.Tensor  # [tokens], bool
    vectors: tf.Tensor  # [tokens, hidden]


def new_norm(config: EncoderConfig) -> LayerNorm:
    return LayerNorm(config.hidden_size, config.layer_norm_eps, config.structure.norm_bias)


class Embeddings(Part):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        hidden, spread = config.hidden_size, config.initializer_range
        self.words = self.add_table("words", config.vocab_size, hidden, spread)
        if config.structure.position_table:
            rows = config.max_position_embeddings
            self.positions = self.add_table("positions", rows, hidden, spread)
        if config.type_vocab_size:
            self.segments = self.add_table("segments", config.type_vocab_size, hidden, spread)
        self.norm = new_norm(config)

    def call(
        self, packed: Packed, *, noise: Noise, inserted: Inserted | None = None
    ) -> tf.Tensor:  # [tokens, hidden]
        config = self.config
        summed = tf.gather(self.words.value, packed.ids)
        if inserted is not None:
            vectors = tf.cast(inserted.vectors, summed.dtype)
            summed = tf.where(inserted.where[:, None], vectors, summed)
        if config.structure.position_table:
            summed += tf.gather(self.positions.value, self._positions(packed))
        if count := config.type_vocab_size:
            # An encoder with one segment embedding tells two texts apart by their separator.
            segments = packed.segments if count > 1 else tf.zeros_like(packed.segments)
            summed += tf.gather(self.segments.value, segments)
        states = noise.embedded(self.norm(summed), packed)
        return noise.dropout(states, config.dropouts.embeddings)

    def _positions(self, packed: Packed) -> tf.Tensor:
        if (padding := self.config.structure.padding_position) is None:
            return packed.positions
        # A text can spell the padding token, which takes up no position.
        is_padding = packed.ids == padding
        before = tf.cumsum(tf.cast(is_padding, tf.int32), exclusive=True)
        skipped = before - tf.gather(before, tf.gather(packed.firsts, tf.maximum(packed.owners, 0)))
        counted = tf.maximum(packed.positions - skipped, 0) + padding + 1
        return tf.where(is_padding, padding, counted)


class Block(Part):
    """One Transformer layer. If norms come first, the first layer relies on the embeddings'."""

    def __init__(self, config: EncoderConfig, is_first: bool = False) -> None:
        super().__init__()
        self.config, structure = config, config.structure
        hidden, inner = config.hidden_size, config.intermediate_size
        spread = config.initializer_range
        self.query, self.key, self.value, self.merge = (
            Dense(hidden, hidden, spread, structure.attention_bias) for _ in range(4)
        )
        self.attention_norm = None if is_first and structure.norms_first else new_norm(config)
        bias = structure.feed_forward_bias
        self.expand = Dense(hidden, inner, spread, bias)
        self.gate = Dense(hidden, inner, spread, bias) if structure.is_gated else None
        self.contract = Dense(inner, hidden, spread, bias)
        self.output_norm = new_norm(config)

    def call(
        self, tokens: tf.Tensor, *, attention: Attention, noise: Noise, firsts: tf.Tensor | None
    ) -> tf.Tensor:
        """Returns [tokens, hidden], or only the rows of the tokens in `firsts` if it is given."""

        # Layers are called by `call`. Keras's `__call__` would only repeat this block's checks.
        def kept(rows: tf.Tensor) -> tf.Tensor:
            return rows if firsts is None else tf.gather(rows, firsts)

        def attended(rows: tf.Tensor) -> tf.Tensor:
            attend = attention.for_all if firsts is None else attention.for_first
            mixed = attend(self.query.call(kept(rows)), self.key.call(rows), self.value.call(rows))
            return noise.dropout(self.merge.call(mixed), self.config.dropouts.merged)

        # Only the number of tokens is padded, and not that of `firsts`.
        is_fused = is_fusing() and firsts is None
        fed = functools.partial(self._feed_forward, noise=noise, is_fused=is_fused)
        norm = (lambda rows: rows) if self.attention_norm is None else self.attention_norm.call
        # Unlike `+`, `add_n` does not broadcast, so its gradient has no operations.
        if self.config.structure.norms_first:
            states = tf.add_n([kept(tokens), attended(norm(tokens))])
            return tf.add_n([states, fed(self.output_norm.call(states))])
        states = norm(tf.add_n([kept(tokens), attended(tokens)]))
        return self.output_norm.call(tf.add_n([states, fed(states)]))

    def _feed_forward(self, states: tf.Tensor, noise: Noise, is_fused: bool) -> tf.Tensor:
        rates, name = self.config.dropouts, self.config.hidden_act
        inputs = [layer.call(states) for layer in (self.expand, self.gate) if layer is not None]
        expanded = fused_activation(name)(*inputs) if is_fused else activated(name, *inputs)
        contracted = self.contract.call(noise.dropout(expanded, rates.expanded))
        return noise.dropout(contracted, rates.contracted)


class Encoder(Part):
    """The embeddings and the Transformer layers, without the pooler."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config, structure = config, config.structure
        with draws.deferrable():
            self.embeddings = Embeddings(config)
            if buckets := structure.relative_buckets:
                heads, spread = config.num_attention_heads, config.initializer_range
                self.relative_bias = self.add_table("relative_bias", buckets, heads, spread)
            self.blocks = [Block(config, not index) for index in range(config.num_hidden_layers)]
        self.final_norm = new_norm(config) if structure.norms_first else None

    @replaceable
    def call(
        self,
        packed: Packed,
        *,
        noise: Noise,
        first_only: bool = False,
        inserted: Inserted | None = None,
    ) -> tf.Tensor:
        """Returns the last hidden states [tokens, hidden].

        With `first_only`, it returns only each sequence's first state [sequences, hidden], which
        saves five sixths of the last layer's work.
        """
        states, tokens = (
            self.embeddings(packed, noise=noise, inserted=inserted),
            tf.size(packed.ids),
        )
        if is_fusing():
            more = padding_for(tokens)
            packed, states = with_padding(packed, more), tf.pad(states, [[0, more], [0, 0]])
        patterns = list(map(self.config.pattern, range(len(self.blocks))))
        attentions = {own: self._attention(packed, own, noise) for own in dict.fromkeys(patterns)}
        for block, pattern in zip(self.blocks, patterns, strict=True):
            firsts = packed.firsts if first_only and block is self.blocks[-1] else None
            states = block(states, attention=attentions[pattern], noise=noise, firsts=firsts)
        if is_fusing() and not first_only:
            states = states[:tokens]
        return states if self.final_norm is None else self.final_norm(states)

    def _attention(self, packed: Packed, pattern: Pattern, noise: Noise) -> Attention:
        config, heads, base = self.config, self.config.num_attention_heads, pattern.rotary_base
        size = config.hidden_size // heads
        return Attention(
            packed,
            heads,
            config.dropouts.attention,
            noise,
            reach=pattern.reach,
            bias=self._bias if config.structure.relative_buckets else None,
            rotation=Rotation(packed.positions, heads, size, base) if base else None,
        )

    def _bias(self, distances: tf.Tensor) -> tf.Tensor:  # [heads, ...]
        limit = self.config.most_tokens
        buckets = self.config.bucket(np.arange(-limit, limit + 1)).astype(np.int32)
        chosen = tf.gather(buckets, tf.clip_by_value(distances, -limit, limit) + limit)
        return tf.gather(tf.transpose(self.relative_bias.value), chosen, axis=1)
