"""An encoder with its two pretraining heads."""

import tensorflow as tf

from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.pooling import Pooler
from trainer.encoders.transformer.encoder import Encoder, new_norm
from trainer.layers.core import Dense, Part
from trainer.layers.functions import ACTIVATIONS, cross_entropy


class MaskedLm(Part):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        hidden, heads = config.hidden_size, config.heads
        self.activation, self.bias = heads.masked_lm_activation, None
        if self.activation:
            self.transform = Dense(hidden, hidden, config.initializer_range)
            self.norm = new_norm(config)
        if heads.masked_lm_bias:
            self.bias = self.add_weight((config.vocab_size,), "zeros", name="bias", autocast=False)

    def call(self, states: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        if self.activation:
            states = self.norm(ACTIVATIONS[self.activation](self.transform(states)))
        products = tf.cast(tf.matmul(states, words, transpose_b=True), tf.float32)
        return products if self.bias is None else tf.nn.bias_add(products, self.bias.value)


class Pretrainer(Part):
    """An encoder with both pretraining heads, so that an untrained head's weights are kept too."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.encoder = Encoder(config)
        self.pooler = Pooler(config)
        self.masked_lm = MaskedLm(config)
        self.next_sentence = Dense(config.hidden_size, 2, config.initializer_range)

    def piece_logits(self, states: tf.Tensor) -> tf.Tensor:
        """Maps [positions, hidden] to [positions, vocabulary], with the tied word embeddings."""
        if not self.masked_lm.activation:
            states = self.pooler.activated(states)
        return self.masked_lm(states, tf.convert_to_tensor(self.encoder.embeddings.words.value))

    def pair_logits(self, firsts: tf.Tensor) -> tf.Tensor:
        """Maps first tokens to [sequences, 2]. As in Google's checkpoints, class 1 is "random"."""
        return tf.cast(self.next_sentence(self.pooler.activated(firsts)), tf.float32)


def restoration(logits: tf.Tensor, originals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each position's cross-entropy, and 1 where the likeliest piece is the original."""
    is_right = tf.argmax(logits, 1, originals.dtype) == originals
    return cross_entropy(logits, originals), tf.cast(is_right, tf.float32)
