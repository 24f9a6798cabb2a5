"""Okapi BM25 over lower-cased words, with Lucene's inverse document frequency."""

import collections
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from components.search.ranking import Block, Scorer
from components.search.stores import Corpus
from schemas.writing_systems import UNSPACED

K1, B = 1.2, 0.75
# In a script without spaces, each character is a word.
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")


class Statistics(NamedTuple):
    documents: int
    words: int
    frequencies: collections.Counter[str]
    """The document frequency of each word that occurs in the queries."""


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


class Bm25(Scorer):
    def encode(self, queries: Sequence[str]) -> list[list[str]]:
        return [words(query) for query in queries]

    def statistics(self, corpus: Corpus, shards: Any, blocks: Any) -> Any:
        counts = shards | beam.Map(_count, corpus, beam.pvalue.AsList(blocks))
        return counts | beam.CombineGlobally(_total)

    def index(
        self, shard: int, documents: Sequence[str], statistics: Statistics
    ) -> Callable[[Any], np.ndarray]:
        # The empty word occurs in no text, and keeps the vocabulary from being empty.
        vocabulary = ["", *sorted(statistics.frequencies)]
        count = CountVectorizer(analyzer=list, vocabulary=vocabulary, dtype=np.float64).transform
        texts = [words(document) for document in documents]
        mean_length = max(statistics.words, 1) / statistics.documents
        damping = K1 * (1 - B + B * np.array([len(text) for text in texts]) / mean_length)
        document_frequency = np.array([statistics.frequencies[word] for word in vocabulary])
        idf = np.log1p(
            (statistics.documents - document_frequency + 0.5) / (document_frequency + 0.5)
        )
        weights = count(texts).tocoo()
        weights.data *= idf[weights.col] / (weights.data + damping[weights.row])
        by_word = weights.T.tocsr()

        def score(queries: list[list[str]]) -> np.ndarray:
            scores = (count(queries) @ by_word).toarray()
            return np.where(scores > 0, scores, -np.inf)

        return score


def _count(shard: int, corpus: Corpus, blocks: list[Block]) -> Statistics:
    asked = {word for block in blocks for query in block.encoded for word in query}
    texts = [words(text) for text in corpus.read(shard).values()]
    frequencies = collections.Counter(word for text in texts for word in asked.intersection(text))
    return Statistics(len(texts), sum(map(len, texts)), frequencies)


def _total(parts: Iterable[Statistics]) -> Statistics:
    total = Statistics(0, 0, collections.Counter())
    for part in parts:
        total.frequencies.update(part.frequencies)
        total = Statistics(total.documents + part.documents, total.words + part.words, total[2])
    return total
