"""Finds each query's best documents in the whole corpus, one shard of it to a worker."""

import abc
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from components.search.stores import Corpus, read_queries
from trainer.metrics.ranking import Hit, best_first

_BLOCK_QUERIES = 256


class Ranking(NamedTuple):
    hits: list[Hit]
    scores: dict[str, float]
    """The scores of the judged documents, however low they rank."""


class Block(NamedTuple):
    """Some queries of one shard, ready to be scored."""

    shard: str
    judged: dict[str, list[str]]
    """The documents whose scores are kept, by query id."""
    encoded: Any


class Scorer(abc.ABC):
    """Scores queries against documents. It is pickled, so it loads its model on the worker."""

    @abc.abstractmethod
    def encode(self, queries: Sequence[str]) -> Any: ...

    def statistics(self, corpus: Corpus, shards: Any, blocks: Any) -> Any:
        """Returns a `PCollection` of one value, about the whole corpus, for `index`."""
        return shards.pipeline | beam.Create([0])

    @abc.abstractmethod
    def index(
        self, shard: int, documents: Sequence[str], statistics: Any
    ) -> Callable[[Any], np.ndarray]:
        """Returns a function from encoded queries to [queries, documents]; -inf is no match."""


@dataclass
class Search(beam.PTransform):
    """Outputs `((query shard, query id), Ranking)`. The encoded queries must fit one worker."""

    query_shards: Sequence[str]
    corpus: Corpus
    scorer: Scorer
    depth: int
    scores_candidates: bool = False
    """Whether `Ranking.scores` also covers each query's stored candidates."""

    def __post_init__(self) -> None:
        super().__init__()

    def expand(self, pipeline: Any) -> Any:
        paths = pipeline | "Queries" >> beam.Create(self.query_shards)
        blocks = paths | beam.FlatMap(_blocks, self.scorer, self.scores_candidates)
        shards = pipeline | "Corpus" >> beam.Create(self.corpus.shards)
        statistics = beam.pvalue.AsSingleton(self.scorer.statistics(self.corpus, shards, blocks))
        search = beam.FlatMap(
            _search, self.corpus, self.scorer, self.depth, beam.pvalue.AsList(blocks), statistics
        )
        return shards | search | beam.CombinePerKey(BestHits(self.depth))


def merge(parts: Iterable[Ranking], depth: int) -> Ranking:
    merged = Ranking([], {})
    for part in parts:
        merged = Ranking(best_first(merged.hits + part.hits, depth), merged.scores | part.scores)
    return merged


class BestHits(beam.CombineFn):
    """Merges each ranking as it arrives. Given `merge` itself, Beam would hold ten for a query."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self._depth = depth

    def create_accumulator(self) -> Ranking:
        return Ranking([], {})

    def add_input(self, accumulator: Ranking, part: Ranking) -> Ranking:
        return merge([accumulator, part], self._depth)

    def merge_accumulators(self, accumulators: Iterable[Ranking]) -> Ranking:
        return merge(accumulators, self._depth)

    def extract_output(self, accumulator: Ranking) -> Ranking:
        return accumulator


def by_query_shard(rankings: Any, query_shards: Sequence[str]) -> Any:
    """Returns `(query shard, {query id: Ranking})`, also for a shard with nothing ranked."""
    every = rankings.pipeline | "Shards" >> beam.Create((path, None) for path in query_shards)
    keyed = rankings | beam.MapTuple(lambda key, ranking: (key[0], (key[1], ranking)))
    grouped = {"every": every, "found": keyed} | beam.CoGroupByKey()
    return grouped | beam.MapTuple(lambda path, group: (path, dict(group["found"])))


def _blocks(path: str, scorer: Scorer, with_candidates: bool) -> Iterator[Block]:
    queries = read_queries(path)
    while block := list(itertools.islice(queries, _BLOCK_QUERIES)):
        judged = {query.id: list(query.judgments) for query in block}
        for query in block if with_candidates else ():
            judged[query.id] += [name for _, name in query.candidates]
        yield Block(path, judged, scorer.encode([query.text for query in block]))


def _search(
    shard: int, corpus: Corpus, scorer: Scorer, depth: int, blocks: list[Block], statistics: Any
) -> Iterator[tuple[tuple[str, str], Ranking]]:
    documents = corpus.read(shard)
    names = list(documents)
    places = {name: place for place, name in enumerate(names)}
    score = scorer.index(shard, list(documents.values()), statistics)
    for block in blocks:
        for (query, judged), scores in zip(block.judged.items(), score(block.encoded), strict=True):
            # The ids rise, so a stable sort, reversed, orders equal scores as `best_first` does.
            best = np.argsort(scores, kind="stable")[::-1][:depth]
            hits = [(float(scores[at]), names[at]) for at in best if scores[at] != -np.inf]
            known = {name: float(scores[places[name]]) for name in judged if name in places}
            yield (block.shard, query), Ranking(hits, known)
