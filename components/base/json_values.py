"""Converts a model's output arrays to the values of JSON."""

import base64
from typing import Any

import numpy as np
import orjson


def plain(values: np.ndarray, as_base64: bool = False) -> Any:
    """Converts an array to JSON values. Bytes become text, or `{"b64": ...}` with `as_base64`."""
    if values.dtype == object:
        cells = np.empty(values.size, object)
        cells[:] = [
            {"b64": base64.b64encode(own).decode()} if as_base64 else own.decode(errors="replace")
            for own in values.flat
        ]
        return cells.reshape(values.shape).tolist()
    if values.dtype != np.float32:
        return values.tolist()
    # All three ways give the shortest decimal that reads back as the same float32.
    if not values.ndim:
        return float(str(values[()]))
    if is_native(values):
        return orjson.loads(native_json(np.ascontiguousarray(values)))
    return np.reshape([float(str(value)) for value in values.flat], values.shape).tolist()


def is_native(values: np.ndarray) -> bool:
    """Returns whether `native_json` writes the array as it is. It would write NaN as null."""
    if not values.ndim or values.dtype in (object, np.float16):
        return False
    return values.dtype.kind != "f" or bool(np.isfinite(values).all())


def native_json(value: Any) -> bytes:
    """Serialises a value with contiguous arrays in it, many times as fast as `json` does."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
