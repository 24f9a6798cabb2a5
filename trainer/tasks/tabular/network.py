"""A bias, a linear part and a deep part, whose outputs are summed (Cheng et al., 2016)."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from schemas.tasks import TabularOptions
from trainer.layers.core import Embedding, Linear, Part
from trainer.layers.noise import Noise
from trainer.tasks.tabular.features import Featuriser

Inputs = Mapping[str, tf.Tensor]


class Wide(Part):
    """The linear part. It starts at zero, which is where FTRL's first step would put it."""

    def __init__(self, options: TabularOptions, features: Featuriser, outputs: int) -> None:
        super().__init__()
        self.ids = Embedding(tf.zeros([features.id_count, outputs]))
        if options.crosses:
            self.crosses = Embedding(tf.zeros([options.cross_buckets, outputs]))
        if options.numbers:
            self.numbers = self.add_weight((len(options.numbers), outputs), "zeros", name="numbers")

    def outputs(self, inputs: Inputs) -> tf.Tensor:
        parts = [tf.reduce_sum(self.ids.rows(inputs["ids"]), 1)]
        if "crosses" in inputs:
            parts.append(tf.reduce_sum(self.crosses.rows(inputs["crosses"]), 1))
        if "numbers" in inputs:
            parts.append(tf.matmul(inputs["numbers"], self.numbers.value))
        return tf.add_n(parts)


class Deep(Part):
    def __init__(self, options: TabularOptions, features: Featuriser, outputs: int) -> None:
        super().__init__()
        start = keras.initializers.TruncatedNormal(stddev=0.05)
        self.ids = Embedding(start((features.id_count, options.embedding)))
        self._width = features.widths["ids"] * options.embedding
        sizes = [self._width + len(options.numbers), *options.hidden]
        self.layers = [Linear(*pair) for pair in zip(sizes, options.hidden, strict=False)]
        self.head = Linear(sizes[-1], outputs)

    def outputs(self, inputs: Inputs, noise: Noise, dropout: float) -> tf.Tensor:
        states = tf.reshape(self.ids.rows(inputs["ids"]), [-1, self._width])
        if "numbers" in inputs:
            states = tf.concat([states, inputs["numbers"]], 1)
        for layer in self.layers:
            states = noise.dropout(tf.nn.relu(layer(states)), dropout)
        return self.head(states)


class WideAndDeep(Part):
    def __init__(self, options: TabularOptions, features: Featuriser, outputs: int) -> None:
        super().__init__()
        self.bias = self.add_weight((outputs,), "zeros", name="bias")
        self.wide = Wide(options, features, outputs) if options.has_wide else None
        self.deep = Deep(options, features, outputs) if options.has_deep else None

    def outputs(self, inputs: Inputs, noise: Noise, dropout: float) -> tf.Tensor:  # [rows, outputs]
        total = tf.tile(self.bias.value[None], [tf.shape(inputs["ids"])[0], 1])
        if self.wide:
            total += self.wide.outputs(inputs)
        if self.deep:
            total += self.deep.outputs(inputs, noise, dropout)
        return total
