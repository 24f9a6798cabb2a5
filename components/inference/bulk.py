"""Runs an export over files on Beam. Each worker takes one span of a file at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from components.base.jobs import Jobs
from components.base.runners import beam_options, check_options
from components.readers.base import Span
from components.readers.table import Table
from schemas.errors import InputError, Problem

SPAN_ROWS = 5000
SPAN_SIZE = 2 << 20

Values = dict[str, Any]
Report = TypeVar("Report")


@dataclass(frozen=True)
class Part:
    """The rows that one worker processes at a time."""

    table: Table
    span: Span
    first: int
    """The number of its first row among all rows, from 1."""
    path: str
    """Where its results go."""

    def rows(self) -> Iterator[tuple[int, Values]]:
        return enumerate(usable_rows(self.table, self.span), self.first)


def usable_rows(table: Table, span: Span | None = None) -> Iterator[Values]:
    """Yields each row's values by role, and raises `InputError` at the first bad row."""
    for row in table.rows(span):
        if row.fault:
            raise InputError(Problem(row.fault, table.path, row.line))
        yield row.values


def map_parts(
    tables: Sequence[Table], work: Callable[[Part], Report], scratch: str, options: Sequence[str]
) -> dict[str, Report]:
    """Calls `work` on each part, and returns its results in order, keyed by the part's path.

    A first pass counts the rows, so a bad one is named before the model has read any.
    """

    def run(function: Callable[[Any], Any], pieces: Sequence[Any]) -> list[Any]:
        return Jobs(beam_options(options)).map(function, pieces, scratch)

    check_options(options)
    parts: list[Part] = []
    first = 1
    for table, spans in zip(tables, run(_counted_spans, tables), strict=True):
        for span, count in spans:
            parts.append(Part(table, span, first, os.path.join(scratch, f"part-{len(parts):05}")))
            first += count
    return dict(zip((part.path for part in parts), run(work, parts), strict=True))


def _counted_spans(table: Table) -> list[tuple[Span, int]]:
    spans = table.reader.spans(SPAN_ROWS, SPAN_SIZE)
    counted = ((span, sum(1 for _ in usable_rows(table, span))) for span in spans)
    return [(span, count) for span, count in counted if count]
