"""Puts the Indexer's result, and a reranker, into the task that the Exporter writes."""

import os

from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.data import encoder_import, fingerprints
from components.search.index import arrays
from components.search.index.indexer import PROBE, read_vectors
from components.search.index.passage_gen import paths_in
from schemas.artifacts.index import IndexDescription
from schemas.artifacts.manifests import ExportManifest, IndexManifest, PassagesManifest
from schemas.steps.data import EncoderImportConfig
from trainer.checkpoint import locate
from trainer.io import storage
from trainer.tasks.base import Task
from trainer.tasks.search.index.ranking import Index
from trainer.tasks.search.index.reranker import Reranker, options_of
from trainer.tasks.search.index.task import IndexedRetrieve
from trainer.tasks.search.retrieve import Retrieve


def with_index(
    task: Task, model_run: str, passages: str, index: str, reranker: str | None
) -> tuple[IndexedRetrieve, str]:
    """Returns the task with its index, and the folder of the checkpoint that made the vectors."""
    assert isinstance(task, Retrieve)
    cut = storage.read_manifest(passages, PassagesManifest)
    chosen = storage.read_manifest(index, IndexManifest)
    held = arrays.corpus_arrays(arrays.read_table(paths_in(passages)))
    held |= {"vectors": read_vectors(index), "probe": read_vectors(index, PROBE)}
    second = Reranker(reranker) if reranker else None
    description = IndexDescription(
        documents=cut.documents,
        windows=cut.windows,
        corpus=cut.corpus,
        encoder=chosen.encoder,
        stemming=cut.stemming,
        dense_weight=chosen.dense_weight,
        top_k=task.options.top_k,
        reranker=second and second.key,
        rerank_depth=task.options.rerank_depth if second else 0,
    )
    indexed = IndexedRetrieve(task, Index(held, cut.stemming), description, second)
    return indexed, model_run if chosen.keeps_training else index


class RerankerExecutor(encoder_import.Executor):
    def run(self, config: EncoderImportConfig, reranker: types.Artifact) -> None:
        super().run(config, reranker)
        files = fingerprints.find_encoder(config).weight_files
        if storage.exists(path := os.path.join(locate.home(files), ExportManifest.file_name)):
            storage.copy_file(path, os.path.join(reranker.uri, ExportManifest.file_name))
        options_of(reranker.uri)


class RerankerImport(
    step.Step,
    executor=RerankerExecutor,
    driver=encoder_import.Driver,
    inputs={},
    outputs={"reranker": standard_artifacts.Model},
):
    """Copies `task.reranker` into the pipeline's storage, and refuses what is no cross-encoder."""
