"""Turns DataFrames and rows in memory into built-in values that the worker can receive.

Neither pandas nor NumPy is imported here. A caller who holds one of their objects has done that.
"""

import math
import sys
from collections.abc import Mapping
from typing import Any

from weft.errors import InputError, Problem


def is_instance(value: object, module: str, *classes: str) -> bool:
    """Returns whether `value` belongs to one of a module's classes, without importing it."""
    found = (getattr(sys.modules.get(module), name, None) for name in classes)
    return any(kind and isinstance(value, kind) for kind in found)


def is_frame(value: object) -> bool:
    return is_instance(value, "pandas", "DataFrame")


def plain_cell(value: Any) -> Any:
    """Returns a cell as a built-in value or a numeric array. Any missing value becomes None."""
    if value is None or type(value) in (str, int, bool, bytes):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if is_instance(value, "numpy", "ndarray") and value.ndim and value.dtype.kind in "biuf":
        return sys.modules["numpy"].asarray(value)
    if is_instance(value, "numpy", "ndarray", "number", "bool_", "character"):
        return plain_cell(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain_cell(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_cell(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain_cell, value), key=str)
    if isinstance(value, str):
        return str.__str__(value)  # the value of an enum's member, not its name
    pandas = sys.modules.get("pandas")
    return None if pandas and pandas.isna(value) is True else str(value)


def frame_table(frame: Any, name: str) -> dict[str, Any]:
    """Returns a DataFrame's column names, cells and index labels. `name` is used in errors.

    A named index counts as a column, so that `set_index("id")` loses nothing.
    """
    if frame.columns.nlevels > 1:
        raise InputError(Problem("has several levels of column names. Flatten them.", name))
    names = [str(column) for column in frame.columns]
    columns = [frame.iloc[:, position] for position in range(len(names))]
    for level, title in enumerate(frame.index.names):
        if title is not None and str(title) not in names:
            names.append(str(title))
            columns.append(frame.index.get_level_values(level))
    return {
        "name": name,
        "names": names,
        "columns": [[plain_cell(cell) for cell in column.tolist()] for column in columns],
        "index": [plain_cell(label) for label in frame.index.tolist()],
    }
