"""Pools an encoder's token states into one vector for each sequence, and projects it to logits."""

import tensorflow as tf

from schemas.sections.model import Pooling
from trainer.encoders.bert.config import BertConfig
from trainer.encoders.bert.encoder import Encoder, Inserted
from trainer.io.packing import Packed
from trainer.layers.core import Dense, Part
from trainer.layers.noise import Noise


class PooledEncoder(Part):
    def __init__(self, config: BertConfig, pooling: Pooling) -> None:
        super().__init__()
        self.pooling = pooling
        self.encoder = Encoder(config)
        if pooling in ("pooler", "fresh"):
            self.pooler = Dense(config.hidden_size, config.hidden_size, config.initializer_range)

    def call(
        self, packed: Packed, *, noise: Noise, inserted: Inserted | None = None
    ) -> tf.Tensor:  # [sequences, hidden]
        if self.pooling == "mean":
            states = tf.cast(self.encoder(packed, noise=noise, inserted=inserted), tf.float32)
            return tf.math.unsorted_segment_mean(states, packed.owners, tf.size(packed.firsts))
        firsts = self.encoder(packed, noise=noise, inserted=inserted, first_only=True)
        return firsts if self.pooling == "cls" else tf.tanh(self.pooler(firsts))


class EncoderWithHead(PooledEncoder):
    def __init__(self, config: BertConfig, pooling: Pooling, outputs: int, dropout: float) -> None:
        super().__init__(config, pooling)
        self.dropout = dropout
        self.head = Dense(config.hidden_size, outputs, config.initializer_range)

    def call(
        self, packed: Packed, *, noise: Noise, inserted: Inserted | None = None
    ) -> tf.Tensor:  # [sequences, outputs], float32
        return self.logits(self.pool(packed, noise, inserted), noise)

    def pool(self, packed: Packed, noise: Noise, inserted: Inserted | None = None) -> tf.Tensor:
        return super().call(packed, noise=noise, inserted=inserted)

    def logits(self, pooled: tf.Tensor, noise: Noise) -> tf.Tensor:
        return tf.cast(self.head(noise.dropout(pooled, self.dropout)), tf.float32)
