"""An embedding model as it was published, for mining negatives and first-stage candidates."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from trainer.encoders.bert import weights
from trainer.encoders.pretrained import Pretrained
from trainer.tasks.search import towers
from trainer.tokenizers.tokenizer import Tokenizer

_USUAL_LENGTH = 256


class Embedder:
    """Reads a text's first window only, as sentence-transformers does."""

    def __init__(self, encoder: Pretrained) -> None:
        config, usage = encoder.config, encoder.usage
        pooling = towers.embedding_pooling(encoder, ("task", "miner"))
        separate = towers.has_query_tower(encoder)
        network = towers.Towers(config, pooling, usage.similarity or "cosine", separate)
        stored = weights.read_weights(encoder.weight_files)
        weights.warm_start(network.named_variables(), stored, list(stored))
        length = min(usage.max_length or _USUAL_LENGTH, config.max_position_embeddings)
        reading = towers.TowerInputs(Tokenizer(encoder.vocabulary), length, length - 2)

        def documents(texts: tf.Tensor) -> tf.Tensor:
            return reading.window_vectors(network, reading.tokenizer(texts).ids)[0]

        texts = [tf.TensorSpec([None], tf.string)]
        self._documents = tf.function(documents, texts, autograph=False)
        self._queries = tf.function(
            lambda texts: reading.query_vectors(network, texts), texts, autograph=False
        )

    def queries(self, texts: Sequence[str]) -> np.ndarray:
        return self._queries(tf.constant(texts)).numpy()

    def documents(self, texts: Sequence[str]) -> np.ndarray:
        return self._documents(tf.constant(texts)).numpy()
