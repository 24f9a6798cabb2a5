"""An export as its users see it: loaded from disk and asked with raw values."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the word-piece operation)

from schemas.artifacts.manifests import ExportManifest
from trainer.io import storage
from trainer.io.arrays import stacked

BATCH_ROWS = 64
"""How many rows to ask at once. It bounds the memory that an answer takes."""

Row = TypeVar("Row")


class Exported:
    def __init__(self, folder: str) -> None:
        self._folder, self._model = folder, tf.saved_model.load(folder)

    @functools.cached_property
    def manifest(self) -> ExportManifest:
        return storage.read_manifest(self._folder, ExportManifest)

    def answer(
        self, columns: Mapping[str, Any], signature: str = "serving_default"
    ) -> dict[str, np.ndarray]:
        """Takes values by role, and ignores the roles that are no inputs."""
        function = self._model.signatures[signature]
        inputs = {
            role: _tensor(columns[role], spec)
            for role, spec in function.structured_input_signature[1].items()
        }
        return {name: values.numpy() for name, values in function(**inputs).items()}


def _tensor(rows: Any, spec: tf.TensorSpec) -> tf.Tensor:
    values = stacked(rows, spec.shape[2:]) if spec.shape.rank > 1 else rows
    return tf.convert_to_tensor(values, spec.dtype)


def batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    stream = iter(rows)
    while batch := list(itertools.islice(stream, BATCH_ROWS)):
        yield batch
