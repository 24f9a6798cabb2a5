"""The steps that turn the corpus into the index of a `retrieve` version."""

import os

from components.search.index.exporting import RerankerImport
from components.search.index.indexer import Indexer
from components.search.index.passage_gen import PassageGen
from pipeline.graph.wiring import Graph
from schemas.artifacts.index import VECTOR_CACHE
from schemas.sections.model import Model
from schemas.spec.root import Spec
from schemas.steps.data import EncoderImportConfig
from schemas.steps.index import IndexerConfig, PassageGenConfig
from schemas.tasks import RetrieveOptions

_READING = {"stride", "saved_length", "document_prefix", "stemming", "similarity"}


def add_index_steps(graph: Graph, spec: Spec, root: str | None) -> None:
    """Adds the steps whose outputs the Exporter puts into the version."""
    task = spec.task
    assert isinstance(task, RetrieveOptions)
    model = Model(max_length=spec.model.max_length, pooling=spec.model.pooling, explain=False)
    reading = RetrieveOptions(**task.model_dump(include=_READING))
    graph.connect(PassageGen, PassageGenConfig(task=reading, model=model))
    config = IndexerConfig(
        task=task.for_training().model_copy(update={"dense_weight": task.dense_weight}),
        model=model,
        is_trained=spec.train.total_steps(per_epoch=1) > 0,
        push_to=spec.push.to,
        cache=root and os.path.join(root, VECTOR_CACHE),
    )
    graph.connect(Indexer, config)
    if task.reranker:
        graph.connect(RerankerImport, EncoderImportConfig(encoder=task.reranker))
