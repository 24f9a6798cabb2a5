"""Loads a dual encoder once in each Beam worker. It holds graphs and cannot be pickled."""

import functools
import os
from dataclasses import dataclass

from schemas.artifacts.manifests import ExportManifest
from schemas.sections.model import Model
from schemas.tasks import RetrieveOptions
from trainer.encoders import pretrained
from trainer.io import storage
from trainer.tasks.base import Context
from trainer.tasks.search.index.retriever import NoAnalysis, Retriever
from trainer.tasks.search.retrieve import Retrieve
from trainer.training import checkpoints


@dataclass(frozen=True)
class RetrieverSource:
    """What a worker needs to build a `Retriever`. It can be pickled."""

    options: str
    """`RetrieveOptions` as JSON."""
    model: str
    """The spec's `model` section as JSON."""
    encoder: str
    """EncoderImport's output, a pushed version, a model's folder or a hub name."""
    checkpoint: str | None = None
    """The trained weights. Without them the encoder is used as it is."""

    @classmethod
    def of(
        cls, options: RetrieveOptions, model: Model, encoder: str, checkpoint: str | None = None
    ) -> "RetrieverSource":
        return cls(options.model_dump_json(), model.model_dump_json(), encoder, checkpoint)

    @classmethod
    def of_export(cls, folder: str) -> "RetrieverSource":
        """Returns the encoder of a `retrieve` export, which reads texts as the export does."""
        task = storage.read_manifest(folder, ExportManifest).task
        usage = pretrained.Pretrained.load(os.path.join(folder, "assets.extra")).usage
        model = Model(**usage.model_dump(include={"max_length", "pooling"}))
        return cls(task.model_dump_json(), model.model_dump_json(), folder)

    def load(self) -> "Retriever":
        """Returns the retriever, which is built at the first call in a process."""
        return load_retriever(self)


@functools.lru_cache(maxsize=2)
def load_retriever(source: RetrieverSource) -> Retriever:
    options = RetrieveOptions.model_validate_json(source.options)
    model = Model.model_validate_json(source.model)
    context = Context(model, NoAnalysis(), find_encoder(source.encoder))
    restore = (
        functools.partial(checkpoints.restore, source.checkpoint) if source.checkpoint else None
    )
    return Retriever(Retrieve(options, context), restore)


def find_encoder(source: str) -> pretrained.Pretrained:
    """Returns the encoder in EncoderImport's output, which may have no weights, or any other."""
    is_imported = storage.exists(os.path.join(source, "encoder.json"))
    return pretrained.Pretrained.load(source) if is_imported else pretrained.find(source)
