"""Records each unusable row with its reason, and stops the run if there are too many."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from components.readers.survey import Survey
from components.readers.table import Row, Table
from schemas.errors import InputError, Problem
from trainer.io import storage

PROBLEMS_SHOWN = 10
_FOLDER = "rejected"
REPAIRED = "repaired"
"""The folder that lists, in the same form, each span that was repaired."""


class Rejection(NamedTuple):
    """One unusable row."""

    file: str
    line: int | None
    reason: str
    cells: dict[str, Any]

    @classmethod
    def of(cls, table: Table, row: Row) -> "Rejection":
        """Returns the rejection of a row that has a fault."""
        return cls(*table.reader.place(row.line), row.fault or "", row.cells)


@dataclass
class Rejected:
    """A count of unusable rows."""

    count: int = 0
    problems: list[Problem] = field(default_factory=list)
    """The problems of the first few, to show to the user."""

    @classmethod
    def store(
        cls, artefact: str, name: str, rejections: Sequence[Rejection], folder: str = _FOLDER
    ) -> "Rejected":
        """Writes the rows to `<folder>/<name>.jsonl` in the folder `artefact`, and counts them."""
        ordered = sorted(rejections, key=lambda rejection: rejection[:2])
        if ordered:
            lines = "".join(json.dumps(item._asdict(), default=str) + "\n" for item in ordered)
            storage.write_text(os.path.join(artefact, folder, f"{name}.jsonl"), lines)
        shown = [Problem(item.reason, item.file, item.line) for item in ordered[:PROBLEMS_SHOWN]]
        return cls(len(ordered), shown)

    def add(self, other: "Rejected") -> None:
        self.count += other.count
        problems = sorted(self.problems + other.problems, key=lambda item: (item.file, item.line))
        self.problems = problems[:PROBLEMS_SHOWN]

    def refuse_over(self, share: float, read: int) -> None:
        """Raises an `InputError` if more than `share` of the `read` rows are unusable."""
        if self.count > share * read:
            message = (
                f"{self.count:,} of {read:,} rows cannot be used. Fix them, or allow a share of "
                "rows to be left out, such as 0.01."
            )
            raise InputError(*self.problems, Problem(message, key=("data", "max_rejected")))


def repaired(survey: Survey, artefact: str) -> list[str]:
    """Returns the warning that says where all repairs are listed, if not all have been named."""
    has_more = survey.repairs.total() > sum(map(len, survey.repaired.values()))
    return [f"All repairs are listed in {os.path.join(artefact, REPAIRED)}"] * has_more


def left_out(count: int, artefact: str) -> list[str]:
    """Returns the warning that says where the unusable rows are listed, if there are any."""
    folder = os.path.join(artefact, _FOLDER)
    return [f"{count:,} rows were left out. Reasons: {folder}"] if count else []
