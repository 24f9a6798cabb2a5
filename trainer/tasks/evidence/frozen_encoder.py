"""Makes the vectors of claims and of their evidence, with an encoder that is not trained."""

from collections.abc import Mapping

import tensorflow as tf

from schemas.errors import InputError, Problem
from trainer.encoders import weights
from trainer.encoders.chunks import in_chunks
from trainer.encoders.pooling import PooledEncoder
from trainer.encoders.pretrained import Pretrained
from trainer.io.packing import Packed, Sequences
from trainer.layers.draws import deferring
from trainer.layers.noise import Noise
from trainer.tasks.search.towers import embedding_pooling
from trainer.tokenizers import sequences
from trainer.tokenizers.tokenizer import Tokenizer


def knows_entailment(encoder: Pretrained) -> bool:
    """Returns whether the checkpoint is a classifier of (premise, hypothesis) pairs."""
    return "entailment" in (name.lower() for name in encoder.config.id2label.values())


class FrozenEncoder:
    def __init__(
        self,
        encoder: Pretrained,
        tokenizer: Tokenizer,
        max_length: int,
        reading: str | None,
        is_claim_first: bool = True,
    ) -> None:
        if not encoder.weight_files:
            message = "is frozen in this task, so it cannot start from random weights. Name one."
            raise InputError(Problem(message, key=weights.KEY))
        embeds = encoder.usage.similarity is not None
        self.is_together = reading == "together" if reading else not embeds
        self.positions, self.size = 3 if self.is_together else 4, encoder.config.hidden_size
        self._tokenizer, self._max_length = tokenizer, max_length
        self._is_claim_first = is_claim_first
        pooling = embedding_pooling(encoder, weights.KEY) if embeds else "mean"
        with deferring():
            self.network = PooledEncoder(encoder.config, pooling)
        stored = weights.read_weights(encoder.weight_files)
        weights.warm_start(self.network.named_variables(), stored, list(stored))

    def texts(self, ids: tf.RaggedTensor) -> tf.Tensor:  # [texts, size]
        return in_chunks(lambda packed: self._vectors(packed, Noise()), self._alone(ids), self.size)

    def pieces(
        self, claims: tf.RaggedTensor, vectors: tf.Tensor, pieces: tf.RaggedTensor
    ) -> tf.Tensor:
        """Returns [pieces, positions, size], given the claim's ids and vector for each piece."""
        if not self.is_together:
            return _compared(self.texts(pieces), vectors)
        summaries = in_chunks(
            lambda packed, parts: self._summaries(packed, parts.values, Noise()),
            self._paired(claims, pieces),
            3 * self.size,
            self._paired(claims, pieces, number_parts=True).segments,
        )
        return tf.reshape(summaries, [-1, 3, self.size])

    def inputs(
        self, claim: tf.RaggedTensor, pieces: tf.RaggedTensor | None
    ) -> dict[str, Sequences]:
        """Returns the sequences that `whole_row` reads, from the ids of one row's texts."""
        if pieces is None:
            return {"claim": self._alone(claim)}
        if not self.is_together:
            return {"claim": self._alone(claim), "pieces": self._alone(pieces)}
        claims = tf.gather(claim, tf.zeros([pieces.nrows()], tf.int32))
        return {
            "claim": self._alone(claim),
            "pieces": self._paired(claims, pieces),
            "parts": self._paired(claims, pieces, number_parts=True),
        }

    def whole_row(
        self, inputs: Mapping[str, Packed], noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Returns what `texts` and `pieces` do, without the chunks that saliency cannot follow."""
        claim = self._vectors(inputs["claim"], noise)
        if "pieces" not in inputs:
            return claim, None
        if not self.is_together:
            own = self._vectors(inputs["pieces"], noise)
            return claim, _compared(own, claim + tf.zeros_like(own))
        summaries = self._summaries(inputs["pieces"], inputs["parts"].segments, noise)
        return claim, tf.reshape(summaries, [-1, 3, self.size])

    def _alone(self, ids: tf.RaggedTensor) -> Sequences:
        return sequences.join(self._tokenizer, [ids], self._max_length)

    def _paired(
        self, claims: tf.RaggedTensor, pieces: tf.RaggedTensor, number_parts: bool = False
    ) -> Sequences:
        parts = [claims, pieces] if self._is_claim_first else [pieces, claims]
        return sequences.join(self._tokenizer, parts, self._max_length, number_parts=number_parts)

    def _vectors(self, packed: Packed, noise: Noise) -> tf.Tensor:
        return tf.math.l2_normalize(self.network(packed, noise=noise), 1) * self.size**0.5

    def _summaries(self, packed: Packed, parts: tf.Tensor, noise: Noise) -> tf.Tensor:
        """Returns the concatenation of the first state and the mean state of each of two texts."""
        states, count = self.network.encoder(packed, noise=noise), tf.size(packed.firsts)
        means = tf.math.unsorted_segment_mean(states, 2 * packed.owners + parts, 2 * count)
        return tf.concat([tf.gather(states, packed.firsts), tf.reshape(means, [count, -1])], 1)


def _compared(pieces: tf.Tensor, claims: tf.Tensor) -> tf.Tensor:  # [pieces, 4, size]
    return tf.stack([pieces, claims, pieces * claims, tf.abs(pieces - claims)], 1)
