"""What the two kinds of TFRecord hold: examples (raw rows) and records (a task's model inputs)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

# An example has a feature for each role, and these.
FILE = "source_file"
LINE = "source_line"
CELLS = "source_cells"
"""In eval rows only: a JSON object of the columns' short values, used to slice metrics."""
SEARCH = "search"
"""In search tasks, where an example is a query: its judgments and candidates, as JSON."""
TAUGHT, TAUGHT_WEIGHT = "teacher-answer", "teacher-weight"
"""In distillation: the teacher's prediction for a row, and its weight."""


@dataclass(frozen=True)
class Scalar:
    """A field with one value per row."""

    dtype: Literal["int64", "float32", "string"]


@dataclass(frozen=True)
class Values:
    """A field with any number of values per row."""

    dtype: Literal["int64", "float32"]
    width: int | None = None
    """If set, each value is a vector of this many numbers."""


@dataclass(frozen=True)
class Tokens:
    """A field with one unpadded token sequence per row, stored under these two feature names."""

    ids: str = "input_ids"
    segments: str = "segment_ids"
    lengths: str | None = None
    """If set, a row holds several concatenated sequences, and this feature has their lengths."""


Layout = Mapping[str, Scalar | Values | Tokens]

COMMON_FIELDS: Layout = {"id": Scalar("string"), "weight": Scalar("float32")}
"""The fields in every task's records. In a batch, padding rows have weight 0."""
