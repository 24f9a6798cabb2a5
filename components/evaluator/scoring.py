"""Asks the export about the eval rows, and gives TFMA one extract for each."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import tensorflow as tf

from components.evaluator.tfma_metric import OBSERVATION
from components.readers.base import fold
from components.task_source import TaskSource
from schemas.records import CELLS
from trainer import record_io
from trainer.exported import BATCH_ROWS, Exported


class Score(beam.DoFn):
    def __init__(self, source: TaskSource, export: str, slices: Sequence[str]) -> None:
        self._source, self._export, self._slices = source, export, slices

    def setup(self) -> None:
        self._model = Exported(self._export)

    def process(self, shard: str) -> Iterator[dict[str, Any]]:
        task = self._source.load()
        for examples in record_io.read_shards(shard).batch(BATCH_ROWS):
            raw = record_io.parse_columns(examples, task.roles)
            targets = task.targets(task.context.analysis.apply(raw))
            observations = task.metrics.observe(
                tf.nest.map_structure(np.asarray, targets), self._model.answer(raw)
            )
            cells = tf.io.parse_example(examples, {CELLS: tf.io.FixedLenFeature([], tf.string)})
            for observation, row in zip(observations, cells[CELLS].numpy(), strict=True):
                yield {OBSERVATION: observation, "features": self._slice_values(json.loads(row))}

    def _slice_values(self, cells: dict[str, str]) -> dict[str, np.ndarray]:
        folded = {fold(name): value for name, value in cells.items()}
        values = {name: cells.get(name, folded.get(fold(name), "")) for name in self._slices}
        return {
            name: np.array([value.encode(errors="replace")], object)
            for name, value in values.items()
        }
