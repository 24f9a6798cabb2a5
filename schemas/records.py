"""What the two kinds of TFRecord hold: examples (raw rows) and records (a task's model inputs)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

# An example has a feature for each role, and these.
FILE = "source_file"
LINE = "source_line"
CELLS = "source_cells"
"""Eval rows only: a JSON object of every column's short value, by which metrics are sliced."""
SEARCH = "search"
"""Search only, where an example is a query: its judgments and candidates, as JSON."""
TAUGHT, TAUGHT_WEIGHT = "teacher-answer", "teacher-weight"
"""In a student's rows and records."""


@dataclass(frozen=True)
class Scalar:
    """One value a row."""

    dtype: Literal["int64", "float32", "string"]


@dataclass(frozen=True)
class Values:
    """Any number of values a row."""

    dtype: Literal["int64", "float32"]
    width: int | None = None
    """With this, each value is a vector of that many numbers."""


@dataclass(frozen=True)
class Tokens:
    """One unpadded encoder input a row, stored as two lists under these feature names."""

    ids: str = "input_ids"
    segments: str = "segment_ids"
    lengths: str | None = None
    """With this third list, a row holds several inputs end to end."""


Layout = Mapping[str, Scalar | Values | Tokens]

COMMON_FIELDS: Layout = {"id": Scalar("string"), "weight": Scalar("float32")}
"""In every task's records. In a batch, filler rows have weight 0."""
