"""Embeds texts with an encoder as it is stored."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from schemas.sections.model import Pooling
from trainer import progress
from trainer.encoders import weights
from trainer.encoders.chunks import in_chunks
from trainer.encoders.pooling import PooledEncoder
from trainer.encoders.pretrained import Pretrained
from trainer.layers.core import computing_in
from trainer.layers.draws import deferring
from trainer.layers.noise import Noise
from trainer.tasks.linear_probe import unit_length
from trainer.tokenizers import sequences
from trainer.tokenizers.tokenizer import Tokenizer
from trainer.training.optimization.precision_probe import fastest_precision

_POOLINGS: dict[str | None, Pooling] = {"cls": "cls", "max": "max"}
_BATCH_ROWS = 512
_LEAST_ROWS_TO_PROBE = 3000
"""Fewer texts could not win back the seconds that choosing a precision takes."""


def embed(encoder: Pretrained, texts: Sequence[str], max_length: int) -> np.ndarray:
    """Returns a vector of unit length for each text, and reports its progress.

    The vector is the mean of the tokens' states, unless the encoder was trained to pool them in
    another way.
    """
    usage, size = encoder.usage, encoder.config.hidden_size
    is_probed = len(texts) >= _LEAST_ROWS_TO_PROBE and not tf.config.list_physical_devices("GPU")
    with computing_in(fastest_precision(encoder.config) if is_probed else "float32"), deferring():
        network = PooledEncoder(encoder.config, _POOLINGS.get(usage.pooling, "mean"))
    stored = weights.read_weights(encoder.weight_files)
    weights.warm_start(network.named_variables(), stored, list(stored))
    tokenizer, limit = Tokenizer(encoder.vocabulary), min(max_length, encoder.config.most_tokens)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def encode(batch: tf.Tensor) -> tf.Tensor:
        inputs = sequences.join(tokenizer, [tokenizer(batch).ids], limit)
        return in_chunks(lambda packed: network(packed, noise=Noise()), inputs, size)

    vectors = np.empty((len(texts), size), np.float32)
    for first in range(0, len(texts), _BATCH_ROWS):
        batch = texts[first : first + _BATCH_ROWS]
        vectors[first : first + len(batch)] = unit_length(encode(tf.constant(batch)).numpy())
        progress.report(progress.Counted(first + len(batch), len(texts), "texts"))
    return vectors
