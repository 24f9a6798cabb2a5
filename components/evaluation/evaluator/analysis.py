"""Runs TFMA over stored scores, and reads its sliced metrics back.

The Evaluator stores the same metrics from the gate's samples, without this Beam job.
"""

import collections
import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow_model_analysis as tfma

from components.base.task_source import TaskSource
from components.evaluation.evaluator.slices import slice_values
from components.evaluation.evaluator.tfma_metric import BASELINE, OBSERVATIONS, ROWS, TaskMetrics
from components.evaluation.scorer.units import read_pairs
from schemas.artifacts.results import EvaluationManifest, Slice

Shards = Sequence[tuple[str, str | None]]
"""Each of the candidate's shards of units, with the baseline's."""


def eval_config(source: TaskSource, columns: list[str], has_baseline: bool) -> tfma.EvalConfig:
    """Returns TFMA's description of a task's metrics, overall and for each value of `columns`."""
    arguments = {**dataclasses.asdict(source), "has_baseline": has_baseline}
    metric = tfma.MetricConfig(
        module=TaskMetrics.__module__, class_name=TaskMetrics.__name__, config=json.dumps(arguments)
    )
    return tfma.EvalConfig(
        model_specs=[tfma.ModelSpec()],
        metrics_specs=[tfma.MetricsSpec(metrics=[metric])],
        slicing_specs=[tfma.SlicingSpec(), *(tfma.SlicingSpec(feature_keys=[c]) for c in columns)],
    )


def analyse(
    pipeline: beam.Pipeline, source: TaskSource, shards: Shards, columns: list[str], folder: str
) -> EvaluationManifest:
    """Runs TFMA in `pipeline`, writes its files to `folder`, and returns their metrics."""
    config = eval_config(source, columns, shards[0][1] is not None)
    with pipeline:
        _ = (
            pipeline
            | beam.Create(shards)
            | beam.FlatMapTuple(lambda ours, theirs: _extracts(ours, theirs, columns))
            | tfma.ExtractAndEvaluate(
                extractors=[tfma.extractors.SliceKeyExtractor(eval_config=config)],
                evaluators=tfma.default_evaluators(eval_config=config),
            )
            | tfma.WriteResults(tfma.default_writers(folder, eval_config=config))
        )
    return _read_results(folder, list(source.load().directions))


def _extracts(candidate: str, baseline: str | None, columns: list[str]) -> Iterator[dict[str, Any]]:
    """One for all units that share their slices, since TFMA holds kilobytes for each extract."""
    groups = collections.defaultdict(list)
    for unit, before in read_pairs(candidate, baseline):
        values = tuple(slice_values(unit.cells, unit.length, columns).items())
        groups[values].append([unit.observation, *([before.observation] if before else [])])
    for values, units in groups.items():
        yield {
            OBSERVATIONS: [_narrowed(np.stack(own)) for own in zip(*units, strict=True)],
            "features": {name: np.array([text.encode()], object) for name, text in values},
        }


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    """TFMA holds about ten copies of an extract, and most numbers came from float32 answers."""
    narrow = numbers.astype(np.float32)
    return narrow if np.array_equal(narrow, numbers) else numbers


def _read_results(folder: str, names: list[str]) -> EvaluationManifest:
    slices = []
    for stored in tfma.load_metrics(folder):
        values = {
            item.key.name: item.value.double_value.value for item in stored.metric_keys_and_values
        }
        found: dict[str, Any] = {
            "rows": int(values[ROWS]),
            "metrics": {name: values[name] for name in names},
            "baseline_metrics": {n: values[BASELINE + n] for n in names if BASELINE + n in values},
        }
        if not stored.slice_key.single_slice_keys:
            overall = EvaluationManifest(**found, slices=[])
        for key in stored.slice_key.single_slice_keys:
            slices.append(Slice(column=key.column, value=key.bytes_value.decode(), **found))
    overall.slices = sorted(slices, key=lambda item: (item.column, item.value))
    return overall
