"""Reads all labelled rows of a spec, each with its place and the split that a run gives it."""

from collections.abc import Sequence
from typing import NamedTuple

from components.data.example_gen.splits import choose_split
from components.readers.tables import open_data
from schemas.errors import Problem
from schemas.roles import Role
from schemas.sections.data import Data

_SPLITS = ("train", "validation", "eval")


class LabelledRow(NamedTuple):
    id: str
    file: str
    line: int
    split: str
    texts: dict[str, str]
    """The inputs, by role."""
    label: str
    """The label. If a row may have several, there is one on each line."""


def read_labelled(
    data: Data, roles: Sequence[Role], label: Role, least_to_validate: int = 0
) -> tuple[list[LabelledRow], list[Problem]]:
    """Returns the rows that have a label, and a problem for each row that cannot be read.

    With fewer than `least_to_validate` rows for training and validation, all are training rows.
    """
    rows, problems = [], []
    for name in (name for name in _SPLITS if name in data.tables):
        for table in open_data(data, name, roles):
            inputs = [role.name for role in table.columns if role.served]
            for row in table.rows():
                if row.fault:
                    problems += [] if row.is_unlabelled else [table.problem(row)]
                elif row.values["label"] or not label.may_be_empty:
                    texts = {role: row.values[role] for role in inputs}
                    split = choose_split(texts.values(), data.shares) if name == "train" else name
                    id_ = row.values.get("id") or f"{table.reader.name}:{row.line}"
                    file, line = table.reader.place(row.line)
                    rows.append(
                        LabelledRow(id_, file, line or 1, split, texts, row.values["label"])
                    )
    if sum(row.split != "eval" for row in rows) < least_to_validate:
        rows = [row._replace(split="train") if row.split != "eval" else row for row in rows]
    return rows, problems
