"""Finds the keys under `data` that a table needs to be read at all, such as a missing header."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from components.readers.base import fold
from components.readers.formats import format_of, open_reader
from components.readers.values import as_text
from pipeline.scaffold.samples import USUAL_NAMES, is_number, is_text, word_count
from schemas.errors import InputError, listing, quote
from schemas.sections.data import FileLayout

_ROWS = 2000


def infer_layout(path: str, layout: FileLayout) -> tuple[dict[str, Any], list[str]]:
    """Returns the keys to add to `layout`, and sentences that tell the user about them."""
    kind, notes = format_of(path, layout), list[str]()
    found: dict[str, Any] = {}
    if kind not in ("csv", "tsv", "xlsx"):
        return found, notes
    if kind != "xlsx" and not layout.escape and _needs_escape(path, layout):
        found["escape"] = "\\"
        notes.append("A backslash escapes the quotes in this file.")
    reader = open_reader(path, layout.model_copy(update=found), [])
    if (
        kind != "xlsx"
        and not layout.delimiter
        and len(reader.names) == 1
        and "|" in reader.names[0]
    ):
        found["delimiter"] = "|"
        reader = open_reader(path, layout.model_copy(update=found), [])
    if len(sheets := getattr(reader, "sheets", [])) > 1:
        found["sheet"] = sheets[0]
        notes.append(
            f"It reads the sheet {quote(sheets[0])}, and not {listing(sheets[1:])}. For another, "
            "give --set data.sheet=NAME."
        )
    if layout.header:
        return found, notes
    head = itertools.islice(reader.read(reader.start), _ROWS)
    rows = [
        [as_text(own).strip() for own in cells.values.values()] for cells in head if not cells.fault
    ]
    votes = [
        _data_vote(name, [row[index] for row in rows if index < len(row) and row[index]])
        for index, name in enumerate(reader.names)
    ]
    is_named = any(fold(name) in usual for name in reader.names for usual in USUAL_NAMES.values())
    if sum(votes) > 0 and not (is_named and min(votes) < 0):
        found["header"] = [f"column_{number}" for number in range(1, len(reader.names) + 1)]
        doubt = (
            "Unsure: the first row may be a header, but it" if min(votes) < 0 else "The first row"
        )
        notes.append(f"{doubt} looks like data, so data.header names the columns.")
    elif max(votes, default=0) > 1 and not is_named:
        notes.append(
            "Unsure: the first row is read as the header, but it may be data. If it is, give "
            "--set 'data.header=[NAME, ...]'."
        )
    return found, notes


def _needs_escape(path: str, layout: FileLayout) -> bool:
    """Returns whether the reader advises an escape character, and then has fewer faults."""
    faults = _faults(path, layout)
    if not any("data.escape" in fault for fault in faults):
        return False
    return len(_faults(path, layout.model_copy(update={"escape": "\\"}))) < len(faults)


def _faults(path: str, layout: FileLayout) -> list[str]:
    try:
        reader = open_reader(path, layout, [])
        head = itertools.islice(reader.read(reader.start), 50 * _ROWS)
        return [cells.fault for cells in head if cells.fault]
    except InputError as error:
        return [str(error)] * _ROWS  # No row after this error can be read.


def _data_vote(first: str, values: Sequence[str]) -> int:
    """Returns from 2 to -2, as a column's first cell is like the cells below it or like a name."""
    if not first or not values:
        return 0
    if is_text(list(values)):
        is_short = word_count(first) < min(3, *map(word_count, values))
        return -2 if is_short else int(word_count(first) > 3)
    if first in values:
        return 2
    if is_number(list(values)):
        return 2 if re.fullmatch(r"[-+]?[\d.,]+", first) else -2
    if _shape(first) in {_shape(own) for own in values} and re.search(r"\d", first):
        return 1
    # In a column of a few values, one that occurs nowhere else is its name.
    return -2 if len(set(values)) <= len(values) / 5 and len(set(values)) < 100 else 0


def _shape(text: str) -> str:
    return re.sub(r"[^\W_]+", "a", text)
