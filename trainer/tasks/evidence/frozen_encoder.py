"""Makes the vectors of claims and of their evidence, with an encoder that is not trained."""

import tensorflow as tf

from schemas.errors import InputError, Problem
from trainer.encoders import weights
from trainer.encoders.chunks import in_chunks
from trainer.encoders.pooling import PooledEncoder
from trainer.encoders.pretrained import Pretrained
from trainer.io.packing import Packed
from trainer.layers.draws import deferring
from trainer.layers.noise import Noise
from trainer.tasks.search.towers import embedding_pooling
from trainer.tokenizers import sequences
from trainer.tokenizers.tokenizer import Tokenizer


class FrozenEncoder:
    def __init__(
        self, encoder: Pretrained, tokenizer: Tokenizer, max_length: int, reading: str | None
    ) -> None:
        if not encoder.weight_files:
            message = "is frozen in this task, so it cannot start from random weights. Name one."
            raise InputError(Problem(message, key=weights.KEY))
        embeds = encoder.usage.similarity is not None
        self.is_together = reading == "together" if reading else not embeds
        self.positions, self.size = 3 if self.is_together else 4, encoder.config.hidden_size
        self._tokenizer, self._max_length = tokenizer, max_length
        pooling = embedding_pooling(encoder, weights.KEY) if embeds else "mean"
        with deferring():
            self.network = PooledEncoder(encoder.config, pooling)
        stored = weights.read_weights(encoder.weight_files)
        weights.warm_start(self.network.named_variables(), stored, list(stored))

    def texts(self, ids: tf.RaggedTensor) -> tf.Tensor:  # [texts, size]
        inputs = sequences.join(self._tokenizer, [ids], self._max_length)
        vectors = in_chunks(lambda packed: self.network(packed, noise=Noise()), inputs, self.size)
        return tf.math.l2_normalize(vectors, 1) * self.size**0.5

    def pieces(
        self, claims: tf.RaggedTensor, vectors: tf.Tensor, pieces: tf.RaggedTensor
    ) -> tf.Tensor:
        """Returns [pieces, positions, size], given the claim's ids and vector for each piece."""
        if not self.is_together:
            own = self.texts(pieces)
            return tf.stack([own, vectors, own * vectors, tf.abs(own - vectors)], 1)
        joining = self._tokenizer, [claims, pieces], self._max_length
        parts = sequences.join(*joining, number_parts=True).segments
        summaries = in_chunks(self._summaries, sequences.join(*joining), 3 * self.size, parts)
        return tf.reshape(summaries, [-1, 3, self.size])

    def _summaries(self, packed: Packed, parts: tf.RaggedTensor) -> tf.Tensor:
        """Returns the concatenation of the first state, the claim's mean state and the piece's."""
        states, count = self.network.encoder(packed, noise=Noise()), tf.size(packed.firsts)
        means = tf.math.unsorted_segment_mean(states, 2 * packed.owners + parts.values, 2 * count)
        return tf.concat([tf.gather(states, packed.firsts), tf.reshape(means, [count, -1])], 1)
