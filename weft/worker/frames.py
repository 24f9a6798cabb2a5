"""Stores a DataFrame as a Parquet file that is named after its content."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from components.readers.values import as_text
from schemas.errors import InputError, Problem

Frame = dict[str, Any]
"""What `weft.tables.frame_table` returns."""

_ROW_GROUP = 10_000
"""A Beam worker reads whole row groups, so they are kept small."""


def store(frame: Frame, folder: str) -> str:
    """Returns the file's path. Equal cells give the same path, so the steps' caches apply."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not frame["names"] or not frame["index"]:
        raise InputError(Problem("is empty. It needs columns and rows.", frame["name"]))
    table = pa.Table.from_arrays([_column(cells) for cells in frame["columns"]], frame["names"])
    pq.write_table(table, buffer := pa.BufferOutputStream(), row_group_size=_ROW_GROUP)
    content = buffer.getvalue()
    key = frame["name"].rpartition(" data.")[2]
    path = os.path.join(folder, f"{key}-{hashlib.sha256(content).hexdigest()[:16]}.parquet")
    try:
        os.makedirs(folder, exist_ok=True)
        # Another run may be reading the file, so it is replaced in one step.
        with open(partial := f"{path}.{os.getpid()}.partial", "wb") as file:
            file.write(content)
        os.replace(partial, path)
    except OSError as error:
        message = f"cannot hold {frame['name']}: {error.strerror}. Choose another `workdir`."
        raise InputError(Problem(message, folder)) from None
    return path


@contextlib.contextmanager
def naming_rows(frames: Mapping[str, Frame]) -> Iterator[None]:
    """Rewrites an `InputError` about these paths to name the table and the row's index label."""

    def renamed(problem: Problem) -> Problem:
        message = problem.message
        for path, frame in frames.items():
            for spelling in (path, os.path.basename(path)):
                message = message.replace(spelling, frame["name"])
        if problem.file is None or problem.file not in frames:
            return replace(problem, message=message)
        frame = frames[problem.file]
        row = f", index {frame['index'][problem.line - 1]!r}" if problem.line else ""
        return Problem(message, frame["name"] + row, key=problem.key)

    try:
        yield
    except InputError as error:
        raise InputError(*map(renamed, error.problems)) from None


def listed(cell: Any) -> Any:
    """Returns the cell with each NumPy array in it turned into a list."""
    if isinstance(cell, list):
        return [listed(item) for item in cell]
    if isinstance(cell, dict):
        return {key: listed(item) for key, item in cell.items()}
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def _column(cells: list[Any]) -> Any:
    """Keeps the cells' type if Arrow can. Otherwise it stores what a CSV file would hold."""
    import pyarrow as pa

    kinds = {type(cell) for cell in cells} - {type(None)}
    if len(kinds) <= 1 and dict not in kinds:
        with contextlib.suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array([_nested(own) for own in cells] if np.ndarray in kinds else cells)
    texts = [None if own is None else _text(own) for own in cells]
    try:
        return pa.array(texts, pa.string())
    except UnicodeError:
        # Stored as bytes, a text that is not valid Unicode reaches the reader, which names its row.
        return pa.array([own and own.encode(errors="surrogatepass") for own in texts], pa.binary())


def _nested(cell: np.ndarray | None) -> Any:
    """Arrow takes arrays of one dimension only."""
    return cell if cell is None or cell.ndim == 1 else [_nested(part) for part in cell]


def _text(cell: Any) -> str:
    is_nested = isinstance(cell, list | dict | np.ndarray)
    return json.dumps(listed(cell), default=as_text) if is_nested else as_text(cell)
