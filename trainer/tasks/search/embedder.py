"""An embedding model as it was published, for mining negatives and first-stage candidates."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from trainer.encoders import weights
from trainer.encoders.pretrained import Pretrained
from trainer.layers.draws import deferring
from trainer.tasks.search import towers
from trainer.tasks.search.prefixes import Prefix
from trainer.tokenizers.tokenizer import Tokenizer

_USUAL_LENGTH = 256


class Embedder:
    """Reads a text's first window only, as sentence-transformers does."""

    def __init__(self, encoder: Pretrained) -> None:
        config, usage = encoder.config, encoder.usage
        pooling = towers.embedding_pooling(encoder, ("task", "miner"))
        similarity = towers.embedding_similarity(encoder, ("task", "miner")) or "cosine"
        separate, tokenizer = towers.has_query_tower(encoder), Tokenizer(encoder.vocabulary)
        length = min(usage.max_length or _USUAL_LENGTH, config.most_tokens)
        prefixes = Prefix(tokenizer, usage.query_prefix), Prefix(tokenizer, usage.document_prefix)
        reading = towers.TowerInputs(
            tokenizer, length, length - tokenizer.overhead(1), prefixes=prefixes
        )
        skipped = reading.skipped(usage)
        with deferring():
            network = towers.Towers(config, pooling, similarity, separate, usage, skipped)
        stored = weights.read_weights(encoder.weight_files)
        weights.warm_start(network.named_variables(), stored, list(stored))

        def documents(texts: tf.Tensor) -> tf.Tensor:
            return reading.window_vectors(network, reading.document_prefix.tokens(texts).ids)[0]

        texts = [tf.TensorSpec([None], tf.string)]
        self._documents = tf.function(documents, texts, autograph=False)
        self._queries = tf.function(
            lambda texts: reading.query_vectors(network, texts), texts, autograph=False
        )

    def queries(self, texts: Sequence[str]) -> np.ndarray:
        return self._queries(tf.constant(texts)).numpy()

    def documents(self, texts: Sequence[str]) -> np.ndarray:
        return self._documents(tf.constant(texts)).numpy()
