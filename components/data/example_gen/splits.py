"""Chooses the split that each row of the training table goes to."""

import collections
import hashlib
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

from components.readers.table import Row, Table
from components.readers.values import as_name, as_text, spelled
from schemas.artifacts.release import SplitBy
from schemas.roles import Role

HEAD_ROWS = 20_000
"""How many rows decide the way of splitting. Rows that are appended after them cannot change it."""
_FEW = 100

Copies = collections.Counter[int]
"""How many rows have each `row_key`."""


def choose_split(inputs: Iterable[object], shares: Mapping[str, float]) -> str:
    """Returns a split by a hash of `inputs`, so equal inputs share one and new rows move none."""
    point = _hash(inputs) / 2**64
    for split, share in shares.items():
        point -= share
        if point < 0:
            return split
    return "train"


def split_by(tables: Sequence[Table], roles: Sequence[Role]) -> SplitBy:
    """Returns "row" for a table whose inputs repeat a few combinations, and otherwise "inputs".

    In such a table, equal inputs are separate observations, and a hash of the inputs would leave
    eval empty or fill it with combinations that training never saw. In a table of many possible
    combinations, equal inputs are copies of one observation, which must stay in one split.
    """
    inputs = [role for role in roles if role.served]
    if any(role.groups for role in roles) or any(not _is_feature(role) for role in inputs):
        return "inputs"
    usable = (row.values for table in tables for row in table.rows() if not row.fault)
    return "row" if has_few_combinations(usable, inputs) else "inputs"


def has_few_combinations(table: Iterable[Mapping[str, object]], inputs: Sequence[Role]) -> bool:
    """Returns whether the table's first rows repeat their `inputs` because few are possible."""
    rows = [
        tuple(spelled(row.get(role.name)).strip() for role in inputs)
        for row in itertools.islice(table, HEAD_ROWS)
    ]
    distinct = set(rows)
    if not rows or len(distinct) > len(rows) / 2:
        return False
    values = [len(set(column)) for column in zip(*distinct, strict=True)]
    if any(role.is_number and count > _FEW for role, count in zip(inputs, values, strict=True)):
        return False
    repeats_by_chance = math.prod(values) <= 10 * len(rows)
    # Columns that imply each other, such as city and country, allow fewer combinations than that.
    is_small = len(distinct) <= min(_FEW, len(rows) / 5)
    return repeats_by_chance or is_small


def row_key(table: Table, row: Row) -> int:
    """Returns a hash of a row's inputs and targets, with labels as written, before `relabel`."""
    return _hash(
        as_name(as_text(row.cells.get(column))) if role.is_category else row.values[role.name]
        for role, column in table.columns.items()
        if role.kind not in ("id", "weight")
    )


def choose_row_split(key: int, seen: Copies, shares: Mapping[str, float]) -> str:
    """Returns the split of the next row with this key, and counts the row in `seen`.

    The hash covers how many equal rows came before. So appended rows move no earlier one, and
    reordering the table only swaps rows that are equal.
    """
    seen[key] += 1
    return choose_split((key, seen[key]), shares)


def _is_feature(role: Role) -> bool:
    return role.kind in ("nominal", "measure")


def _hash(values: Iterable[object]) -> int:
    joined = "\0".join(spelled(value).strip() for value in values)
    return int.from_bytes(hashlib.blake2b(joined.encode(), digest_size=8).digest(), "big")
