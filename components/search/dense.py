"""Scores documents by dot product, with vectors from a pretrained embedding model or an export."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from components.base.jobs import Reports
from components.base.task_source import load_export
from components.search.ranking import Scorer
from trainer.encoders.pretrained import Pretrained
from trainer.io.exported import BATCH_ROWS
from trainer.tasks.search.embedder import Embedder


@dataclass(frozen=True)
class Miner(Scorer):
    """A scorer that uses a pretrained embedding model."""

    encoder: str
    """The output folder of an EncoderImport step."""
    prefixes: tuple[tuple[str, str], ...] = ()
    """The keys and texts of the prefixes that replace the model's own."""

    def encode(self, queries: Sequence[str]) -> np.ndarray:
        return _embedder(self).queries(queries)

    def index(
        self, shard: int, documents: Sequence[str], statistics: Any
    ) -> Callable[[np.ndarray], np.ndarray]:
        vectors = np.concatenate(list(map(_embedder(self).documents, _batches(documents))))
        return lambda queries: queries @ vectors.T


@dataclass(frozen=True)
class ExportedTowers(Scorer):
    """A scorer that uses an exported retriever. A document scores as its best window."""

    export: str
    cuts: Reports
    """Receives each shard's number of truncated documents and its total number of documents."""

    def encode(self, queries: Sequence[str]) -> np.ndarray:
        return load_export(self.export).answer({"query": queries}, "query_vectors")["vector"]

    def index(
        self, shard: int, documents: Sequence[str], statistics: Any
    ) -> Callable[[np.ndarray], np.ndarray]:
        parts, counts, cut = [], [0], 0
        for batch in _batches(documents):
            answer = load_export(self.export).answer({"document": batch}, "document_vectors")
            parts.append(answer["window_vectors"][answer["window_starts"] >= 0])
            counts.extend(answer["windows"])
            cut += np.count_nonzero(answer["unread_tokens"])
        self.cuts.send(str(shard), (cut, len(documents)))
        vectors, firsts = np.concatenate(parts), np.cumsum(counts[:-1])
        return lambda queries: np.maximum.reduceat(queries @ vectors.T, firsts, axis=1)


@functools.lru_cache(maxsize=1)
def _embedder(miner: Miner) -> Embedder:
    encoder = Pretrained.load(miner.encoder)
    return Embedder(replace(encoder, usage=encoder.usage.model_copy(update=dict(miner.prefixes))))


def _batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    return (texts[first : first + BATCH_ROWS] for first in range(0, len(texts), BATCH_ROWS))
