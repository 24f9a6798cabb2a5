"""Scores a search model query by query, and writes its ranking as a TREC run."""

import abc
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from typing import Any, cast

import apache_beam as beam
import numpy as np
import tensorflow as tf

from components.base.jobs import Jobs, Reports
from components.base.task_source import load_export
from components.evaluation.scorer.base import SAMPLE_ROWS, Scoring
from components.evaluation.scorer.units import Unit, ranking_unit, write_units
from components.search.dense import ExportedTowers
from components.search.ranking import Ranking, Search, by_query_shard, merge
from components.search.stores import Corpus, Query, query_shards, read_queries, split_queries
from schemas.artifacts.manifests import CorpusManifest
from schemas.artifacts.results import ScoresManifest
from schemas.errors import counted
from schemas.tasks.search import MAX_DEPTH
from trainer.io import storage
from trainer.io.exported import BATCH_ROWS
from trainer.metrics.ranking import Hit, best_first
from trainer.tasks.search.base import SearchTask

RUN_FILE = "run.trec"


class QueryScoring(Scoring):
    @abc.abstractmethod
    def rank(self, pipeline: beam.Pipeline, cuts: Reports) -> Any:
        """Gives `((query shard, query id), Ranking)`, and reports (cut, all) documents."""

    @abc.abstractmethod
    def describe(self) -> ScoresManifest:
        """Says what was ranked."""

    @property
    def task(self) -> SearchTask:
        return cast(SearchTask, self.source.load())

    @property
    def shards(self) -> list[str]:
        return query_shards(str(self.queries), "eval")

    def eval_queries(self) -> Iterator[Query]:
        return split_queries(str(self.queries), "eval")

    def run(self, jobs: Jobs) -> ScoresManifest:
        cuts = Reports(self.artefact)
        with jobs.pipeline() as pipeline:
            _ = by_query_shard(self.rank(pipeline, cuts), self.shards) | beam.MapTuple(self._write)
        with storage.create_file(os.path.join(self.artefact, RUN_FILE)) as whole:
            for part in map(self._run_part, self.shards):
                with storage.open_file(part) as file:
                    shutil.copyfileobj(file, whole)
                tf.io.gfile.remove(part)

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
            (query, best_first(rankings[query.id].hits, MAX_DEPTH) if query.id in rankings else [])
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
        texts = {"query": query.text}
        return ranking_unit(query.id, query.cells, texts, self.task.metrics, hits, query.grades)


class CorpusScoring(QueryScoring):
    """Searches the whole corpus by the export's vectors."""

    def rank(self, pipeline: beam.Pipeline, cuts: Reports) -> Any:
        cutoffs = [int(name.partition("@")[2] or 0) for name in self.task.directions]
        scorer, depth = ExportedTowers(self.export, cuts), max(self.depth, *cutoffs)
        return pipeline | Search(self.shards, Corpus.of(self.examples), scorer, depth)

    def describe(self) -> ScoresManifest:
        documents = counted(sum(Corpus.of(self.examples).sizes), "document")
        return ScoresManifest(notes=[f"Each query searched the whole corpus: {documents}."])


class CandidateScoring(QueryScoring):
    """Has the export score each query's candidates as raw pairs."""

    def rank(self, pipeline: beam.Pipeline, cuts: Reports) -> Any:
        corpus = Corpus.of(self.examples)
        return (
            pipeline
            | beam.Create(self.shards)
            | beam.FlatMap(self._pairs, corpus)
            | beam.GroupByKey()
            | beam.FlatMapTuple(lambda shard, group: self._score(shard, group, corpus, cuts))
            | beam.CombinePerKey(merge, MAX_DEPTH)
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

    @property
    def _ranker(self) -> str:
        return storage.read_manifest(str(self.queries), CorpusManifest).rankers["eval"]

    def _pairs(self, shard: str, corpus: Corpus) -> Iterator[tuple[int, Any]]:
        # Judged documents come in no order, so none can be called the top ones.
        depth = None if self._ranker == "judged" else self.depth
        for query in read_queries(shard):
            for _, name in query.candidates[:depth]:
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
