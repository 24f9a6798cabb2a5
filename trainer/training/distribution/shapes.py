"""Pads batches to fixed shapes, which XLA and TPUs need."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.io.batches import Batch
from trainer.io.packing import Packed

_GROWTH = 1.25
_PADDED_WITH_MINUS_ONE = ("owners", "grid_owners", "rows")
"""The fields of `Packed` and `Items` that are padded with -1. All others are padded with 0."""


class FixedShapes:
    """Pads batches to shapes that fit a sample, plus a margin for how much its sizes vary."""

    def __init__(self, sample: Iterable[Batch]) -> None:
        seen = np.array([sizes(batch) for batch in sample])  # [batches, dimensions]
        self._sizes = seen.max(0) + (seen.max(0) - np.median(seen, 0)) / 2

    def __call__(self, parts: Sequence[Batch]) -> list[Batch]:
        """Pads `parts`. If one is too large, the shapes grow in steps, and XLA compiles again."""
        needed = np.max([sizes(part) for part in parts], 0)
        excess = max((needed / np.maximum(self._sizes, 1)).max(), 1)
        growth = _GROWTH ** math.ceil(math.log(excess, _GROWTH))
        rounded = np.ceil(np.maximum(self._sizes, 1) * growth / 8).astype(int) * 8
        return [pad_batch(part, rounded) for part in parts]


def sizes(batch: Batch) -> list[int]:
    """Returns every dimension of every tensor in `batch`, except the width of vector values."""
    fields = (batch[name] for name in sorted(batch))
    parts = (field._asdict() if isinstance(field, tuple) else {"": field} for field in fields)  # type: ignore[attr-defined]
    return [
        side
        for part in parts
        for name, tensor in part.items()
        for side in _dimensions(tensor, name)
    ]


def _dimensions(tensor: tf.Tensor, name: str) -> list[int]:
    return list(tensor.shape[:1] if name == "values" else tensor.shape)


def pad_batch(batch: Batch, targets: Iterable[int]) -> Batch:
    """Pads `batch` with zero-weight entries until its `sizes` equal `targets`."""
    sides = iter(targets)

    def padded(tensor: tf.Tensor, name: str = "") -> np.ndarray:
        widths = [(0, next(sides) - side) for side in _dimensions(tensor, name)]
        widths += [(0, 0)] * (len(tensor.shape) - len(widths))
        return np.pad(tensor, widths, constant_values=-1 if name in _PADDED_WITH_MINUS_ONE else 0)

    def field(given: Any) -> Any:
        if not isinstance(given, tuple):
            return padded(given)
        grown = given._make(map(padded, given, given._fields))  # type: ignore[attr-defined]
        if isinstance(given, Packed):
            row, column = np.divmod(grown.cells, given.grid.shape[1])
            grown.cells[:] = row * grown.grid.shape[1] + column
        return grown

    return tf.nest.map_structure(tf.constant, {name: field(batch[name]) for name in sorted(batch)})
