"""Reads rows that are already in memory, so that they get the same checks as a file's rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from components.readers.base import Cells, Reader, Span
from schemas.sections.data import FileLayout


class MemoryRows(Reader):
    """A row's "line" is its number, from 1. Empty rows are kept, since each needs an answer."""

    start = Span(0, 1)

    def __init__(
        self, name: str, layout: FileLayout, columns: Sequence[str], rows: Sequence[dict[str, Any]]
    ) -> None:
        super().__init__(name, layout, columns)
        self.names, self._rows = list(columns), rows

    def read(self, span: Span) -> Iterator[Cells]:
        rows = self._rows[span.position :][: span.rows]
        return (Cells(line, row) for line, row in enumerate(rows, span.line))

    def spans(self, rows: int, size: int) -> list[Span]:
        return [Span(first, first + 1, rows) for first in range(0, len(self._rows), rows)]
