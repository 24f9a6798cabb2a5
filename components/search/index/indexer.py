"""The Indexer component."""

import heapq
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.base.jobs import Jobs
from components.search.index import arrays, validation
from components.search.index import passages as tables
from components.search.index.passage_gen import paths_in
from components.search.index.source import RetrieverSource, find_encoder
from components.search.index.vectors import Embedded, Known, embed_corpus, embed_passages
from components.search.stores import Query, split_queries
from components.versions import layout, store
from schemas.artifacts.index import Stemming
from schemas.artifacts.manifests import (
    CorpusManifest,
    ExportManifest,
    IndexManifest,
    PassagesManifest,
)
from schemas.errors import InputError, Problem, counted
from schemas.steps.index import IndexerConfig
from schemas.tasks.search_index import USUAL_DENSE_WEIGHT
from trainer.io import folders, storage
from trainer.tasks.search.index.ranking import Index
from trainer.tasks.search.index.retriever import Retriever
from trainer.training import checkpoints

VECTORS, UNTRAINED_VECTORS, PROBE = "vectors.npy", "untrained.npy", "probe.npy"


def read_vectors(index: str, name: str = VECTORS) -> np.ndarray:
    """Returns the vectors in the Indexer's output, one for each of PassageGen's passages."""
    with storage.open_file(os.path.join(index, name)) as file:
        return np.lib.format.read_array(file)


@dataclass(frozen=True)
class _Side:
    """One encoder, with its vectors of the corpus and its result in validation."""

    retriever: Retriever
    embedded: Embedded
    weight: float
    values: np.ndarray


@dataclass(frozen=True)
class _Work:
    config: IndexerConfig
    paths: list[str]
    stemming: Stemming
    queries: list[Query]
    weights: Sequence[float]
    cache: str
    jobs: Jobs

    def side(self, source: RetrieverSource) -> _Side:
        retriever = source.load()
        lent = _vectors_in_service(self.config.push_to, retriever.key)
        embedded = embed_corpus(self.paths, source, lent, self.cache, self.jobs)
        if not np.isfinite(embedded.vectors.sum()):
            message = "its vectors are not numbers. Choose another, or lower train.learning_rate."
            raise InputError(Problem(message, key=("model", "encoder")))
        if not self.queries:
            return _Side(retriever, embedded, self.weights[0], np.zeros(0))
        index = self._validation_index(retriever, embedded.vectors)
        values = validation.measure(index, retriever, self.queries, self.weights)
        return _Side(retriever, embedded, *validation.choose_weight(values))

    def _validation_index(self, retriever: Retriever, vectors: np.ndarray) -> Index:
        table = arrays.read_table(self.paths)
        if edited := validation.without_queries(table, self.queries):
            rows, vectors = np.array(list(edited)), vectors.copy()
            new = tables.cut(((str(row), text) for row, text in edited.items()), retriever)
            new = tables.with_terms(new.filter(new["window"].to_numpy() == 0), self.stemming)
            vectors[rows] = embed_passages(new, retriever)
            places = np.arange(len(table))
            places[rows] = len(table) + np.arange(len(rows))
            for name in ("terms", "counts"):
                both = pa.chunked_array([*table[name].chunks, *new[name].chunks], new[name].type)
                table = table.drop([name]).append_column(name, both.take(places))
        return Index(arrays.corpus_arrays(table) | {"vectors": vectors}, self.stemming)


class Executor(step.Executor):
    def run(
        self,
        config: IndexerConfig,
        examples: types.Artifact,
        passages: types.Artifact,
        encoder: types.Artifact,
        model_run: types.Artifact,
        index: types.Artifact,
    ) -> None:
        cut = storage.read_manifest(passages.uri, PassagesManifest)
        synthetic = storage.read_manifest(examples.uri, CorpusManifest).synthetic
        start = RetrieverSource.of(config.task, config.model, encoder.uri)
        has_two = config.is_trained and bool(find_encoder(encoder.uri).weight_files)
        must_win, given = has_two and "train" in synthetic, config.task.dense_weight
        # A synthetic query has its document's own words, so it would always speak for BM25.
        is_open = given is None and "validation" not in synthetic
        queries = _validation_queries(examples.uri) if is_open or must_win else []
        fixed = USUAL_DENSE_WEIGHT if given is None else given
        weights = validation.WEIGHTS if is_open and queries else [fixed]
        cache = config.cache or os.path.join(index.uri, ".cache")
        work = _Work(
            config, paths_in(passages.uri), cut.stemming, queries, weights, cache, self.jobs
        )

        trained = work.side(replace(start, checkpoint=checkpoints.best_checkpoint(model_run.uri)))
        untrained = work.side(start) if has_two else trained
        keeps = not must_win or validation.wins(trained.values, untrained.values)
        served = trained if keeps else untrained
        _write(served.embedded.vectors, os.path.join(index.uri, VECTORS))
        _write(served.retriever.probe, os.path.join(index.uri, PROBE))
        if served is not untrained:
            _write(untrained.embedded.vectors, os.path.join(index.uri, UNTRAINED_VECTORS))
        if not keeps:
            variables = untrained.retriever.network.named_variables()
            folders.make(os.path.dirname(prefix := checkpoints.best_checkpoint(index.uri)))
            checkpoints.save(prefix, variables, 0)
        if not config.cache:
            folders.remove(cache)

        notes = [_size_note(cut, served.embedded), _ranking_note(cut, served, len(weights) > 1)]
        notes += [_contest_note(trained, untrained, keeps, synthetic)] if must_win else []
        manifest = IndexManifest(
            encoder=served.retriever.key,
            keeps_training=keeps,
            dense_weight=served.weight,
            untrained_weight=None if served is untrained else untrained.weight,
            notes=notes,
            warnings=cut.warnings,
        )
        storage.write_manifest(index.uri, manifest)


def _validation_queries(examples: str) -> list[Query]:
    queries = split_queries(examples, "validation")
    return heapq.nsmallest(validation.MOST_QUERIES, queries, lambda q: zlib.crc32(q.id.encode()))


def _vectors_in_service(base: str, key: str) -> Iterator[Known]:
    """Yields the vectors of the version in service, if it is sound and has the same encoder."""
    service = store.survey(base)
    if service.folder and service.folder not in service.damaged:
        manifest = layout.read_if_valid(service.folder, ExportManifest)
        if manifest and manifest.index and manifest.index.encoder == key:
            yield from arrays.stored_vectors(service.folder)


def _write(vectors: np.ndarray, path: str) -> None:
    with storage.create_file(path) as file:
        np.lib.format.write_array(file, vectors)


def _size_note(cut: PassagesManifest, embedded: Embedded) -> str:
    whole = f"{counted(cut.documents, 'document')}, whole, in {counted(cut.windows, 'window')}"
    if (new := int(embedded.is_new.sum())) == cut.windows:
        return whole
    return f"{whole}; {new:,} embedded, {cut.windows - new:,} unchanged"


def _ranking_note(cut: PassagesManifest, served: _Side, is_chosen: bool) -> str:
    shares = f"{served.weight:.0%} vectors and {1 - served.weight:.0%} BM25"
    text = f"scores are {shares} (stemming: {cut.stemming})"
    queries = counted(len(served.values), "validation query")
    return f"{text}, chosen on {queries}" if is_chosen else text


def _contest_note(adapted: _Side, untrained: _Side, keeps: bool, synthetic: list[str]) -> str:
    kind = "synthetic validation query" if "validation" in synthetic else "validation query"
    verdict = (
        "won, and is served" if keeps else "did not clearly win, so the untrained one is served"
    )
    if not len(adapted.values):
        return f"the adapted encoder {verdict}: there is no {kind}"
    values = f"{adapted.values.mean():.4f} against {untrained.values.mean():.4f}"
    queries = counted(len(adapted.values), kind)
    return f"the adapted encoder {verdict}: {validation.METRIC} {values} on {queries}"


class Indexer(
    step.Step,
    executor=Executor,
    inputs={
        "examples": standard_artifacts.Examples,
        "passages": standard_artifacts.Examples,
        "encoder": standard_artifacts.Model,
        "model_run": standard_artifacts.ModelRun,
    },
    outputs={"index": standard_artifacts.InferenceResult},
):
    """Embeds the passages on Beam, and chooses the encoder and the weight that will be served."""
