"""Reads a file of any supported format, and maps its columns to the task's roles."""

import itertools
import os
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from components.readers.base import Cells, Reader, Span, fold
from components.readers.lists import check_count
from components.readers.values import role_value
from schemas.errors import InputError, Key, Problem, listing, quote, suggestion
from schemas.roles import Role
from schemas.sections.data import FileLayout
from trainer.io import storage

# Readers are imported by name on demand, so that Arrow is imported only for Parquet files.
_READERS = {
    "csv": "delimited:Delimited",
    "tsv": "delimited:Delimited",
    "jsonl": "line_formats:JsonLines",
    "lines": "line_formats:PlainLines",
    "documents": "line_formats:Documents",
    "parquet": "parquet:Parquet",
    "xlsx": "workbook:Workbook",
}
_FORMATS = {
    **dict.fromkeys([".csv"], "csv"),
    **dict.fromkeys([".tsv", ".tab", ".txt"], "tsv"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
}


class Row(NamedTuple):
    line: int
    values: dict[str, Any]
    """The parsed values by role name."""
    cells: dict[str, Any]
    """The raw values by column name."""
    fault: str | None
    """Why the row cannot be used, or None if it can."""


class Table:
    """One data file, with a column assigned to each role.

    Args:
        path: The file's path or URI.
        layout: The spec's settings for reading it, including the column names.
        roles: The roles to find columns for.
        reader: The reader to use. By default it is chosen from the format or the file name.

    Raises:
        InputError: If the file is unreadable, or a required column is missing or ambiguous.
    """

    def __init__(
        self, path: str, layout: FileLayout, roles: Sequence[Role], reader: Reader | None = None
    ) -> None:
        self.path = path
        needed = [role for role in roles if role.required or role.name in layout.columns]
        spellings = {role: _spellings(role, layout) for role in roles}
        wanted = [name for role in needed for name in spellings[role]]
        self.reader = reader or open_reader(path, layout, wanted)

        self.columns: dict[Role, str] = {}
        self.lacking: dict[Role, InputError] = {}
        """The roles that may be empty and have no column here, with the error for each."""
        problems: list[Problem] = []
        present = set(map(fold, self.reader.names))
        for role, names in spellings.items():
            name = next((name for name in names if fold(name) in present), names[0])
            # Only training uses weights, so a file that is only evaluated may leave them out.
            is_needed = role in needed and role.kind != "weight"
            try:
                if column := self.find(name, ("data", "columns", role.name), is_needed):
                    self.columns[role] = column
            except InputError as error:
                if role.may_be_empty and fold(name) not in present:
                    self.lacking[role] = error
                else:
                    problems.extend(error.problems)
        if problems:
            raise InputError(*problems)

    @property
    def role_names(self) -> list[str]:
        return [role.name for role in self.columns]

    def find(self, name: str, key: Key, is_needed: bool = True) -> str | None:
        """Returns the file's spelling of the column `name`, which the spec sets at `key`.

        A missing column raises `InputError` if `is_needed`, and otherwise returns None.
        """
        names = self.reader.names
        exact = [column for column in names if column == name]
        found = exact or [column for column in names if fold(column) == fold(name)]
        file = os.path.basename(self.path)
        if len(found) > 1:
            message = f"{file} has {len(found)} columns called {quote(name)}. Rename all but one."
            raise InputError(Problem(message, key=key))
        if not found and is_needed:
            remedy = suggestion(name, names) or (
                " Name the right one here. If the file has no header row, set data.header."
            )
            message = f"{file} has no column {quote(name)}. It has: {listing(filter(None, names))}."
            raise InputError(Problem(message + remedy, key=key))
        return found[0] if found else None

    def rows(self, span: Span | None = None) -> Iterator[Row]:
        """Returns the parsed rows in `span`, or all of them. A bad row has its `fault` set."""
        return map(self._row, self.reader.read(span or self.reader.start))

    def _row(self, cells: Cells) -> Row:
        values: dict[str, Any] = {role.name: "" for role in self.lacking}
        if cells.fault:
            return Row(cells.line, values, cells.values, cells.fault)
        try:
            for role, column in self.columns.items():
                if role.required and not role.may_be_missing and column not in cells.values:
                    raise ValueError("is missing. Add it, or remove the row.")
                values[role.name] = role_value(role, cells.values.get(column), self.reader.layout)
            for role, column in self.columns.items():  # noqa: B007 (the error message uses it)
                if role.per:
                    check_count(role, values[role.name], role.per, len(values[role.per]))
        except ValueError as error:
            return Row(cells.line, values, cells.values, f"{quote(column)} {error}")
        return Row(cells.line, values, cells.values, None)


def _spellings(role: Role, layout: FileLayout) -> list[str]:
    given = layout.columns.get(role.name)
    if given is None:
        return [role.name, *role.aliases]
    # An id that joins two tables may have the name from the spec in only one of them.
    return [given, role.name, *role.aliases] if role.kind == "id" and role.required else [given]


def extension(path: str) -> str:
    """Returns the file's lower-cased extension, ignoring a final `.gz`."""
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def is_plain_text(path: str) -> bool:
    """Returns whether the file may be plain text: its extension is `.txt` or unknown."""
    return extension(path) == ".txt" or extension(path) not in _FORMATS


def first_lines(path: str, encoding: str, count: int = 1) -> list[str]:
    reader = open_reader(path, FileLayout(format="lines", encoding=encoding), ["line"])
    return [cells.values["line"] for cells in itertools.islice(reader.read(reader.start), count)]


def starts_with_header(path: str, encoding: str, names: Iterable[str]) -> bool:
    """Returns whether the first line has one of `names`. On later lines they may be data."""
    cells = re.split("[,;\t]", "".join(first_lines(path, encoding)))
    return not {fold(cell.strip('" ')) for cell in cells}.isdisjoint(map(fold, names))


def open_reader(path: str, layout: FileLayout, wanted: Sequence[str]) -> Reader:
    """Returns a reader for the format that `layout` names, or that the extension implies."""
    name = layout.format or _FORMATS.get(extension(path))
    if name is None:
        message = (
            "its name does not say its format. Weft reads .csv, .tsv, .jsonl, .xlsx and .parquet: "
            "save it as one of those, or set data.format."
        )
        raise InputError(Problem(message, path))
    return pkgutil.resolve_name(f"components.readers.{_READERS[name]}")(path, layout, wanted)


def find_files(patterns: Sequence[str], key: Key) -> dict[str, int]:
    """Returns the size of each file that matches. Every pattern must match at least one."""
    files: dict[str, int] = {}
    for pattern in patterns:
        found = storage.match(pattern)
        if not found:
            is_folder = os.path.isdir(pattern)
            remedy = f"Name its files: {pattern}/*.csv" if is_folder else "Check the path."
            what = f"{pattern} is a folder" if is_folder else f"no file matches {pattern}"
            raise InputError(Problem(f"{what}. {remedy}", key=key))
        files |= found
    return files


def open_tables(patterns: Sequence[str], key: Key, opener: Callable[[str], Table]) -> list[Table]:
    """Opens the files of one table, and checks that they have the same optional roles."""
    first, *others = tables = [opener(path) for path in find_files(patterns, key)]
    for role, error in first.lacking.items():
        if all(role in table.lacking for table in others):
            raise error
    for table in others:
        if differing := {*first.columns, *first.lacking} ^ {*table.columns, *table.lacking}:
            message = (
                f"only one of {first.path} and {table.path} has a column for "
                f"{listing(sorted(role.name for role in differing))}. Give it to all or none."
            )
            raise InputError(Problem(message, key=key))
    return tables
