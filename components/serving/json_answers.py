"""Writes the JSON responses of TensorFlow Serving's REST API, a large one in pieces."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from components.base.json_values import is_native, native_json, plain
from components.serving.errors import invalid
from components.serving.tensors import Arrays

_PIECE_VALUES = 1 << 14
"""About how many values are formatted at a time, which takes a few milliseconds at most."""


def predictions(outputs: Arrays, by_row: bool) -> Iterator[bytes]:
    """Returns the pieces of a predict response, in row form if `by_row` is set."""
    lengths = {values.shape[:1] for values in outputs.values()}
    if by_row and (len(lengths) > 1 or () in lengths):
        raise invalid('The outputs differ in their rows, so ask with "inputs" (columns).')
    return _enclosed("predictions" if by_row else "outputs", _predicted(outputs, by_row))


def classifications(classes: np.ndarray, scores: np.ndarray) -> Iterator[bytes]:
    """Returns the pieces of a classify response, from two arrays [rows, classes]."""

    def pairs(rows: slice) -> bytes:
        columns = plain(classes[rows]), plain(scores[rows])
        return _standard([list(zip(*row, strict=True)) for row in zip(*columns, strict=True)])

    return _enclosed("results", _listed(len(scores), 4 * scores.size, pairs))


def regressions(values: np.ndarray) -> Iterator[bytes]:
    return _enclosed("results", _column("", values))


def write_predictions(outputs: Arrays, by_row: bool) -> str:
    """Returns the whole JSON response of a predict request."""
    return b"".join(predictions(outputs, by_row)).decode()


def write_classifications(result: Any) -> str:
    """Returns the whole JSON response for a `ClassificationResult`."""
    rows = [row.classes for row in result.classifications]
    classes = np.array([[entry.label.encode() for entry in row] for row in rows], object)
    scores = np.array([[entry.score for entry in row] for row in rows], np.float32)
    return b"".join(classifications(classes, scores)).decode()


def write_regressions(result: Any) -> str:
    """Returns the whole JSON response for a `RegressionResult`."""
    values = np.array([row.value for row in result.regressions], np.float32)
    return b"".join(regressions(values)).decode()


def dumps(answer: Any) -> str:
    """Serialises a response. Like TensorFlow Serving, it writes NaN and Infinity unquoted."""
    return json.dumps(answer, ensure_ascii=False) + "\n"


def _predicted(outputs: Arrays, by_row: bool) -> Iterator[bytes]:
    def named(rows: slice) -> bytes:
        part = {name: values[rows] for name, values in outputs.items()}
        is_fast = all(own.dtype == object or is_native(own) for own in part.values())
        columns = [
            np.ascontiguousarray(own)
            if is_fast and own.dtype != object
            else plain(own, name.endswith("_bytes"))
            for name, own in part.items()
        ]
        listed = [dict(zip(part, row, strict=True)) for row in zip(*columns, strict=True)]
        return native_json(listed) if is_fast else _standard(listed)

    if len(outputs) == 1:
        yield from _column(*next(iter(outputs.items())))
    elif by_row:
        count = len(next(iter(outputs.values())))
        yield from _listed(count, sum(values.size for values in outputs.values()), named)
    else:
        for number, (name, values) in enumerate(outputs.items()):
            yield (b"," if number else b"{") + _standard(name) + b":"
            yield from _column(name, values)
        yield b"}"


def _column(name: str, values: np.ndarray) -> Iterator[bytes]:
    def written(part: np.ndarray) -> bytes:
        if is_native(part):
            return native_json(np.ascontiguousarray(part))
        return _standard(plain(part, name.endswith("_bytes")))

    if not values.ndim:
        return iter([written(values)])
    return _listed(len(values), values.size, lambda rows: written(values[rows]))


def _listed(count: int, size: int, write: Callable[[slice], bytes]) -> Iterator[bytes]:
    """Yields a list of `count` rows with `size` values in all. `write` lists some of the rows."""
    step = max(count * _PIECE_VALUES // max(size, 1), 1)
    yield b"["
    for start in range(0, count, step):
        yield b"," * (start > 0) + write(slice(start, start + step))[1:-1]
    yield b"]"


def _enclosed(key: str, pieces: Iterator[bytes]) -> Iterator[bytes]:
    yield f'{{"{key}":'.encode()
    yield from pieces
    yield b"}\n"


def _standard(answer: Any) -> bytes:
    return json.dumps(answer, ensure_ascii=False, separators=(",", ":")).encode()
