"""A small Transformer over a claim's vector and those of its evidence."""

import tensorflow as tf

from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.transformer.attention import Attention
from trainer.encoders.transformer.encoder import Block
from trainer.io.packing import Packed
from trainer.layers.core import Dense, LayerNorm, Part
from trainer.layers.functions import segment_softmax
from trainer.layers.noise import Noise


class EvidenceNetwork(Part):
    """Reads one token per vector, with the id 0 for the claim and n for the nth piece.

    A token's segment is its position within the piece. The head reads the claim's state plus a
    weighted mean of the evidence's states.
    """

    def __init__(
        self, config: EncoderConfig, claim_size: int, shape: tuple[int, int, int], labels: int
    ) -> None:
        """`shape` is [pieces, positions, size] of a row's evidence."""
        super().__init__()
        self.config, (self.max_pieces, positions, size) = config, shape
        hidden, spread = config.hidden_size, config.initializer_range
        self.claim, self.project = Dense(claim_size, hidden, spread), Dense(size, hidden, spread)
        self.pieces = self.add_table("pieces", self.max_pieces + 1, hidden, spread)
        self.positions = self.add_table("positions", positions, hidden, spread)
        self.norm = LayerNorm(hidden, config.layer_norm_eps)
        self.blocks = [Block(config) for _ in range(config.num_hidden_layers)]
        self.merit = self.add_weight((hidden, 1), "zeros", name="merit", autocast=False)
        self.head = Dense(hidden, labels, spread)

    def call(
        self, packed: Packed, *, claims: tf.Tensor, vectors: tf.Tensor, noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes [rows, size] and [tokens, size]. Returns logits, and weights [rows, max_pieces]."""
        config, rows, is_claim = self.config, tf.size(packed.firsts), packed.ids == 0
        rate = config.hidden_dropout_prob
        of_claims = tf.gather(self.claim(noise.dropout(claims, rate)), tf.maximum(packed.owners, 0))
        content = tf.where(is_claim[:, None], of_claims, self.project(noise.dropout(vectors, rate)))
        states = self.norm(
            tf.cast(content, tf.float32)
            + tf.gather(self.pieces.value, packed.ids)
            + tf.gather(self.positions.value, packed.segments)
        )
        heads = config.num_attention_heads
        attention = Attention(packed, heads, config.attention_probs_dropout_prob, noise)
        for block in self.blocks:
            states = block(states, attention=attention, noise=noise, firsts=None)

        states, owners = tf.cast(states, tf.float32), tf.where(is_claim, -1, packed.owners)
        shares = segment_softmax(states @ self.merit.value, owners, rows)  # [tokens, 1]
        pooled = tf.gather(states, packed.firsts)
        pooled += tf.math.unsorted_segment_sum(shares * states, owners, rows)
        cells = tf.where(owners < 0, -1, owners * self.max_pieces + packed.ids - 1)
        weights = tf.math.unsorted_segment_sum(shares[:, 0], cells, rows * self.max_pieces)
        logits = tf.cast(self.head(noise.dropout(pooled, rate)), tf.float32)
        return logits, tf.reshape(weights, [rows, self.max_pieces])
