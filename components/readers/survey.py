"""Counts what the rows of a data set hold, for the checks that no single row can decide."""

import collections
from dataclasses import dataclass, field

from components.readers.spans.offsets import CUT, OUT_OF_RANGE
from components.readers.table import Row, Table
from components.readers.values import as_text, category_names
from schemas.errors import Problem, counted, printable, quote
from schemas.spans import Annotation

Place = tuple[str, int | None]
PLACES_KEPT = 5


@dataclass
class Places:
    """A number of rows, and where the first few are."""

    count: int = 0
    first: list[Place] = field(default_factory=list)

    def note(self, table: Table, row: Row) -> None:
        self.count += 1
        if len(self.first) < PLACES_KEPT:
            self.first.append(table.reader.place(row.line))

    def __add__(self, later: "Places") -> "Places":
        return Places(self.count + later.count, (self.first + later.first)[:PLACES_KEPT])

    def __str__(self) -> str:
        more = self.count - len(self.first)
        return ", ".join(map(cited, self.first)) + f" and {more:,} more" * (more > 0)


@dataclass
class Survey:
    """Counts of some rows. Surveys of consecutive rows add up with `+`."""

    rows: int = 0
    """The number of usable rows."""
    labels: collections.Counter[str] = field(default_factory=collections.Counter)
    """The number of rows with each label."""
    labelled: int = 0
    """The number of rows with at least one label, or with an answer."""
    first_seen: dict[str, Place] = field(default_factory=dict)
    numbers: dict[tuple[str, str], Place] = field(default_factory=dict)
    """Where each label that ends in a digit first occurs, by its spelling and its table."""
    unlabelled: Places = field(default_factory=Places)
    """The rows that were left out because nobody has labelled them."""
    empty: dict[str, Places] = field(default_factory=dict)
    """The rows with an empty text, by column."""
    skipped: Places = field(default_factory=Places)
    """The empty rows of a file whose only column is the text."""
    repairs: collections.Counter[str] = field(default_factory=collections.Counter)
    """The number of spans that needed each kind of repair."""
    repaired: dict[str, list[Problem]] = field(default_factory=dict)
    """The first few repairs of each kind."""
    misplaced: Places = field(default_factory=Places)
    """The rows with a span that is out of range or cuts a word."""

    def add(self, table: Table, row: Row) -> None:
        """Counts a row. One with a fault counts only if it is unlabelled."""
        if row.is_unlabelled:
            self.unlabelled.note(table, row)
        if row.fault:
            return
        self.rows += 1
        for kind, message in row.repairs:
            self.repairs[kind] += 1
            if self.repairs[kind] <= PLACES_KEPT:
                problem = Problem(message, *table.reader.place(row.line))
                self.repaired.setdefault(kind, []).append(problem)
        if any(own.kind in (CUT, OUT_OF_RANGE) for own in row.repairs):
            self.misplaced.note(table, row)
        for role, column in table.columns.items():
            value = row.values[role.name]
            if role.kind == "text" and role.name != "title":
                if not value.strip() and not row.values.get("title"):
                    self.empty.setdefault(column, Places()).note(table, row)
            elif role.kind == "answers":
                self.labelled += bool(Annotation.parse(value).spans)
            elif role.name == "label" and role.is_category:
                self._add_labels(table, row, category_names(role, value))

    def _add_labels(self, table: Table, row: Row, names: list[str]) -> None:
        self.labelled += bool(names)
        for name in names:
            self.labels[name] += 1
            if name not in self.first_seen:
                self.first_seen[name] = table.reader.place(row.line)
        for item in row.labels:
            text = as_text(item).strip()
            if text[-1:].isdigit() and (text, table.path) not in self.numbers:
                self.numbers[text, table.path] = table.reader.place(row.line)

    def __add__(self, later: "Survey") -> "Survey":
        columns = dict.fromkeys([*self.empty, *later.empty])
        return Survey(
            self.rows + later.rows,
            self.labels + later.labels,
            self.labelled + later.labelled,
            later.first_seen | self.first_seen,
            later.numbers | self.numbers,
            self.unlabelled + later.unlabelled,
            {c: self.empty.get(c, Places()) + later.empty.get(c, Places()) for c in columns},
            self.skipped + later.skipped,
            self.repairs + later.repairs,
            {
                kind: [*self.repaired.get(kind, ()), *later.repaired.get(kind, ())][:PLACES_KEPT]
                for kind in self.repaired | later.repaired
            },
            self.misplaced + later.misplaced,
        )

    @property
    def warnings(self) -> list[str]:
        """The warnings about empty texts, rows without a label, and repaired spans."""
        found = [
            f"{quote(column)} is an empty text in {places.count:,} of "
            f"{counted(self.rows, 'row')}: {places}"
            for column, places in self.empty.items()
        ]
        if count := self.skipped.count:
            found.append(f"Passed over {counted(count, 'empty text')}: {self.skipped}")
        if count := self.unlabelled.count:
            found.append(f"Left out {counted(count, 'row')} without a label: {self.unlabelled}")
        for kind, problems in self.repaired.items():
            more = self.repairs[kind] - len(problems)
            found += [*map(str, problems), *[f"{more:,} more of the spans {kind}."] * bool(more)]
        return found


def cited(place: Place) -> str:
    """Returns a place as `file:line`."""
    return printable(":".join(str(part) for part in place if part))
