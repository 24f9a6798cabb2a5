"""The ReferenceScorer component, which shows what a search model has to beat."""

import os
from typing import Any

import apache_beam as beam
import keras
from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.base.jobs import Reports
from components.base.task_source import TaskSource
from components.evaluation.scorer.queries import CandidateScoring, CorpusScoring
from components.search.bm25 import Bm25
from components.search.ranking import Ranking, Scorer, Search
from components.search.stores import Corpus, Query
from schemas.artifacts.results import ScoresManifest
from schemas.sections.data import FileLayout
from schemas.steps.release import ReferenceScorerConfig
from schemas.tasks import RerankOptions
from trainer.export.saved_model import export
from trainer.io import folders, storage
from trainer.layers.draws import deferring
from trainer.metrics.ranking import Hit


class Bm25CorpusScoring(CorpusScoring):
    """Searches the whole corpus by BM25."""

    def scorer(self, cuts: Reports) -> Scorer:
        return Bm25()


class Bm25CandidateScoring(CandidateScoring):
    """Reranks each query's candidates by BM25."""

    def rank(self, pipeline: beam.Pipeline, cuts: Reports) -> Any:
        corpus = Corpus.of(self.examples)
        return pipeline | Search(self.shards, corpus, Bm25(), depth=1, scores_candidates=True)

    def hits(self, query: Query, ranking: Ranking) -> list[Hit]:
        # A document that shares no word with the query has the score minus infinity.
        return [(max(ranking.scores[name], 0.0), name) for name in self.candidates(query)]


class Executor(step.Executor):
    def run(
        self,
        config: ReferenceScorerConfig,
        examples: types.Artifact,
        queries: types.Artifact,
        transform_graph: types.Artifact,
        encoder: types.Artifact,
        reference_scores: types.Artifact,
    ) -> None:
        source, folder = TaskSource.of(config, transform_graph, encoder), reference_scores.uri
        untrained, manifest = os.path.join(folder, "export"), ScoresManifest()

        def score(kind: Any, title: str, name: str) -> None:
            manifest.references[title], target = name, os.path.join(folder, name)
            folders.make(target)
            depth = config.depth or config.task.depth
            kind(source, untrained, examples.uri, queries.uri, depth, target).run(self.jobs)

        is_reranker = isinstance(config.task, RerankOptions)
        score(Bm25CandidateScoring if is_reranker else Bm25CorpusScoring, "BM25", "bm25")
        task = source.load()
        if config.is_trained and task.context.encoder.weight_files:
            keras.utils.set_random_seed(0)  # for a head that the checkpoint lacks
            with deferring() as deferred:
                network = task.network()
            deferred.draw(network.named_variables(), task.warm_start(network).loaded)
            export(task, network, FileLayout(), untrained)
            kind = CandidateScoring if is_reranker else CorpusScoring
            score(kind, "the untrained encoder", "untrained")
            folders.remove(untrained)
        storage.write_manifest(folder, manifest)


class ReferenceScorer(
    step.Step,
    executor=Executor,
    inputs={
        "examples": standard_artifacts.Examples,
        "queries": standard_artifacts.Examples,
        "transform_graph": standard_artifacts.TransformGraph,
        "encoder": standard_artifacts.Model,
    },
    outputs={"reference_scores": standard_artifacts.InferenceResult},
):
    """Scores BM25 and the untrained encoder. It reads no trained model, so it stays cached."""
