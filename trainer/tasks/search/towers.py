"""A dual encoder's network, and the steps from raw texts to vectors."""

from dataclasses import dataclass
from typing import Literal, cast, get_args

import tensorflow as tf

from schemas.errors import InputError, Key, Problem, quote
from schemas.sections.model import Pooling
from trainer.encoders.bert.config import BertConfig
from trainer.encoders.bert.weights import read_weights
from trainer.encoders.chunks import in_chunks
from trainer.encoders.pooling import PooledEncoder
from trainer.encoders.pretrained import Pretrained
from trainer.io.packing import Packed, Sequences
from trainer.layers.noise import Noise
from trainer.tokenizers import sequences, windows
from trainer.tokenizers.tokenizer import Tokenizer

Similarity = Literal["cosine", "dot"]


class Towers(PooledEncoder):
    """The document tower, which also reads queries unless they have a tower of their own."""

    def __init__(
        self, config: BertConfig, pooling: Pooling, similarity: Similarity, separate: bool
    ) -> None:
        super().__init__(config, pooling)
        self.similarity, self.size = similarity, config.hidden_size
        self.query = PooledEncoder(config, pooling) if separate else None

    def documents(self, packed: Packed, noise: Noise) -> tf.Tensor:  # [sequences, hidden]
        return self._scaled(self(packed, noise=noise))

    def queries(self, packed: Packed, noise: Noise) -> tf.Tensor:  # [sequences, hidden]
        tower = self if self.query is None else self.query
        return self._scaled(tower(packed, noise=noise))

    def _scaled(self, pooled: tf.Tensor) -> tf.Tensor:
        """Normalises the vectors for cosine similarity, so that a score is always a dot product."""
        vectors = tf.cast(pooled, tf.float32)
        return tf.math.l2_normalize(vectors, -1) if self.similarity == "cosine" else vectors


def embedding_pooling(encoder: Pretrained, key: Key) -> Pooling:
    """Returns the pooling that the checkpoint was trained with, and for a plain BERT the mean."""
    pooling = encoder.usage.pooling or "mean"
    if pooling not in get_args(Pooling):
        message = (
            f"the checkpoint's vectors come from {quote(pooling)}, which Weft lacks. Choose "
            "another, or train this one with model.pooling set to mean or cls."
        )
        raise InputError(Problem(message, key=key))
    return cast(Pooling, pooling)


def has_query_tower(encoder: Pretrained) -> bool:
    return any(name.startswith("query/") for name in read_weights(encoder.weight_files))


@dataclass(frozen=True)
class TowerInputs:
    """How much of a query and of a document the towers read."""

    tokenizer: Tokenizer
    max_length: int
    query_length: int
    stride: int | None = None
    max_windows: int = 1

    def queries(self, ids: tf.RaggedTensor) -> Sequences:
        return sequences.join(self.tokenizer, [ids], self.query_length + 2)

    def documents(self, ids: tf.RaggedTensor) -> tuple[Sequences, windows.Windows]:
        cut = windows.cut(ids.row_lengths(), self.max_length - 2, self.stride, self.max_windows)
        return sequences.join(self.tokenizer, [cut.pieces(ids)], self.max_length), cut

    def query_vectors(self, towers: Towers, texts: tf.Tensor) -> tf.Tensor:
        inputs = self.queries(self.tokenizer(texts).ids)
        return in_chunks(lambda packed: towers.queries(packed, Noise()), inputs, towers.size)

    def window_vectors(
        self, towers: Towers, ids: tf.RaggedTensor
    ) -> tuple[tf.Tensor, windows.Windows]:
        inputs, cut = self.documents(ids)
        return in_chunks(lambda packed: towers.documents(packed, Noise()), inputs, towers.size), cut
