"""The Evaluator component."""

import dataclasses
import json
import os

import apache_beam as beam
import tensorflow_model_analysis as tfma
from tfx import types
from tfx.types import standard_artifacts
from tfx.utils import path_utils

from components import step
from components.evaluator.gate import judge
from components.evaluator.scoring import Score
from components.evaluator.tfma_metric import ROWS, TaskMetrics
from components.task_source import TaskSource
from schemas.manifests import EvaluationManifest, Slice
from schemas.steps import EvaluatorConfig
from trainer import record_io, storage


class Executor(step.Executor):
    def run(
        self,
        config: EvaluatorConfig,
        examples: types.Artifact,
        transform_graph: types.Artifact,
        encoder: types.Artifact,
        model: types.Artifact,
        evaluation: types.Artifact,
        blessing: types.Artifact,
    ) -> None:
        task_config = config.model_dump_json(include={"task", "model"})
        source = TaskSource(task_config, transform_graph.uri, encoder.uri)
        slices = list(dict.fromkeys(config.evaluate.slices))
        eval_config = _eval_config(source, slices)
        shards = record_io.list_shards(record_io.split_folder(examples.uri, "eval"))

        with self.beam_pipeline() as pipeline:
            _ = (
                pipeline
                | beam.Create(shards)
                | beam.ParDo(Score(source, path_utils.serving_model_dir(model.uri), slices))
                | tfma.ExtractAndEvaluate(
                    extractors=[tfma.extractors.SliceKeyExtractor(eval_config=eval_config)],
                    evaluators=tfma.default_evaluators(eval_config=eval_config),
                )
                | tfma.WriteResults(tfma.default_writers(evaluation.uri, eval_config=eval_config))
            )

        results = _read_results(evaluation.uri, list(config.task.metrics))
        verdict = judge(results.metrics, config.gate)
        storage.write_manifest(evaluation.uri, results)
        storage.write_manifest(blessing.uri, verdict)
        # The marks by which stock TFX components tell a blessed model.
        marker = "BLESSED" if verdict.blessed else "NOT_BLESSED"
        storage.write_text(os.path.join(blessing.uri, marker), "")
        blessing.set_int_custom_property("blessed", int(verdict.blessed))
        blessing.set_string_custom_property("current_model", model.uri)
        blessing.set_int_custom_property("current_model_id", model.id)


def _eval_config(source: TaskSource, slices: list[str]) -> tfma.EvalConfig:
    metric = tfma.MetricConfig(
        module=TaskMetrics.__module__,
        class_name=TaskMetrics.__name__,
        config=json.dumps(dataclasses.asdict(source)),
    )
    return tfma.EvalConfig(
        model_specs=[tfma.ModelSpec()],
        metrics_specs=[tfma.MetricsSpec(metrics=[metric])],
        slicing_specs=[tfma.SlicingSpec(), *(tfma.SlicingSpec(feature_keys=[s]) for s in slices)],
    )


def _read_results(folder: str, names: list[str]) -> EvaluationManifest:
    slices = []
    for stored in tfma.load_metrics(folder):
        values = {
            item.key.name: item.value.double_value.value for item in stored.metric_keys_and_values
        }
        rows, metrics = int(values[ROWS]), {name: values[name] for name in names}
        if not stored.slice_key.single_slice_keys:
            overall = EvaluationManifest(rows=rows, metrics=metrics, slices=[])
        for key in stored.slice_key.single_slice_keys:
            value = key.bytes_value.decode()
            slices.append(Slice(column=key.column, value=value, rows=rows, metrics=metrics))
    overall.slices = sorted(slices, key=lambda item: (item.column, item.value))
    return overall


class Evaluator(
    step.Step,
    executor=Executor,
    inputs={
        "examples": standard_artifacts.Examples,
        "transform_graph": standard_artifacts.TransformGraph,
        "encoder": standard_artifacts.Model,
        "model": standard_artifacts.Model,
    },
    outputs={
        "evaluation": standard_artifacts.ModelEvaluation,
        "blessing": standard_artifacts.ModelBlessing,
    },
):
    """Measures the export itself, from raw rows, and always gives a verdict."""
