"""A dual encoder's network, and the steps from raw texts to vectors."""

from typing import Literal, cast

import tensorflow as tf

from schemas.errors import InputError, Key
from schemas.sections.model import Pooling
from trainer.encoders.chunks import in_chunks
from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.pooling import PooledEncoder
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.usage import Usage
from trainer.encoders.weights import stored_shapes
from trainer.io.packing import Packed, Sequences
from trainer.layers.core import Dense
from trainer.layers.functions import ACTIVATIONS
from trainer.layers.noise import Noise
from trainer.tasks.search.prefixes import Prefix
from trainer.tokenizers import sequences, windows
from trainer.tokenizers.tokenizer import Tokenizer

Similarity = Literal["cosine", "dot"]


class Tower(PooledEncoder):
    """An encoder with the pooling and the dense layers that `usage` describes."""

    def __init__(self, config: EncoderConfig, pooling: Pooling, usage: Usage) -> None:
        super().__init__(config, pooling)
        self.activations = tuple(own.activation for own in usage.projections)
        self.projections = [Dense(p.inputs, p.outputs, 0.02, p.bias) for p in usage.projections]

    def vectors(self, packed: Packed, noise: Noise, skipped: int) -> tf.Tensor:
        rows = self(packed, noise=noise, skipped=skipped)
        for projection, activation in zip(self.projections, self.activations, strict=True):
            rows = ACTIVATIONS[activation](projection(rows))
        return tf.cast(rows, tf.float32)


class Towers(Tower):
    """The document tower, which also reads queries unless they have a tower of their own.

    `skipped` is the number of leading tokens that the pooling leaves out of a query and a document.
    """

    def __init__(
        self,
        config: EncoderConfig,
        pooling: Pooling,
        similarity: Similarity,
        separate: bool,
        usage: Usage | None = None,
        skipped: tuple[int, int] = (0, 0),
    ) -> None:
        usage = (usage or Usage()).with_pooling(pooling)
        super().__init__(config, pooling, usage)
        self.similarity, self.size = similarity, usage.vector_size(config.hidden_size)
        self.skipped = skipped
        self.query = Tower(config, pooling, usage) if separate else None

    def documents(self, packed: Packed, noise: Noise) -> tf.Tensor:  # [sequences, size]
        return self._scaled(self.vectors(packed, noise, self.skipped[1]))

    def queries(self, packed: Packed, noise: Noise) -> tf.Tensor:  # [sequences, size]
        tower = self if self.query is None else self.query
        return self._scaled(tower.vectors(packed, noise, self.skipped[0]))

    def _scaled(self, vectors: tf.Tensor) -> tf.Tensor:
        """Normalises the vectors for cosine similarity, so that a score is always a dot product."""
        vectors = vectors if vectors.shape[-1] == self.size else vectors[:, : self.size]
        return tf.math.l2_normalize(vectors, -1) if self.similarity == "cosine" else vectors


def embedding_pooling(encoder: Pretrained, key: Key) -> Pooling:
    """Returns the pooling that the checkpoint was trained with, and for a plain BERT the mean."""
    if problems := encoder.usage.pooling_misfits(key):
        raise InputError(*problems)
    return cast(Pooling, encoder.usage.pooling or "mean")


def embedding_similarity(encoder: Pretrained, key: Key) -> Similarity | None:
    """Returns the similarity that the checkpoint was trained with, if it is an embedding model."""
    if problems := encoder.usage.similarity_misfits(key):
        raise InputError(*problems)
    return cast(Similarity | None, encoder.usage.similarity)


def has_query_tower(encoder: Pretrained) -> bool:
    return any(name.startswith("query/") for name in stored_shapes(encoder.weight_files))


class TowerInputs:
    """What the towers read of a query and of a document. The lengths include the prefixes."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        max_length: int,
        query_length: int,
        stride: int | None = None,
        max_windows: int = 1,
        prefixes: tuple[Prefix, Prefix] | None = None,
    ) -> None:
        self.tokenizer, self.max_length, self.query_length = tokenizer, max_length, query_length
        self.stride, self.max_windows = stride, max_windows
        self.query_prefix, self.document_prefix = prefixes or (Prefix(tokenizer),) * 2

    def skipped(self, usage: Usage) -> tuple[int, int]:
        """Returns how many leading tokens of a query and of a document the pooling leaves out."""
        query, document = (
            0 if usage.pools_prefix or not own.length else own.length + self.tokenizer.leading(1)
            for own in (self.query_prefix, self.document_prefix)
        )
        return query, document

    def queries(self, ids: tf.RaggedTensor) -> Sequences:
        limit = self.query_length + self.tokenizer.overhead(1)
        return sequences.join(self.tokenizer, [self.query_prefix.before(ids)], limit)

    @property
    def room(self) -> int:
        """The number of a document's own tokens that fit into a window."""
        return self.max_length - self.tokenizer.overhead(1) - len(self.document_prefix.ids)

    def documents(self, ids: tf.RaggedTensor) -> tuple[Sequences, windows.Windows]:
        cut = windows.cut(ids.row_lengths(), self.room, self.stride, self.max_windows)
        pieces = self.document_prefix.before(cut.pieces(ids))
        return sequences.join(self.tokenizer, [pieces], self.max_length), cut

    def query_vectors(self, towers: Towers, texts: tf.Tensor) -> tf.Tensor:
        inputs = self.queries(self.query_prefix.tokens(texts).ids)
        return in_chunks(lambda packed: towers.queries(packed, Noise()), inputs, towers.size)

    def window_vectors(
        self, towers: Towers, ids: tf.RaggedTensor
    ) -> tuple[tf.Tensor, windows.Windows]:
        inputs, cut = self.documents(ids)
        return in_chunks(lambda packed: towers.documents(packed, Noise()), inputs, towers.size), cut
