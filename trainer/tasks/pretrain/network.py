"""BERT with its two pretraining heads."""

import tensorflow as tf

from trainer.encoders.bert.config import BertConfig
from trainer.encoders.bert.encoder import Encoder
from trainer.layers.core import Dense, LayerNorm, Part
from trainer.layers.functions import ACTIVATIONS, cross_entropy


class MaskedLm(Part):
    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.activation = config.hidden_act
        self.transform = Dense(config.hidden_size, config.hidden_size, config.initializer_range)
        self.norm = LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.bias = self.add_weight((config.vocab_size,), "zeros", name="bias", autocast=False)

    def call(self, states: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        hidden = self.norm(ACTIVATIONS[self.activation](self.transform(states)))
        products = tf.matmul(hidden, words, transpose_b=True)
        return tf.nn.bias_add(tf.cast(products, tf.float32), self.bias.value)


class Pretrainer(Part):
    """An encoder with both pretraining heads, so that an untrained head's weights are kept too."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.encoder = Encoder(config)
        self.pooler = Dense(config.hidden_size, config.hidden_size, config.initializer_range)
        self.masked_lm = MaskedLm(config)
        self.next_sentence = Dense(config.hidden_size, 2, config.initializer_range)

    def piece_logits(self, states: tf.Tensor) -> tf.Tensor:
        """Maps [positions, hidden] to [positions, vocabulary], with the tied word embeddings."""
        return self.masked_lm(states, tf.convert_to_tensor(self.encoder.embeddings.words.value))

    def pair_logits(self, firsts: tf.Tensor) -> tf.Tensor:
        """Maps each `[CLS]` to [sequences, 2]. As in Google's checkpoints, class 1 is "random"."""
        return tf.cast(self.next_sentence(tf.tanh(self.pooler(firsts))), tf.float32)


def restoration(logits: tf.Tensor, originals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each position's cross-entropy, and 1 where the likeliest piece is the original."""
    is_right = tf.argmax(logits, 1, originals.dtype) == originals
    return cross_entropy(logits, originals), tf.cast(is_right, tf.float32)
