"""BERT (Devlin et al., 2019) over packed batches."""

from typing import NamedTuple

import tensorflow as tf

from trainer.encoders.bert.attention import Attention
from trainer.encoders.bert.config import BertConfig
from trainer.io.packing import Packed
from trainer.layers.core import Dense, LayerNorm, Part
from trainer.layers.functions import ACTIVATIONS
from trainer.layers.noise import Noise


class Inserted(NamedTuple):
    """Vectors that take the place of some tokens' word embeddings."""

    where: tf.Tensor  # [tokens], bool
    vectors: tf.Tensor  # [tokens, hidden]


class Embeddings(Part):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        hidden, spread = config.hidden_size, config.initializer_range
        self.words = self.add_table("words", config.vocab_size, hidden, spread)
        self.positions = self.add_table("positions", config.max_position_embeddings, hidden, spread)
        self.segments = self.add_table("segments", config.type_vocab_size, hidden, spread)
        self.norm = LayerNorm(hidden, config.layer_norm_eps)

    def call(
        self, packed: Packed, *, noise: Noise, inserted: Inserted | None = None
    ) -> tf.Tensor:  # [tokens, hidden]
        words = tf.gather(self.words.value, packed.ids)
        if inserted is not None:
            words = tf.where(inserted.where[:, None], tf.cast(inserted.vectors, words.dtype), words)
        summed = (
            words
            + tf.gather(self.positions.value, packed.positions)
            + tf.gather(self.segments.value, packed.segments)
        )
        states = noise.embedded(self.norm(summed), packed)
        return noise.dropout(states, self.config.hidden_dropout_prob)


class Block(Part):
    """One post-norm Transformer layer."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        hidden, spread = config.hidden_size, config.initializer_range
        self.query = Dense(hidden, hidden, spread)
        self.key = Dense(hidden, hidden, spread)
        self.value = Dense(hidden, hidden, spread)
        self.merge = Dense(hidden, hidden, spread)
        self.attention_norm = LayerNorm(hidden, config.layer_norm_eps)
        self.expand = Dense(hidden, config.intermediate_size, spread)
        self.contract = Dense(config.intermediate_size, hidden, spread)
        self.output_norm = LayerNorm(hidden, config.layer_norm_eps)

    def call(
        self, tokens: tf.Tensor, *, attention: Attention, noise: Noise, firsts: tf.Tensor | None
    ) -> tf.Tensor:
        """Returns [tokens, hidden], or only the rows of the tokens in `firsts` if it is given."""
        states = tokens if firsts is None else tf.gather(tokens, firsts)
        attend = attention.for_all if firsts is None else attention.for_first
        rate = self.config.hidden_dropout_prob

        mixed = attend(self.query(states), self.key(tokens), self.value(tokens))
        states = self.attention_norm(states + noise.dropout(self.merge(mixed), rate))
        expanded = ACTIVATIONS[self.config.hidden_act](self.expand(states))
        return self.output_norm(states + noise.dropout(self.contract(expanded), rate))


class Encoder(Part):
    """BERT's embeddings and Transformer layers, without the pooler."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config)
        self.blocks = [Block(config) for _ in range(config.num_hidden_layers)]

    def call(
        self,
        packed: Packed,
        *,
        noise: Noise,
        first_only: bool = False,
        inserted: Inserted | None = None,
    ) -> tf.Tensor:
        """Returns the last hidden states [tokens, hidden].

        With `first_only`, it returns only the `[CLS]` states [sequences, hidden], which saves five
        sixths of the last layer's work.
        """
        config = self.config
        attention = Attention(
            packed, config.num_attention_heads, config.attention_probs_dropout_prob, noise
        )
        states = self.embeddings(packed, noise=noise, inserted=inserted)
        for block in self.blocks:
            firsts = packed.firsts if first_only and block is self.blocks[-1] else None
            states = block(states, attention=attention, noise=noise, firsts=firsts)
        return states
