"""Reads a file of any supported format, and maps its columns to the task's roles."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from components.readers import label_cells
from components.readers.base import Cells, Reader, Span, fold
from components.readers.files import find_files
from components.readers.formats import open_reader
from components.readers.lists import check_count
from components.readers.spans.cells import SpanCells, is_span_role
from components.readers.spans.offsets import Repair
from components.readers.values import label_value, role_value
from schemas.errors import InputError, Key, Problem, listing, quote, suggestion
from schemas.roles import Role
from schemas.sections.data import FileLayout


class Row(NamedTuple):
    line: int
    values: dict[str, Any]
    """The parsed values by role name."""
    cells: dict[str, Any]
    """The raw values by column name."""
    fault: str | None
    """Why the row cannot be used, or None if it can."""
    number: int = 0
    """Its place below the header, from 1, where empty rows count too."""
    labels: Sequence[Any] = ()
    """Its labels as they are written."""
    is_unlabelled: bool = False
    """Whether its only fault is that nobody has labelled it. Such a row is left out freely."""
    repairs: Sequence[Repair] = ()
    """What was wrong with its spans, and what was done about it."""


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
        wanted = [name for role in needed for name in _spellings(role, layout)]
        self.reader = reader or open_reader(path, layout, wanted)
        if any(role.of for role in roles):
            self.reader.keep_spaces()
        spellings = {role: _spellings(role, layout, self.reader) for role in roles}

        self.label_columns: list[str] = []
        """The columns of 0s and 1s, if each label has its own."""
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
                key = ("data", "columns", role.name)
                if isinstance(layout.columns.get(role.name), list):
                    self.columns[role] = self._find_label_columns(role, names, key)
                elif column := self.find(name, key, is_needed):
                    self.columns[role] = column
            except InputError as error:
                if role.may_be_empty and fold(name) not in present:
                    self.lacking[role] = error
                else:
                    problems.extend(error.problems)
        if problems:
            raise InputError(*problems)
        self._spans = SpanCells(self.reader, self.columns)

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
        file = os.path.basename(self.path.rstrip("/"))
        if len(found) > 1:
            message = f"{file} has {len(found)} columns called {quote(name)}. Rename all but one."
            raise InputError(Problem(message, key=key))
        if not found and is_needed:
            remedy = suggestion(name, names) or (
                f" Name the right one here.{self.reader.if_a_column_lacks}"
            )
            message = f"{file} has no column {quote(name)}. It has: {listing(filter(None, names))}."
            raise InputError(Problem(message + remedy, key=key))
        return found[0] if found else None

    def rows(self, span: Span | None = None) -> Iterator[Row]:
        """Returns the parsed rows in `span`, or all of them. A bad row has its `fault` set."""
        return map(self._row, self.reader.read(span or self.reader.start))

    def problem(self, row: Row) -> Problem:
        """Returns a row's fault with its file and line."""
        return Problem(row.fault or "", *self.reader.place(row.line))

    def _find_label_columns(self, role: Role, names: Sequence[str], key: Key) -> str:
        """Returns the name under which a row's cells hold the labels of all those columns."""
        if not role.is_category or role.of:
            message = f"this task reads its {role.name} from one column. Name only one."
            raise InputError(Problem(message, key=key))
        self.label_columns = [str(self.find(name, key)) for name in names]
        self._label_of = dict(zip(self.label_columns, names, strict=True))
        return f"[{', '.join(self.label_columns)}]"

    def _row(self, cells: Cells) -> Row:
        values: dict[str, Any] = {role.name: "" for role in self.lacking}
        line, raw, number = cells.line, cells.values, cells.number or cells.line
        if cells.fault:
            return Row(line, values, raw, cells.fault, number)
        layout, labels, repairs = self.reader.layout, [], list[Repair]()
        try:
            for role, column in self.columns.items():
                if is_span_role(role):
                    if self._spans.is_unlabelled(role, raw):
                        fault = f"{quote(column)} says that the row has no label."
                        return Row(line, values, raw, fault, number, is_unlabelled=True)
                    repairs += self._spans.read(role, raw, values)
                    continue
                if role.name == "label":
                    if self.label_columns:
                        raw = raw | {
                            column: label_cells.marked_columns(raw, self._label_of, layout)
                        }
                    names = self.reader.class_names.get(column)
                    if label_cells.has_no_label(role, raw.get(column), layout, bool(names)):
                        if role.may_be_empty:
                            values["label"] = ""
                            continue
                        fault = f"{quote(column)} says that the row has no label."
                        return Row(line, values, raw, fault, number, is_unlabelled=True)
                if role.required and not role.may_be_missing and column not in raw:
                    raise ValueError("is missing. Add it, or remove the row.")
                if role.name == "label" and role.is_category:
                    labels = label_cells.written_labels(role, raw.get(column), layout, names)
                    values["label"] = label_value(role, labels, layout)
                else:
                    values[role.name] = role_value(role, raw.get(column), layout)
            for role, column in self.columns.items():  # noqa: B007 (the error message uses it)
                if role.per:
                    check_count(role, values[role.name], role.per, len(values[role.per]))
        except ValueError as error:
            return Row(
                line, values, raw, f"{self.reader.within(raw)}{quote(column)} {error}", number
            )
        repairs = [own._replace(message=self.reader.within(raw) + own.message) for own in repairs]
        return Row(line, values, raw, None, number, labels, repairs=repairs)


def _spellings(role: Role, layout: FileLayout, reader: Reader | None = None) -> list[str]:
    """Returns the names that a role's column may have, the likeliest first."""
    given = layout.columns.get(role.name)
    if given is None:
        usual = reader and reader.usual.get(role.name)
        return [*([usual] if usual else []), role.name, *role.aliases]
    if isinstance(given, list):
        return given
    # An id that joins two tables may have the name from the spec in only one of them.
    return [given, role.name, *role.aliases] if role.kind == "id" and role.required else [given]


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
