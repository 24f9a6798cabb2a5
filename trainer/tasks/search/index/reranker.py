"""The cross-encoder that reorders an index's top hits."""

import os

import tensorflow as tf

from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem
from schemas.sections.model import Model
from schemas.tasks import RerankOptions
from trainer.encoders import weights
from trainer.encoders.pretrained import Pretrained
from trainer.io import storage
from trainer.tasks.base import Context
from trainer.tasks.search.index.retriever import NoAnalysis, started, weights_key
from trainer.tasks.search.rerank import Rerank

KEY = ("task", "reranker")
_USUAL_LENGTH = 512


class Reranker:
    """Loads RerankerImport's output. A pushed version keeps the options of its training."""

    def __init__(self, folder: str) -> None:
        encoder, options = Pretrained.load(folder), options_of(folder)
        length = min(encoder.usage.max_length or _USUAL_LENGTH, encoder.config.most_tokens)
        model = Model(max_length=length, pooling=encoder.usage.pooling)
        self._task = Rerank(options, Context(model, NoAnalysis(), encoder))
        self.network, random = started(self._task)
        if random:
            raise _no_reranker(f"it has no weights for {random[0]}")
        settings = [options.model_dump(mode="json"), length]
        self.key = weights_key(self.network.named_variables(), settings)

    def __call__(self, queries: tf.Tensor, passages: tf.Tensor) -> tf.Tensor:
        columns = {"query": queries, "document": passages}
        return self._task.score(self.network, columns)["score"]


def options_of(folder: str) -> RerankOptions:
    """Returns the options of an imported reranker, or raises `InputError` if it is none."""
    if storage.exists(os.path.join(folder, ExportManifest.file_name)):
        task = storage.read_manifest(folder, ExportManifest).task
        if not isinstance(task, RerankOptions):
            raise _no_reranker(f"it is a {task.type} model")
        return task
    head = weights.stored_shapes(Pretrained.load(folder).weight_files).get("head/bias")
    if head not in ((1,), (2,)):
        raise _no_reranker(f"its head has {head[0]} outputs" if head else "it has no head")
    return RerankOptions()


def _no_reranker(reason: str) -> InputError:
    usual = RerankOptions.defaults["model"]["encoder"]
    message = f"is no cross-encoder: {reason}. Name one such as {usual}, or a `rerank` version."
    return InputError(Problem(message, key=KEY))
