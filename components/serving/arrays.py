"""Cuts requests into parts that fit a batch, and joins the parts' answers."""

from collections.abc import Iterator, Mapping

import numpy as np

from components.serving import limits
from components.serving.tensors import Arrays

_NUMBER_DISCOUNT = 64
"""Bytes of numbers, such as vectors, are this much less work than bytes of text."""


def work_by_row(feeds: Arrays) -> list[int]:
    """Returns each row's size in bytes of text."""

    def work(column: np.ndarray) -> list[int]:
        if column.dtype != object:
            return [column[:1].nbytes // _NUMBER_DISCOUNT] * len(column)
        return [len(row) if column.ndim == 1 else sum(map(len, row.flat)) for row in column]

    return list(map(sum, zip(*map(work, feeds.values()), strict=True)))


def spans(work: list[int], most_rows: int) -> Iterator[tuple[int, int]]:
    """Yields the spans of rows that each fit a batch. No rows make one empty span."""
    start = total = 0
    for row, own in enumerate(work):
        if row > start and (row - start == most_rows or total + own > limits.BATCH_BYTES):
            yield start, row
            start, total = row, 0
        total += own
    yield start, len(work)


def cut(arrays: Arrays, start: int, stop: int) -> Arrays:
    return {name: values[start:stop] for name, values in arrays.items()}


def trimmed(outputs: Arrays, padded: Mapping[str, str]) -> Arrays:
    """Drops the padding that only the batch's other rows needed. A width is at least 1."""
    widths = {name: outputs[length].max(initial=1) for name, length in padded.items()}
    return {**outputs, **{name: outputs[name][:, :width].copy() for name, width in widths.items()}}


def join(parts: list[Arrays]) -> Arrays:
    """Concatenates rows. Tables of different widths are padded with 0 or the empty string."""
    if len(parts) == 1:
        return parts[0]
    columns = {name: [part[name] for part in parts] for name in parts[0]}
    widths = {name: {own.shape[1:] for own in tables} for name, tables in columns.items()}
    uneven = {name: max(shapes)[0] for name, shapes in widths.items() if len(shapes) > 1}
    rows = sum(map(len, next(iter(columns.values()))))
    # One long row widens all the others.
    size = sum(rows * width * columns[name][0].itemsize for name, width in uneven.items())
    limits.check_answer(size, rows)
    for name, width in uneven.items():
        columns[name] = [_widened(own, width) for own in columns[name]]
    return {name: np.concatenate(tables) for name, tables in columns.items()}


def _widened(table: np.ndarray, width: int) -> np.ndarray:
    wide = np.empty((len(table), width), table.dtype)
    wide.fill(b"" if table.dtype == object else 0)
    wide[:, : table.shape[1]] = table
    return wide
