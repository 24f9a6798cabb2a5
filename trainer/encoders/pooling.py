"""Pools an encoder's token states into one vector for each sequence, and projects it to logits."""

import tensorflow as tf

from schemas.sections.model import Pooling
from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.transformer.encoder import Encoder, Inserted, new_norm
from trainer.io.packing import Packed
from trainer.io.stand_ins import replaceable
from trainer.layers.core import Dense, Part
from trainer.layers.functions import ACTIVATIONS
from trainer.layers.noise import Noise


@replaceable
def pooled_states(
    encoder: Encoder,
    packed: Packed,
    kind: str,
    skipped: int,
    *,
    noise: Noise,
    inserted: Inserted | None,
) -> tf.Tensor:  # [sequences, hidden]
    """Returns each sequence's first state (`cls`), or the `mean` or `max` of its states."""
    if kind == "cls":
        return encoder(packed, noise=noise, inserted=inserted, first_only=True)
    states = tf.cast(encoder(packed, noise=noise, inserted=inserted), tf.float32)
    owners, count = packed.owners, tf.size(packed.firsts)
    if skipped:
        owners = tf.where(packed.positions < skipped, -1, owners)
    if kind == "mean":
        return tf.math.unsorted_segment_mean(states, owners, count)
    pooled = tf.math.unsorted_segment_max(states, owners, count)
    # A sequence that only pads the batch may have no tokens.
    return tf.where(pooled > tf.float32.min, pooled, 0.0)


class Pooler(Dense):
    """The layer below a family's classifier, such as BERT's tanh layer."""

    def __init__(self, config: EncoderConfig) -> None:
        hidden, heads = config.hidden_size, config.heads
        super().__init__(hidden, hidden, config.initializer_range, heads.pooler_bias)
        self.activation = heads.pooler_activation
        self.norm = new_norm(config) if heads.pooler_norm else None

    def activated(self, rows: tf.Tensor) -> tf.Tensor:  # [rows, hidden]
        rows = ACTIVATIONS[self.activation](self(rows))
        return rows if self.norm is None else self.norm(rows)


class PooledEncoder(Part):
    def __init__(self, config: EncoderConfig, pooling: Pooling) -> None:
        super().__init__()
        self.pooling = pooling
        self.encoder = Encoder(config)
        if pooling in ("pooler", "fresh"):
            self.pooler = Pooler(config)

    def call(
        self, packed: Packed, *, noise: Noise, inserted: Inserted | None = None, skipped: int = 0
    ) -> tf.Tensor:  # [sequences, hidden]
        """A mean or maximum leaves out each sequence's first `skipped` tokens."""
        config, has_pooler = self.encoder.config, self.pooling in ("pooler", "fresh")
        kind = config.heads.pooled if has_pooler else self.pooling
        pooled = pooled_states(self.encoder, packed, kind, skipped, noise=noise, inserted=inserted)
        if not has_pooler:
            return pooled
        return self.pooler.activated(noise.dropout(pooled, config.dropouts.pooler))


class EncoderWithHead(PooledEncoder):
    def __init__(
        self, config: EncoderConfig, pooling: Pooling, outputs: int, dropout: float
    ) -> None:
        super().__init__(config, pooling)
        self.dropout = dropout
        self.head = Dense(config.hidden_size, outputs, config.initializer_range)

    def call(  # type: ignore[override]
        self, packed: Packed, *, noise: Noise, inserted: Inserted | None = None
    ) -> tf.Tensor:  # [sequences, outputs], float32
        return self.logits(self.pool(packed, noise, inserted), noise)

    def pool(self, packed: Packed, noise: Noise, inserted: Inserted | None = None) -> tf.Tensor:
        return super().call(packed, noise=noise, inserted=inserted)

    def logits(self, pooled: tf.Tensor, noise: Noise) -> tf.Tensor:
        return tf.cast(self.head(noise.dropout(pooled, self.dropout)), tf.float32)
