"""Groups raw rows into the calls of an exported model."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

BATCH_ROWS = 64
"""How many rows go into one call, which bounds the memory that the call takes."""

Row = TypeVar("Row")


def batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Yields the rows in lists of `BATCH_ROWS`."""
    stream = iter(rows)
    while batch := list(itertools.islice(stream, BATCH_ROWS)):
        yield batch


def stacked(rows: Sequence[Any], shape: Sequence[int]) -> np.ndarray:
    """Stacks rows of different lengths into a zero-padded array [rows, max items, *shape]."""
    arrays = [np.reshape(row, (-1, *shape)) for row in rows]
    table = np.zeros((len(arrays), max(map(len, arrays), default=0), *shape), np.float32)
    for place, row in zip(table, arrays, strict=True):
        place[: len(row)] = row
    return table
