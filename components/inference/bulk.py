"""Runs an export over files on Beam. Each worker takes one span of a file at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from components.readers.base import Span
from components.readers.headers import cell_keys
from components.readers.survey import Survey
from components.readers.table import Row, Table
from schemas.errors import InputError

SPAN_ROWS = 5000
SPAN_SIZE = 2 << 20

Values = dict[str, Any]
Report = TypeVar("Report")

FILE, LINE = "(file)", "(line)"
"""The keys under which a row's values have its place, if there are several files."""


class Origin(NamedTuple):
    """How the rows of one input file are told from all others."""

    name: str = ""
    is_one_of_several: bool = False
    id_role: str | None = None
    """The role of the ids, if any input has some. A row's number could be confused with one."""

    def values(self, row: Row) -> Values:
        """Returns the row's values by role, with `file:line` in the place of a missing id."""
        values = dict(row.values)
        if self.id_role and not values.get(self.id_role):
            values[self.id_role] = f"{self.name}:{row.line}"
        return values | {FILE: self.name, LINE: row.line} if self.is_one_of_several else values


@dataclass(frozen=True)
class Part:
    """The rows that one worker processes at a time."""

    table: Table
    span: Span
    first: int
    """The number of its file's first row among all rows, from 1."""
    path: str
    """Where its results go."""
    origin: Origin = field(default_factory=Origin)

    def rows(self) -> Iterator[tuple[int, Values]]:
        for row in sound_rows(self.table, self.span):
            yield self.first + row.number - 1, self.origin.values(row)


def sound_rows(table: Table, span: Span | None = None) -> Iterator[Row]:
    """Yields each row, and raises `InputError` at the first bad one."""
    for row in table.rows(span):
        if row.fault:
            raise InputError(table.problem(row))
        yield row


def usable_rows(table: Table, span: Span | None = None) -> Iterator[Values]:
    """Yields each row's values by role, and raises `InputError` at the first bad row."""
    return (row.values for row in sound_rows(table, span))


def origins(tables: Sequence[Table], id_role: str) -> list[Origin]:
    """Returns the origin of each table. Its name is its path below the folder that has them all."""
    paths = [table.path.rstrip("/") for table in tables]
    folder = os.path.commonprefix(paths).rpartition("/")[0] + "/"  # noqa: RUF071 (also for URIs)
    role = id_role if any(id_role in table.role_names for table in tables) else None
    return [Origin(path.removeprefix(folder), len(tables) > 1, role) for path in paths]


def numbered_rows(
    tables: Sequence[Table], survey: Survey | None = None, id_role: str = "id"
) -> Iterator[tuple[int, Values]]:
    """Yields each row's number and values, and counts the row in `survey`.

    A number is the row's place below its header, where empty rows count too. It goes on from one
    file to the next.
    """
    number = 0
    for table, origin in zip(tables, origins(tables, id_role), strict=True):
        before = number
        for row in sound_rows(table) if survey is None else _surveyed(table, survey):
            number = before + row.number
            yield number, origin.values(row)


class Overview(NamedTuple):
    """What a first pass over the input files has found."""

    rows: int
    columns: list[str]
    """The columns of all files, in order. One that has neither a name nor a value is left out."""
    warnings: list[str]


def overview(tables: Sequence[Table]) -> Overview:
    """Reads all rows, so that a bad one is named before the model has read any."""
    survey, columns = Survey(), dict[str, bool]()
    for table in tables:
        named = set(filter(None, table.reader.names))
        columns |= {key: columns.get(key) or key in named for key in cell_keys(table.reader.names)}
        for row in _surveyed(table, survey):
            # A key of a JSON object may first occur in any row.
            for key in (key for key in row.cells if not columns.get(key)):
                columns[key] = row.cells[key] not in ("", None)
    kept = [key for key, is_kept in columns.items() if is_kept]
    return Overview(survey.rows, kept, warnings_of(tables, survey))


def _surveyed(table: Table, survey: Survey) -> Iterator[Row]:
    """Yields the rows and counts them. In a file of one column, an empty row is an empty text."""
    last = 0
    for row in sound_rows(table):
        survey.add(table, row)
        for gap in range(row.number - last - 1, 0, -1) if len(table.reader.names) == 1 else ():
            survey.skipped.note(table, row._replace(line=row.line - gap))
        last = row.number
        yield row


def warnings_of(tables: Sequence[Table], survey: Survey) -> list[str]:
    """Returns the warnings about files that were passed over, and about empty texts."""
    return [*(own for table in tables for own in table.reader.warnings), *survey.warnings]


def map_parts(
    tables: Sequence[Table],
    work: Callable[[Part], Report],
    scratch: str,
    options: Sequence[str],
    id_role: str = "id",
) -> dict[str, Report]:
    """Calls `work` on each part, and returns its results in order, keyed by the part's path.

    A first pass counts the rows, so a bad one is named before the model has read any.
    """
    # Beam takes a second to import, which a command that starts no job should not wait for.
    from components.base.jobs import Jobs
    from components.base.runners import beam_options, check_options

    def run(function: Callable[[Any], Any], pieces: Sequence[Any]) -> list[Any]:
        return Jobs(beam_options(options)).map(function, pieces, scratch)

    check_options(options)
    parts: list[Part] = []
    first = 1
    plans = run(_planned, tables)
    for table, origin, (spans, last) in zip(tables, origins(tables, id_role), plans, strict=True):
        for span in spans:
            path = os.path.join(scratch, f"part-{len(parts):05}")
            parts.append(Part(table, span, first, path, origin))
        first += last
    return dict(zip((part.path for part in parts), run(work, parts), strict=True))


def _planned(table: Table) -> tuple[list[Span], int]:
    """Returns the spans that have rows, and the number of the last row."""
    spans = table.reader.spans(SPAN_ROWS, SPAN_SIZE)
    lasts = [max((row.number for row in sound_rows(table, own)), default=0) for own in spans]
    return [own for own, last in zip(spans, lasts, strict=True) if last], max(lasts, default=0)
