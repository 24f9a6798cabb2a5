"""Draws the rows to compare, and has the model answer them."""

import random
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from components.data.aspects import WORDS_FROM
from components.inference.bulk import Values, sound_rows
from components.readers.table import Row, Table
from schemas.artifacts import traffic
from schemas.errors import InputError, Problem, counted
from trainer.io.row_batches import batches

if TYPE_CHECKING:
    from trainer.io.exported import Exported

LEAST_ROWS, MOST_ROWS = 20, 5000


class Answers(NamedTuple):
    """What a model answered for each row. What it does not give is empty."""

    labels: Sequence[str] = ()
    """The likeliest label."""
    confidences: Sequence[float] = ()
    """That label's probability."""
    scores: Sequence[float] = ()
    abstained: Sequence[bool] = ()


class Sample(NamedTuple):
    rows: list[Values]
    total: int
    """The number of rows that it was drawn from."""
    answers: Answers = Answers()


def draw_rows(tables: Sequence[Table], since: datetime | None = None) -> Sample:
    """Returns a uniform sample of at most `MOST_ROWS`, which is the same each time.

    Raises:
        InputError: If a row is bad, or there are too few rows.
    """
    draw, kept, total = random.Random(0), list[Values](), 0
    for total, row in enumerate(_rows(tables, since), 1):
        if len(kept) < MOST_ROWS:
            kept.append(row.values)
        elif (place := draw.randrange(total)) < MOST_ROWS:
            kept[place] = row.values
    if total < LEAST_ROWS:
        when = f" since {since:%Y-%m-%d %H:%M} UTC" if since else ""
        message = f"has {counted(total, 'row')}{when}, and a comparison needs {LEAST_ROWS}."
        path = tables[0].path if len(tables) == 1 else tables[0].path.rpartition("/")[0]
        raise InputError(Problem(f"{message} Collect more.", path))
    return Sample(kept, total)


def answered(export: "Exported", rows: Sequence[Values]) -> Answers:
    """Runs the model on the rows."""
    labels, roles = export.manifest.vocabularies.get("label"), export.manifest.inputs
    found: dict[str, list[Any]] = {name: [] for name in Answers._fields}
    for batch in batches(rows):
        outputs = export.answer({role.name: [row[role.name] for row in batch] for role in roles})
        if labels and _has(outputs, "probabilities", 2):
            found["labels"] += [labels[own] for own in outputs["probabilities"].argmax(1)]
            found["confidences"] += outputs["probabilities"].max(1).tolist()
        elif _has(outputs, "score", 1):
            found["scores"] += outputs["score"].tolist()
        else:
            break
        if _has(outputs, "abstained", 1):
            found["abstained"] += outputs["abstained"].tolist()
    return Answers(**found)


def repeat_key(value: Any) -> str:
    """Returns what is equal for the repeats of a text, or of another value."""
    return " ".join(str(value)[:WORDS_FROM].casefold().split())


def _has(outputs: Mapping[str, np.ndarray], name: str, rank: int) -> bool:
    return name in outputs and outputs[name].ndim == rank


def _rows(tables: Sequence[Table], since: datetime | None) -> Iterator[Row]:
    for table in tables:
        for row in sound_rows(table):
            if since is None or _time(table, row) >= since:
                yield row


def _time(table: Table, row: Row) -> datetime:
    try:
        time = datetime.fromisoformat(str(row.cells[traffic.TIME]).replace("Z", "+00:00"))
    except (KeyError, ValueError):
        time = None
    if time is None or time.tzinfo is None:
        message = (
            f"has no {traffic.TIME} such as 2026-05-04T09:30:00Z, which --since needs. "
            "Name a record of `weft serve`, or leave --since out."
        )
        raise InputError(Problem(message, table.path, row.line))
    return time
