"""The Exporter component."""

from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components.base import step
from components.base.local_artifacts import on_this_machine
from components.search.index.exporting import with_index
from schemas.steps.training import ExporterConfig
from trainer.export.trained import export_trained
from trainer.tasks.base import load_task


class Executor(step.Executor):
    def run(
        self,
        config: ExporterConfig,
        model_run: types.Artifact,
        transform_graph: types.Artifact,
        model: types.Artifact,
        probes: types.Artifact,
        encoder: types.Artifact | None = None,
        records: types.Artifact | None = None,
        passages: types.Artifact | None = None,
        index: types.Artifact | None = None,
        reranker: types.Artifact | None = None,
    ) -> None:
        inputs = model_run, transform_graph, encoder, records, passages, index, reranker
        with on_this_machine(inputs, [model, probes]):
            task = load_task(config, transform_graph.uri, encoder and encoder.uri)
            folder = path_utils.serving_model_dir(model.uri)
            weights = model_run.uri
            if passages and index:
                parts = passages.uri, index.uri, reranker and reranker.uri
                task, weights = with_index(task, weights, *parts)
            export_trained(
                task,
                weights,
                config.layout,
                folder,
                probes.uri,
                records and records.uri,
                config.onnx,
            )


class Exporter(
    step.Step,
    executor=Executor,
    inputs={
        "model_run": standard_artifacts.ModelRun,
        "transform_graph": standard_artifacts.TransformGraph,
        "encoder": standard_artifacts.Model,
        "records": standard_artifacts.Examples,
        "passages": standard_artifacts.Examples,
        "index": standard_artifacts.InferenceResult,
        "reranker": standard_artifacts.Model,
    },
    optional=["encoder", "records", "passages", "index", "reranker"],
    outputs={"model": standard_artifacts.Model, "probes": standard_artifacts.InferenceResult},
):
    """Writes the Trainer's best checkpoint as a SavedModel, and calibrates a classifier.

    `probes` holds the network's answers to a few requests, which ServingCheck expects from the
    SavedModel too.
    """
