"""Groups raw rows into the calls of an exported model."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

BATCH_ROWS = 64
"""How many rows go into one call, which bounds the memory that the call takes."""

Row = TypeVar("Row")


def batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Yields the rows in lists of `BATCH_ROWS`."""
    stream = iter(rows)
    while batch := list(itertools.islice(stream, BATCH_ROWS)):
        yield batch
