"""Writes a Parquet file."""

import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from components.writers.base import Row, cell_text, encodable, plain

_GROUP_ROWS = 10_000
_GROUP_CHARACTERS = 8 << 20


def write(file: IO[bytes], columns: Sequence[str], rows: Iterable[Row], scratch: str) -> None:
    """Writes each column in the type of its values, or as text if they have several types.

    The types are known only after the last row, so the rows wait in a temporary file.
    """
    types, count = [pa.null()] * len(columns), 0
    with open(os.path.join(scratch, "rows"), "w+b") as waiting:
        for group in _groups(columns, rows):
            types = list(map(_common_type, types, map(_type_of, group)))
            pickle.dump(group, waiting)
            count += 1
        waiting.seek(0)
        schema = pa.schema(
            (encodable(name), pa.string() if pa.types.is_null(kind) else kind)
            for name, kind in zip(columns, types, strict=True)
        )
        with pq.ParquetWriter(file, schema) as writer:
            for _ in range(count):
                arrays = list(map(_array, pickle.load(waiting), schema.types))
                writer.write_table(pa.Table.from_arrays(arrays, schema=schema))


def _groups(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[list[tuple[Any, ...]]]:
    """Yields the values of each row group, column by column."""
    held, size = [], 0
    for row in rows:
        held.append([plain(row.get(name)) for name in columns])
        size += sum(len(value) for value in held[-1] if isinstance(value, str | bytes | list))
        if len(held) == _GROUP_ROWS or size > _GROUP_CHARACTERS:
            yield list(zip(*held, strict=True))
            held, size = [], 0
    if held:
        yield list(zip(*held, strict=True))


def _type_of(values: Sequence[Any]) -> pa.DataType:
    try:
        kind = pa.array(values).type
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        return pa.string()
    # Parquet cannot store an object without keys.
    return pa.string() if "struct<>" in str(kind) else kind


def _common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    if {one, other} == {pa.int64(), pa.float64()}:
        return pa.float64()
    if pa.types.is_decimal128(one) and pa.types.is_decimal128(other):
        return pa.decimal128(38, max(one.scale, other.scale))
    if pa.types.is_list(one) and pa.types.is_list(other):
        items = one.value_type, other.value_type
        if (kind := _common_type(*items)) != pa.string() or {*items} <= {pa.null(), pa.string()}:
            return pa.list_(kind)
    return pa.string()


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.string():
        values = [None if value is None else cell_text(value) for value in values]
    elif kind == pa.float64():
        values = [None if value is None else float(value) for value in values]
    return pa.array(values, kind)
