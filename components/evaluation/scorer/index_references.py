"""The ReferenceScorer of a version with an index, which scores each stage of its ranking."""

import os
from dataclasses import replace

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components.base import step
from components.base.task_source import TaskSource
from components.evaluation.scorer.index import IndexScoring, asking
from components.evaluation.scorer.units import unit_shards
from components.search.index import arrays
from components.search.index.indexer import UNTRAINED_VECTORS, read_vectors
from components.search.index.passage_gen import paths_in
from components.search.index.source import RetrieverSource
from schemas.artifacts.manifests import IndexManifest
from schemas.artifacts.results import ScoresManifest
from schemas.steps.release import ReferenceScorerConfig
from schemas.tasks import RetrieveOptions
from trainer.io import folders, storage
from trainer.tasks.search.index.ranking import Index
from trainer.tasks.search.index.searcher import Searcher


class Executor(step.Executor):
    def run(
        self,
        config: ReferenceScorerConfig,
        examples: types.Artifact,
        queries: types.Artifact,
        transform_graph: types.Artifact,
        encoder: types.Artifact,
        passages: types.Artifact,
        index: types.Artifact,
        model: types.Artifact,
        scores: types.Artifact,
        reference_scores: types.Artifact,
    ) -> None:
        folder, manifest = reference_scores.uri, ScoresManifest()
        source = TaskSource.of(config, transform_graph, encoder)
        given = path_utils.serving_model_dir(model.uri), examples.uri, queries.uri
        served = IndexScoring(source, *given, config.depth or config.task.depth, folder)
        chosen = storage.read_manifest(index.uri, IndexManifest)
        assert served.index
        assert isinstance(config.task, RetrieveOptions)

        def score(name: str, scoring: IndexScoring, weight: float) -> str:
            folders.make(target := os.path.join(folder, name))
            settings = {"dense_weight": weight, "rerank_depth": 0}
            replace(scoring, artefact=target, settings=settings).run(self.jobs)
            return name

        found = manifest.references
        found["BM25"], dense = score("bm25", served, 0), score("dense", served, 1)
        if chosen.untrained_weight is not None:
            held = arrays.corpus_arrays(arrays.read_table(paths_in(passages.uri)))
            held["vectors"] = read_vectors(index.uri, UNTRAINED_VECTORS)
            start = RetrieverSource.of(config.task, config.model, encoder.uri).load()
            searcher = Searcher(Index(held, served.index.stemming), start.queries)
            before = replace(served, ask=asking(searcher))
            found["the untrained encoder"] = score("untrained", before, 1)
            found["hybrid, untrained"] = score("untrained-hybrid", before, chosen.untrained_weight)
        elif not (config.is_trained and chosen.keeps_training):
            found["the untrained encoder"] = dense
        found["dense"] = dense
        if served.index.reranker:
            found["hybrid"] = score("hybrid", served, chosen.dense_weight)
        found["reranked" if served.index.reranker else "hybrid"] = "served"
        for path in unit_shards(scores.uri):
            storage.copy_file(path, os.path.join(folder, "served") + path.removeprefix(scores.uri))
        storage.write_manifest(folder, manifest)


class ReferenceScorer(
    step.Step,
    executor=Executor,
    inputs={
        "examples": standard_artifacts.Examples,
        "queries": standard_artifacts.Examples,
        "transform_graph": standard_artifacts.TransformGraph,
        "encoder": standard_artifacts.Model,
        "passages": standard_artifacts.Examples,
        "index": standard_artifacts.InferenceResult,
        "model": standard_artifacts.Model,
        "scores": standard_artifacts.InferenceResult,
    },
    outputs={"reference_scores": standard_artifacts.InferenceResult},
):
    """Scores BM25, the untrained encoder, the vectors alone, both together, and the reranking."""
