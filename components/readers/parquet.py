"""Reads Parquet and Arrow files. A row's "line" is its row number, counted from 1.

Folders such as `label=billing/` above a file give it columns, as Hive and Spark write them. The
names of integer classes come from the metadata that Hugging Face `datasets` stores.
"""

import abc
import contextlib
import itertools
import json
import os
import sys
import urllib.parse
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from components.readers import resuming
from components.readers.base import Cells, Reader, Span, fold
from schemas.sections.data import FileLayout
from trainer.io import storage

_BATCH_ROWS = 1024
_BUFFER_BYTES = 1 << 20
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class _Columnar(Reader):
    start = Span(0, 1)

    def _describe(self, schema: pa.Schema) -> None:
        stored = set(map(fold, schema.names))
        self._folders = _partition_folders(self.path)
        pairs = (map(urllib.parse.unquote, own.split("=", 1)) for own in self._folders)
        self._partition = {
            key: None if value == _HIVE_NULL else value
            for key, value in pairs
            if fold(key) not in stored
        }
        self.names = [*schema.names, *self._partition]
        self.class_names = _class_names(schema, self.path)

    @property
    def name(self) -> str:
        return "/".join([*self._folders, super().name])

    @abc.abstractmethod
    def _batches(self, position: Any) -> Iterator[pa.RecordBatch]:
        """Yields the rows from a span's position on."""

    def _can_go_on(self, reached: int, position: int) -> bool:
        """Returns whether reading on from `reached` is the quickest way to `position`."""
        return reached <= position

    def read(self, span: Span) -> Iterator[Cells]:
        key = f"rows of {self._key}"
        first, held, batches = resuming.take(key) or (0, [], None)
        if batches is None or not self._can_go_on(first, span.position):
            first, held, batches = span.position, [], self._batches(span.position)
        end = span.position + (span.rows or sys.maxsize)
        for batch in itertools.chain(held, batches):
            low, high = max(span.position - first, 0), min(end - first, len(batch))
            rows = batch.slice(low, high - low).to_pylist() if low < high else []
            for line, values in enumerate(rows, first + low + 1):
                if any(value is not None for value in values.values()):
                    yield Cells(line, values | self._partition)
            if first + len(batch) >= end:
                resuming.keep(key, (first, [batch], batches))
                return
            first += len(batch)

    @contextlib.contextmanager
    def _refusing(self, kind: str) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException as error:
            raise self.refusal(f"is not a valid {kind} file ({error}). Write it again.") from None


class Parquet(_Columnar):
    """Reads a Parquet file. A span's position is the number of rows before it."""

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        with self._table() as table:
            self._describe(table.schema_arrow)
            groups = [table.metadata.row_group(index) for index in range(table.num_row_groups)]
        self._size = sum(group.total_byte_size for group in groups)
        self._group_starts = [0, *itertools.accumulate(group.num_rows for group in groups)]

    def spans(self, rows: int, size: int) -> list[Span]:
        total = self._group_starts[-1]
        step = max(1, min(rows, size * total // max(self._size, 1)))
        if 0 < total <= step:
            return [self.start]  # Known to be whole, a small file can share a shard with others.
        return [Span(first, first + 1, step) for first in range(0, total, step)]

    def _can_go_on(self, reached: int, position: int) -> bool:
        return max(own for own in self._group_starts if own <= position) <= reached <= position

    def _batches(self, position: int) -> Iterator[pa.RecordBatch]:
        groups = [index for index, end in enumerate(self._group_starts[1:]) if end > position]
        if groups:
            with self._table() as table:
                batches = table.iter_batches(_BATCH_ROWS, row_groups=groups, use_threads=False)
                yield from _after(batches, position - self._group_starts[groups[0]])

    @contextlib.contextmanager
    def _table(self) -> Iterator[pq.ParquetFile]:
        with self.open() as file, self._refusing("Parquet"):
            # Without a buffer size, Arrow reads each column of a row group whole.
            yield pq.ParquetFile(file, buffer_size=_BUFFER_BYTES)


class Arrow(_Columnar):
    """Reads Arrow's stream format, which `datasets` saves, and its file format, Feather.

    A span's position is the number of rows before it.
    """

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        with self._stream() as (schema, _):
            self._describe(schema)

    def spans(self, rows: int, size: int) -> list[Span]:
        with self._stream() as (_, batches):
            sizes = [(len(batch), batch.nbytes) for batch in batches]
        total, whole = sum(count for count, _ in sizes), sum(own for _, own in sizes)
        step = max(1, min(rows, size * total // max(whole, 1)))
        if 0 < total <= step:
            return [self.start]
        return [Span(first, first + 1, step) for first in range(0, total, step)]

    def _batches(self, position: int) -> Iterator[pa.RecordBatch]:
        with self._stream() as (_, batches):
            yield from _after(batches, position)

    @contextlib.contextmanager
    def _stream(self) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
        with self.open() as file, self._refusing("Arrow"):
            is_feather = file.read(6) == b"ARROW1"
            file.seek(0)
            if is_feather:
                table = pa.ipc.open_file(file)
                yield table.schema, map(table.get_batch, range(table.num_record_batches))
            else:
                stream = pa.ipc.open_stream(file)
                yield stream.schema, iter(stream)


def _after(batches: Iterator[pa.RecordBatch], skipped: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for first in range(skipped, len(batch), _BATCH_ROWS):
            yield batch.slice(first, _BATCH_ROWS)
        skipped = max(skipped - len(batch), 0)


def _partition_folders(path: str) -> list[str]:
    """Returns the folders directly above a file whose names have the form `key=value`."""
    parents = reversed(os.path.dirname(path).split("/"))
    return list(itertools.takewhile(lambda name: "=" in name[1:], parents))[::-1]


def _class_names(schema: pa.Schema, path: str) -> dict[str, list[str]]:
    """Returns the names of each `ClassLabel` column, from the file or from dataset_info.json."""
    try:
        if stored := (schema.metadata or {}).get(b"huggingface"):
            features = json.loads(stored)["info"]["features"]
        else:
            beside = os.path.join(os.path.dirname(path), "dataset_info.json")
            features = json.loads(storage.read_bytes(beside))["features"]
        found = {column: _names_of(feature) for column, feature in features.items()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}  # It has none, or none in the form of `datasets`.
    return {column: names for column, names in found.items() if names}


def _names_of(feature: Any) -> list[str]:
    if isinstance(feature, list):
        return _names_of(feature[0])
    if "feature" in feature:
        return _names_of(feature["feature"])
    return list(map(str, feature["names"])) if feature.get("_type") == "ClassLabel" else []
