"""Parses cells that hold several values: texts, labels, or an array of numbers."""

import ast
import base64
import contextlib
import csv
import json
import math
import re
from typing import Any

import numpy as np

from schemas.errors import counted, listing
from schemas.roles import Role

_LONGEST_LITERAL = 1 << 20
_LITERAL = re.compile(r"""(?s)\s*(\[.*\]|[({]\s*['"].*[)}])\s*""")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def items(role: Role, cell: Any) -> list[Any]:
    """Returns the items of a list, of its JSON or Python literal, or of delimited text."""
    cell = parse_literal(cell)
    if role.kind == "categories":
        cell = _parse_brackets(cell)
    if isinstance(cell, list):
        return [_item(role, item) for item in cell]
    if not isinstance(cell, str):
        return [] if cell is None else [_item(role, cell)]
    # Base64 of small int64 values has runs of "A", because most of the bytes are zero.
    if role.per and "AAAAA" in cell and re.fullmatch(r"[A-Za-z0-9+/]+=*", cell.strip()):
        return _decode_binary(cell, "<i8").tolist()
    marks = re.escape(role.separators)
    return re.split(f"\r\n|[\r\n{marks}]", cell.strip()) if cell.strip() else []


def array(role: Role, cell: Any) -> np.ndarray:
    """Parses an array from nested or flat lists, or from float32 bytes, raw or in base64.

    Returns:
        An array of shape [items, *role.shape].

    Raises:
        ValueError: If the cell is malformed, has the wrong size, or holds a non-finite value.
    """
    cell = parse_literal("" if cell is None else cell)
    if isinstance(cell, str | bytes):
        values = _decode_binary(cell, "<f4")
    else:
        try:
            values = np.array(cell, np.float32, ndmin=1)
        except (ValueError, TypeError, OverflowError):
            raise ValueError("must hold only numbers, in lists of equal length.") from None
    size, wanted = math.prod(role.shape), " × ".join(map(str, role.shape))
    sides, needed = (
        [side for side in shape if side != 1] for shape in (values.shape[1:], role.shape)
    )
    if values.size % size or (values.size and values.ndim > 1 and sides != needed):
        found = " × ".join(f"{side:,}" for side in values.shape)
        raise ValueError(
            f"has {found} numbers, where each item needs {wanted}. Fix the row, or the size in "
            "the spec's `task`."
        )
    if not np.isfinite(values).all():
        raise ValueError("holds a value that is not a finite number. Replace it.")
    return values.reshape(-1, *role.shape)


def check_count(role: Role, value: Any, other: str, count: int) -> None:
    """Raises `ValueError` unless `value` agrees with the `count` items in the column `other`."""
    if role.is_number:
        length, has = value, f"is {value:g}"
    else:
        length = len(value.split("\n")) * bool(value) if isinstance(value, str) else len(value)
        size = f" of {' × '.join(map(str, role.shape))} numbers" if role.shape else ""
        has = f"has {counted(length, 'item')}{size}"
    if length != count:
        raise ValueError(f"{has}, but {other} has {count:,}. Make them agree.")


def parse_literal(cell: Any) -> Any:
    """Parses a list that was written as JSON, or as pandas prints Python and NumPy lists.

    Any other cell is returned unchanged.
    """
    if not isinstance(cell, str) or not _LITERAL.fullmatch(cell):
        return cell
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(cell, strict=False)
    if len(cell) > _LONGEST_LITERAL:
        return cell
    # NumPy writes no commas, and Python would join its strings into one.
    parted = re.sub(rf"({_QUOTED}|[\d.\]])(\s+(?=['\"\d\[-]))?", _with_comma, cell.strip())
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = ast.literal_eval(parted)
        return list(value) if isinstance(value, tuple | set) else value
    return cell


def _with_comma(found: re.Match[str]) -> str:
    return found[1] + "," * bool(found[2])


def _parse_brackets(cell: Any) -> Any:
    """Parses labels written as `[a, b]` (by Spark) or as `{a,b}` (by PostgreSQL)."""
    if isinstance(cell, str) and re.fullmatch(r"\s*[\[{][^\[\]{}]*[\]}]\s*", cell):
        cell = next(
            csv.reader([" ".join(cell.strip()[1:-1].splitlines())], skipinitialspace=True), []
        )
    return cell


def _item(role: Role, item: Any) -> Any:
    if isinstance(item, dict):
        if not (key := next((name for name in (role.name, "text", "name") if name in item), None)):
            raise ValueError(f"holds an object with {listing(item)}. It needs `{role.name}`.")
        item = item[key]
    if isinstance(item, list | dict):
        raise ValueError("holds lists within a list. Give it a flat one.")
    return item


def _decode_binary(cell: str | bytes, kind: str) -> np.ndarray:
    try:
        packed = cell if isinstance(cell, bytes) else base64.b64decode(cell.strip(), validate=True)
    except ValueError:
        raise ValueError("is neither a JSON list nor base64. Write it as one of those.") from None
    size = np.dtype(kind).itemsize
    if len(packed) % size:
        raise ValueError(f"has {len(packed):,} bytes, where each number takes {size}. Fix it.")
    return np.frombuffer(packed, kind)
