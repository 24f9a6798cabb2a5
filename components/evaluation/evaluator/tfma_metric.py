"""A task's metrics as one TFMA metric, so that TFMA slices, combines and stores them."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow_model_analysis as tfma

from components.base.task_source import TaskSource
from trainer.metrics.base import Metrics

OBSERVATIONS = "weft_observations"
"""Of some units: the candidate's, and the baseline's if there is one."""
ROWS = "example_count"
BASELINE = "baseline/"


class TaskMetrics(tfma.metrics.Metric):
    """Takes the fields of a `TaskSource`, because TFMA stores a metric's arguments as JSON."""

    def __init__(
        self,
        config: str,
        transform_graph: str,
        encoder: str | None,
        has_baseline: bool,
        name: str = "task",
    ) -> None:
        super().__init__(
            _computations,
            config=config,
            transform_graph=transform_graph,
            encoder=encoder,
            has_baseline=has_baseline,
            name=name,
        )


def _computations(
    config: str, transform_graph: str, encoder: str | None, has_baseline: bool, name: str
) -> list[Any]:
    metrics = TaskSource(config, transform_graph, encoder).load().metrics
    names = [ROWS, *metrics.names, *(BASELINE + n for n in metrics.names if has_baseline)]
    keys = [tfma.metrics.MetricKey(name=metric) for metric in names]
    return [tfma.metrics.MetricComputation(keys, [_Observations()], _Measure(metrics, keys))]


class _Observations(tfma.metrics.Preprocessor):
    def process(self, extracts: dict[str, Any]) -> Iterator[list[np.ndarray]]:
        yield extracts[OBSERVATIONS]


class _Measure(beam.CombineFn):
    def __init__(self, metrics: Metrics, keys: list[Any]) -> None:
        self._metrics, self._keys = metrics, keys

    def create_accumulator(self) -> list[Any]:
        return []

    def add_input(self, groups: list[Any], group: Any) -> list[Any]:
        groups.append(group)
        return groups

    def merge_accumulators(self, parts: Iterable[list[Any]]) -> list[Any]:
        return [group for part in parts for group in part]

    def extract_output(self, groups: list[Any]) -> dict[Any, float]:
        values = {ROWS: float(sum(len(group[0]) for group in groups))}
        for prefix, observations in zip(("", BASELINE), zip(*groups, strict=True), strict=False):
            measured = self._metrics.measure(np.concatenate(observations, dtype=float))
            values |= {prefix + name: value for name, value in measured.items()}
        return {key: values[key.name] for key in self._keys}
