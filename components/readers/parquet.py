"""Reads Parquet files. A row's "line" is its row number, counted from 1."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from components.readers.base import Cells, Reader, Span
from schemas.sections.data import FileLayout

_BATCH_ROWS = 1024


class Parquet(Reader):
    start = Span(0, 1)

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        with self._table() as table:
            self.names = table.schema_arrow.names
            groups = [table.metadata.row_group(index) for index in range(table.num_row_groups)]
        self._size = sum(group.total_byte_size for group in groups)
        self._group_starts = [0, *itertools.accumulate(group.num_rows for group in groups)]

    def read(self, span: Span) -> Iterator[Cells]:
        groups = [index for index, end in enumerate(self._group_starts[1:]) if end > span.position]
        if not groups:
            return
        with self._table() as table:
            batches = table.iter_batches(_BATCH_ROWS, row_groups=groups)
            rows = _rows_after(batches, span.position - self._group_starts[groups[0]])
            for line, values in enumerate(itertools.islice(rows, span.rows), span.line):
                if any(value is not None for value in values.values()):
                    yield Cells(line, values)

    def spans(self, rows: int, size: int) -> list[Span]:
        total = self._group_starts[-1]
        step = max(1, min(rows, size * total // max(self._size, 1)))
        return [Span(first, first + 1, step) for first in range(0, total, step)]

    @contextlib.contextmanager
    def _table(self) -> Iterator[pq.ParquetFile]:
        with self.open() as file:
            try:
                yield pq.ParquetFile(file)
            except pa.ArrowException as error:
                raise self.refusal(
                    f"is not a valid Parquet file ({error}). Write it again."
                ) from None


def _rows_after(batches: Iterator[pa.RecordBatch], skipped: int) -> Iterator[dict]:
    for batch in batches:
        if skipped < len(batch):
            yield from batch.slice(skipped).to_pylist()
        skipped = max(skipped - len(batch), 0)
