"""Stores the gate's metrics in TFMA's format, for its viewers and for stock TFX components."""

import os
from collections.abc import Sequence

import tensorflow as tf
import tensorflow_model_analysis as tfma
from google.protobuf import json_format
from tensorflow_model_analysis.proto import config_pb2, metrics_for_slice_pb2

from components.evaluation.evaluator.tfma_metric import BASELINE, ROWS
from schemas.artifacts.results import EvaluationManifest, Slice
from trainer.io import local_copies, storage


def write_tfma_files(folder: str, config: tfma.EvalConfig, results: EvaluationManifest) -> None:
    """Writes the files that a TFMA job with `config` would, from metrics that are known already."""
    run = config_pb2.EvalRun(eval_config=config, version=tfma.VERSION_STRING)
    storage.write_text(os.path.join(folder, "eval_config.json"), json_format.MessageToJson(run))
    records: dict[str, Sequence[bytes]] = {
        "metrics-00000-of-00001": [_serialised(results), *map(_serialised, results.slices)],
        "plots-00000-of-00001": [],
        "attributions-00000-of-00001": [],
        # The config has no thresholds. The gate's verdict is in the Evaluator's `blessing`.
        "validations": [tfma.ValidationResult(missing_thresholds=True).SerializeToString()],
    }
    for name, serialised in records.items():
        path = os.path.join(folder, f"{name}.tfrecord")
        with local_copies.for_writing(path) as local, tf.io.TFRecordWriter(local) as writer:
            for record in serialised:
                writer.write(record)


def _serialised(part: EvaluationManifest | Slice) -> bytes:
    stored = metrics_for_slice_pb2.MetricsForSlice(slice_key={})
    if isinstance(part, Slice):
        stored.slice_key.single_slice_keys.add(column=part.column, bytes_value=part.value.encode())
    before = {BASELINE + name: value for name, value in part.baseline_metrics.items()}
    for name, value in {ROWS: part.rows, **part.metrics, **before}.items():
        stored.metric_keys_and_values.add(
            key={"name": name}, value={"double_value": {"value": value}}
        )
    return stored.SerializeToString()
