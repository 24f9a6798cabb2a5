"""Reads the first rows of a spec's data, to find what is wrong with them and to show them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from components.readers.label_checks import Finding, findings
from components.readers.survey import Survey
from components.readers.table import Row, Table
from components.readers.tables import open_data
from schemas.errors import InputError, Problem
from schemas.spec.root import Spec

HEAD_ROWS = 1000
"""How many rows of each file are read before a run."""
SURVEYED_ROWS = 100_000
"""How many rows of each table `weft check` and `weft init` read."""
_SURVEYED_CHARACTERS = 100 << 20
_FAULTS_A_FILE = 5
_ROWS_KEPT = 3
_CHARACTERS_KEPT = 300


@dataclass
class Head:
    """The rows that were read of one table, such as `train`."""

    survey: Survey = field(default_factory=Survey)
    shown: list[tuple[Table, Row]] = field(default_factory=list)
    """Its first usable rows."""
    texts: list[str] = field(default_factory=list)
    """The start of each text, if more rows were asked for than a run checks."""
    faults: list[Problem] = field(default_factory=list)
    """The first few faults of each file."""
    unusable: int = 0
    is_whole: bool = True
    """Whether these are all of its rows."""


@dataclass
class DataCheck:
    """What the first rows of a spec's tables hold."""

    tables: dict[str, list[Table]] = field(default_factory=dict)
    heads: dict[str, Head] = field(default_factory=dict)
    unreadable: list[Problem] = field(default_factory=list)
    """The problems of whole files, such as a missing column."""
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """Everything that would stop a run."""


def check_data(spec: Spec, rows: int = 0) -> DataCheck:
    """Reads about `rows` rows of each table, and at least `HEAD_ROWS` of each file."""
    data, found = spec.data, DataCheck()
    for name in data.tables:
        try:
            tables = found.tables[name] = open_data(data, name, spec.task.chosen_roles)
            found.heads[name] = _read(tables, rows)
        except InputError as error:
            found.unreadable += error.problems
    heads = found.heads.values()
    survey = sum((head.survey for head in heads), Survey())
    found.findings = findings(survey, data, spec.task.chosen_roles)
    # The rest of a table may explain what looks wrong in its first rows. ExampleGen then decides.
    is_whole = all(head.is_whole for head in heads)
    errors = [own.problem for own in found.findings if own.is_error and is_whole]
    faults = [] if data.max_rejected else [fault for head in heads for fault in head.faults]
    found.problems = [*found.unreadable, *faults, *errors]
    readers = (table.reader for tables in found.tables.values() for table in tables)
    found.warnings = [
        *(warning for reader in readers for warning in reader.warnings),
        *survey.warnings,
        *(str(own.problem) for own in found.findings if own.problem not in errors),
    ]
    return found


def _read(tables: Sequence[Table], rows: int) -> Head:
    head, most = Head(), max(rows // len(tables), HEAD_ROWS)
    for table in tables:
        stream, faults, count, unusable = table.rows(), [], 0, 0
        room = _SURVEYED_CHARACTERS // len(tables)
        for count, row in enumerate(itertools.islice(stream, most), 1):
            head.survey.add(table, row)
            if row.fault and not row.is_unlabelled:
                unusable += 1
                faults += [table.problem(row)] if unusable <= _FAULTS_A_FILE else []
            elif not row.fault and len(head.shown) < _ROWS_KEPT:
                head.shown.append((table, row))
            if rows:
                texts = (row.values.get(role.name) for role in table.columns if role.is_text)
                head.texts += [text[:_CHARACTERS_KEPT] for text in texts if text]
                room -= sum(len(own) for own in row.cells.values() if isinstance(own, str | list))
                if room < 0 and count >= HEAD_ROWS:
                    break
        if unusable > _FAULTS_A_FILE:
            message = (
                f"{unusable:,} of its first {count:,} rows cannot be used. Fix them, or let "
                "data.max_rejected allow a share of rows to be left out."
            )
            faults.append(Problem(message, table.path))
        head.faults += faults
        head.unusable += unusable
        head.is_whole &= next(stream, None) is None
    return head
