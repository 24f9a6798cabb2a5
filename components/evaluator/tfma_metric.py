"""A task's metrics as one TFMA metric, so that TFMA slices, combines and stores them."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow_model_analysis as tfma

from components.task_source import TaskSource

OBSERVATION = "weft_observation"
ROWS = "example_count"


class TaskMetrics(tfma.metrics.Metric):
    """Takes the fields of a `TaskSource`, because TFMA stores a metric's arguments as JSON."""

    def __init__(self, config: str, transform_graph: str, encoder: str, name: str = "task") -> None:
        super().__init__(
            _computations,
            config=config,
            transform_graph=transform_graph,
            encoder=encoder,
            name=name,
        )


def _computations(config: str, transform_graph: str, encoder: str, name: str) -> list[Any]:
    task = TaskSource(config, transform_graph, encoder).load()
    keys = [tfma.metrics.MetricKey(name=metric) for metric in (ROWS, *task.options.metrics)]
    return [tfma.metrics.MetricComputation(keys, [_Observation()], _Measure(task.metrics, keys))]


class _Observation(tfma.metrics.Preprocessor):
    def process(self, extracts: dict[str, Any]) -> Iterator[np.ndarray]:
        yield extracts[OBSERVATION]


class _Measure(beam.CombineFn):
    def __init__(self, metrics: Any, keys: list[Any]) -> None:
        self._metrics, self._keys = metrics, keys

    def create_accumulator(self) -> list[np.ndarray]:
        return []

    def add_input(self, observations: list[np.ndarray], row: np.ndarray) -> list[np.ndarray]:
        observations.append(row)
        return observations

    def merge_accumulators(self, parts: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
        return [row for part in parts for row in part]

    def extract_output(self, observations: list[np.ndarray]) -> dict[Any, float]:
        values = {ROWS: len(observations), **self._metrics.measure(np.stack(observations))}
        return {key: float(values[key.name]) for key in self._keys}
