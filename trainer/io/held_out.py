"""The Trainer's predictions for rows that it did not train on, which the Exporter calibrates on."""

import io
import os
from typing import NamedTuple

import numpy as np

from schemas.artifacts.calibration import Source
from trainer.io import storage

_FILES: dict[Source, str] = {"out-of-fold": "out_of_fold.npz", "validation": "validation.npz"}
_MOST_NUMBERS = 4_000_000


class HeldOut(NamedTuple):
    source: Source
    observations: np.ndarray  # [rows, numbers], as the task's metrics observe them
    similarities: np.ndarray | None = None
    """Each row's cosine to the nearest prototype of the rows that were trained on."""

    def write(self, model_run: str) -> None:
        """Stores it in the Trainer's output folder. Of very many rows it keeps an even sample."""
        stride, content = self.observations.size // _MOST_NUMBERS + 1, io.BytesIO()
        arrays = {"observations": self.observations, "similarities": self.similarities}
        kept = {k: v[::stride].astype(np.float32) for k, v in arrays.items() if v is not None}
        np.savez(content, **kept)
        with storage.create_file(os.path.join(model_run, _FILES[self.source])) as file:
            file.write(content.getvalue())


def read_held_out(model_run: str) -> HeldOut | None:
    """Returns the out-of-fold predictions, or else those of validation, if there are any."""
    for source, name in _FILES.items():
        if storage.exists(path := os.path.join(model_run, name)):
            return HeldOut(source, **np.load(io.BytesIO(storage.read_bytes(path))))
    return None
