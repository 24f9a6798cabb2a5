"""A small Transformer over a document's windows, after PARADE (Li et al., 2020)."""

import keras
import tensorflow as tf

from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.transformer.attention import Attention
from trainer.encoders.transformer.encoder import Block
from trainer.io.packing import Packed
from trainer.layers.core import Dense, Part
from trainer.layers.noise import Noise
from trainer.tasks.search.lists import Grouping

LAYERS = 2


class Combiner(Part):
    """Computes a correction to the best window's logits.

    The correction starts at zero, so this untrained part does not harm a pretrained ranker.
    """

    def __init__(self, config: EncoderConfig, max_windows: int, outputs: int) -> None:
        super().__init__()
        self.config, self.width = config, max_windows + 1
        start = keras.initializers.TruncatedNormal(stddev=config.initializer_range)
        # Place 0 holds no window: it gathers the summary, as `[CLS]` does.
        self.places = self.add_weight((self.width, config.hidden_size), start, name="places")
        self.blocks = [Block(config) for _ in range(LAYERS)]
        self.head = Dense(config.hidden_size, outputs, 0.0)

    def call(self, vectors: tf.Tensor, *, windows: Grouping, noise: Noise) -> tf.Tensor:
        """Reduces [windows, hidden] to [documents, outputs]."""
        size = windows.documents * self.width
        cells = tf.where(windows.owners < 0, -1, windows.owners * self.width + windows.numbers + 1)
        every = tf.range(size)
        places = every % self.width
        is_real = (places == 0) | (
            tf.math.unsorted_segment_sum(tf.ones_like(cells), cells, size) > 0
        )
        owners = tf.where(is_real, every // self.width, -1)
        packed = Packed(
            ids=every,
            segments=every,
            positions=places,
            owners=owners,
            cells=every,
            grid=tf.reshape(every, [-1, self.width]),
            grid_owners=tf.reshape(owners, [-1, self.width]),
            firsts=tf.range(windows.documents) * self.width,
        )
        config = self.config
        attention = Attention(
            packed, config.num_attention_heads, config.attention_probs_dropout_prob, noise
        )
        states = tf.math.unsorted_segment_sum(vectors, cells, size)
        states += tf.tile(tf.convert_to_tensor(self.places), [windows.documents, 1])
        for block in self.blocks:
            firsts = packed.firsts if block is self.blocks[-1] else None
            states = block(states, attention=attention, noise=noise, firsts=firsts)
        return tf.cast(self.head(states), tf.float32)
