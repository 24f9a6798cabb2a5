"""An export as its users see it: loaded from disk and asked with raw values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the word-piece operation)

BATCH_ROWS = 64
"""How many rows to ask at once. It bounds the memory that an answer takes."""


class Exported:
    def __init__(self, folder: str) -> None:
        self._model = tf.saved_model.load(folder)
        self._answer = self._model.signatures["serving_default"]

    def answer(self, columns: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Takes values by role, and ignores the roles that are no inputs."""
        inputs = {
            role: tf.convert_to_tensor(columns[role], spec.dtype)
            for role, spec in self._answer.structured_input_signature[1].items()
        }
        return {name: values.numpy() for name, values in self._answer(**inputs).items()}
