"""Loads an export, and runs it on raw values as its users do."""

import functools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the word-piece operation)

from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem, StoreError
from trainer.io import local_copies, storage
from trainer.io.arrays import stacked
from trainer.io.row_batches import BATCH_ROWS, batches

__all__ = ["BATCH_ROWS", "Exported", "batches", "load_failure"]


class Exported:
    """A loaded SavedModel.

    Args:
        folder: The folder that holds `saved_model.pb`.

    Raises:
        InputError: If TensorFlow cannot load it.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        try:
            with local_copies.of_folder(folder) as local:
                self._model = tf.saved_model.load(local)
        except (StoreError, MemoryError, tf.errors.ResourceExhaustedError):
            raise
        except Exception as error:  # TensorFlow and protobuf raise many kinds for a damaged model
            message = f"does not load: {load_failure(error)}. Restore its files, or name another."
            raise InputError(Problem(message, folder)) from error

    @functools.cached_property
    def manifest(self) -> ExportManifest:
        return storage.read_manifest(self._folder, ExportManifest)

    def answer(
        self, columns: Mapping[str, Any], signature: str = "serving_default"
    ) -> dict[str, np.ndarray]:
        """Returns a signature's outputs for columns by role. It ignores the other columns."""
        function = self._model.signatures[signature]
        inputs = {
            role: _tensor(columns[role], spec)
            for role, spec in function.structured_input_signature[1].items()
        }
        return {name: values.numpy() for name, values in function(**inputs).items()}


def load_failure(error: BaseException) -> str:
    """Returns why a model did not load, as one clause without TensorFlow's account of the graph."""
    if isinstance(error, InputError) and error.__cause__:
        return load_failure(error.__cause__)
    text = re.sub(r"\{\{.*?\}\}|\[Op:.*", "", str(getattr(error, "message", error))).strip()
    return text.partition("\n")[0].strip(" .")[:300] or type(error).__name__


def _tensor(rows: Any, spec: tf.TensorSpec) -> tf.Tensor:
    values = stacked(rows, spec.shape[2:]) if spec.shape.rank > 1 else rows
    return tf.convert_to_tensor(values, spec.dtype)
