"""Scores a search model query by query, and writes its ranking as a TREC run."""

import abc
import functools
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from typing import Any, cast

import apache_beam as beam
import numpy as np

from components.base.jobs import Jobs, Reports
from components.base.task_source import load_export
from components.data.overlap import query_digests
from components.evaluation.scorer.base import SAMPLE_ROWS, Scoring
from components.evaluation.scorer.units import Unit, ranking_unit, write_units
from components.search.dense import ExportedTowers
from components.search.ranking import BestHits, Ranking, Scorer, Search, by_query_shard
from components.search.stores import Corpus, Query, query_shards, read_queries, split_queries
from schemas.artifacts.manifests import CorpusManifest
from schemas.artifacts.results import ScoresManifest
from schemas.errors import counted
from schemas.tasks.search import MAX_DEPTH
from trainer.io import folders, storage
from trainer.io.exported import BATCH_ROWS
from trainer.metrics.ranking import Hit, best_first
from trainer.tasks.search.base import SearchTask

RUN_FILE = "run.trec"


class QueryScoring(Scoring):
    @abc.abstractmethod
    def rank(self, pipeline: beam.Pipeline, cuts: Reports) -> Any:
        """Returns `((query shard, query id), Ranking)`, and reports (cut, all) documents."""

    @abc.abstractmethod
    def describe(self) -> ScoresManifest:
        """Says what was ranked."""

    def hits(self, query: Query, ranking: Ranking) -> list[Hit]:
        """Returns the documents that the query is judged on, with their scores."""
        return ranking.hits

    @functools.cached_property
    def searched(self) -> tuple[int, int] | None:
        """The size of the corpus and the depth of the search. None if candidates are reranked."""
        return None

    @property
    def task(self) -> SearchTask:
        return cast(SearchTask, self.source.load())

    @property
    def shards(self) -> list[str]:
        return query_shards(str(self.queries), "eval")

    def eval_queries(self) -> Iterator[Query]:
        return split_queries(str(self.queries), "eval")

    def write_shards(self, jobs: Jobs, cuts: Reports) -> None:
        """Ranks for all queries, and writes each shard's units and its part of the run."""
        with jobs.pipeline() as pipeline:
            _ = by_query_shard(self.rank(pipeline, cuts), self.shards) | beam.MapTuple(self._write)

    def run(self, jobs: Jobs) -> ScoresManifest:
        cuts = Reports(self.artefact)
        self.write_shards(jobs, cuts)
        with storage.create_file(os.path.join(self.artefact, RUN_FILE)) as whole:
            for part in map(self._run_part, self.shards):
                with storage.open_file(part) as file:
                    shutil.copyfileobj(file, whole)
                folders.remove_file(part)

        manifest = self.describe()
        manifest.run_file = RUN_FILE
        cut, documents = np.sum([(0, 0), *cuts.collect()], 0)
        if cut and self.task.cut_warning:
            manifest.warnings += [
                f"{cut:,} of {documents:,} ranked documents {self.task.cut_warning}"
            ]
        if hopeless := sum(
            not self.task.metrics.relevant(query.grades) for query in self.eval_queries()
        ):
            manifest.warnings += [f"{counted(hopeless, 'eval query')} without a relevant document."]
        return manifest

    def sample(self) -> list[dict[str, str]]:
        corpus = Corpus.of(self.examples)
        texts = itertools.cycle(corpus.read(corpus.shards[0]).values())
        queries = itertools.islice(self.eval_queries(), SAMPLE_ROWS)
        return [{"query": query.text, "document": next(texts)} for query in queries]

    def _run_part(self, shard: str) -> str:
        return os.path.join(self.artefact, f".{os.path.basename(shard)}.trec")

    def _write(self, shard: str, rankings: dict[str, Ranking]) -> None:
        ranked = [
            (
                query,
                best_first(self.hits(query, rankings.get(query.id, Ranking([], {}))), MAX_DEPTH),
            )
            for query in read_queries(shard)
        ]
        write_units(self.artefact, os.path.basename(shard), itertools.starmap(self._unit, ranked))
        # A float32's shortest digits keep both the order and the ties.
        lines = (
            f"{query.id} Q0 {name} {rank} {np.float32(score)!s} weft\n"
            for query, hits in ranked
            for rank, (score, name) in enumerate(hits, 1)
        )
        storage.write_text(self._run_part(shard), "".join(lines))

    def _unit(self, query: Query, hits: list[Hit]) -> Unit:
        asked = query.id, query.cells, {"query": query.text}
        unit = ranking_unit(*asked, self.task.metrics, hits, query.grades, corpus=self.searched)
        return unit._replace(digests=query_digests(query.text, query.grades))


class CorpusScoring(QueryScoring):
    """Searches the whole corpus by the export's vectors."""

    def rank(self, pipeline: beam.Pipeline, cuts: Reports) -> Any:
        corpus, depth = Corpus.of(self.examples), self.searched[1]
        return pipeline | Search(self.shards, corpus, self.scorer(cuts), depth)

    def scorer(self, cuts: Reports) -> Scorer:
        return ExportedTowers(self.export, cuts)

    @functools.cached_property
    def searched(self) -> tuple[int, int]:
        cutoffs = [int(name.partition("@")[2] or 0) for name in self.task.directions]
        return sum(Corpus.of(self.examples).sizes), max(self.depth, *cutoffs)

    def describe(self) -> ScoresManifest:
        documents = counted(sum(Corpus.of(self.examples).sizes), "document")
        return ScoresManifest(notes=[f"Each query searched the whole corpus: {documents}."])


class CandidateScoring(QueryScoring):
    """Reranks each query's candidates by the export's scores of the raw pairs."""

    def rank(self, pipeline: beam.Pipeline, cuts: Reports) -> Any:
        corpus = Corpus.of(self.examples)
        return (
            pipeline
            | beam.Create(self.shards)
            | beam.FlatMap(self._pairs, corpus)
            | beam.GroupByKey()
            | beam.FlatMapTuple(lambda shard, group: self._score(shard, group, corpus, cuts))
            | beam.CombinePerKey(BestHits(MAX_DEPTH))
        )

    def describe(self) -> ScoresManifest:
        ranker, metrics = self._ranker, self.task.metrics
        if ranker == "judged":
            fixed = sum(not query.order_matters for query in self.eval_queries())
            warning = (
                f"{counted(fixed, 'eval query')} with one label only, and so with any order right."
            )
            note = "Each query's own judged documents were reranked."
            return ScoresManifest(notes=[note], warnings=[warning] if fixed else [])
        before, empty = [], 0
        for query in self.eval_queries():
            before.append(metrics.of_query(query.candidates[: self.depth], query.grades))
            empty += not query.candidates
        main, value = next(iter(metrics.measure(np.stack(before)).items()))
        origin = {"file": "data.candidates", "bm25": "BM25", "encoder": "task.miner"}[ranker]
        note = f"The top {self.depth:,} of {origin} were reranked. Before, {main} was {value:.4f}."
        warning = f"{counted(empty, 'eval query')} without a candidate, and so with metrics of 0."
        return ScoresManifest(notes=[note], warnings=[warning] if empty else [])

    def candidates(self, query: Query) -> list[str]:
        """Returns the ids of the documents to rerank."""
        # Judged documents come in no order, so none can be called the top ones.
        depth = None if self._ranker == "judged" else self.depth
        return [name for _, name in query.candidates[:depth]]

    @functools.cached_property
    def _ranker(self) -> str:
        return storage.read_manifest(str(self.queries), CorpusManifest).rankers["eval"]

    def _pairs(self, shard: str, corpus: Corpus) -> Iterator[tuple[int, Any]]:
        for query in read_queries(shard):
            for name in self.candidates(query):
                yield corpus.shard_of(name), (shard, query.id, name, query.text)

    def _score(
        self, shard: int, group: Iterable[Any], corpus: Corpus, cuts: Reports
    ) -> Iterator[tuple[tuple[str, str], Ranking]]:
        texts, pairs, cut = corpus.read(shard), sorted(group), 0
        for first in range(0, len(pairs), BATCH_ROWS):
            paths, ids, names, queries = zip(*pairs[first : first + BATCH_ROWS], strict=True)
            columns = {"query": queries, "document": [texts[name] for name in names]}
            answer = load_export(self.export).answer(columns)
            cut += np.count_nonzero(answer["unread_tokens"])
            for path, query, name, score in zip(paths, ids, names, answer["score"], strict=True):
                yield (path, query), Ranking([(float(score), name)], {})
        cuts.send(str(shard), (cut, len(pairs)))
