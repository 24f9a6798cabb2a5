"""Tells from a sample how its labels are written, and returns the keys that read them so."""

import collections
import contextlib
from typing import Any

from components.readers import label_cells
from components.readers.base import fold
from components.readers.values import NO_NUMBER
from pipeline.scaffold.inference.label_choice import Column
from pipeline.scaffold.samples import Sample, is_list
from schemas.errors import listing, quote
from schemas.roles import Role
from schemas.sections.data import FileLayout

_UNSPLIT = Role("label", "categories")
_PLURALS = ("labels", "tags", "categories", "topics", "genres")


def label_settings(sample: Sample, column: Column, role: Role) -> tuple[dict[str, Any], list[str]]:
    """Returns values by dotted key, and sentences that tell the user about them."""
    if isinstance(column, list):
        rows = zip(*(sample[name] for name in column), strict=True)
        counts = {sum(bool(label_cells.is_marked(cell)) for cell in row) for row in rows}
        return {} if counts == {1} else {"task.multi_label": True}, []
    values = set(sample[column])
    if role.is_number:
        missing = sorted(own for own in values if own.casefold() in NO_NUMBER)
        return {"data.no_label": missing} if missing else {}, []
    settings: dict[str, Any] = {}
    notes, given = [], values - {""}
    vectors = [label_cells.bits(own) or [] for own in given]
    widths = set(map(len, vectors))
    # Short runs of digits, such as 10 and 11, are numbers.
    are_numbers = all(map(str.isdigit, given)) and (max(widths) < 3 or min(given)[0] != "0")
    if len(given) > 1 and len(widths) == 1 and all(vectors) and not are_numbers:
        settings["data.label_names"] = [f"label_{n}" for n in range(1, len(vectors[0]) + 1)]
        notes.append(
            f"Unsure: {quote(column)} has a 0 or 1 for each label, but not their names. Write "
            "those into data.label_names in the spec."
        )
        is_multi = any(sum(own) != 1 for own in vectors)
    elif is_list(list(given)):
        is_multi = any(_label_count(own) > 1 for own in given)
    else:
        is_multi = fold(column) in _PLURALS and any(mark in own for own in given for mark in ",;|")
    if is_multi:
        settings["task.multi_label"] = True
    elif "" in values:
        settings["data.no_label"] = [""]
    return settings, notes


def case_settings(labels: collections.Counter[str]) -> tuple[dict[str, Any], list[str]]:
    """Merges labels that differ only in letter case, which would otherwise stop a run."""
    folded = collections.Counter(name.lower() for name in labels)
    twins = sorted((name for name in labels if folded[name.lower()] > 1), key=str.lower)
    note = f"Labels that differ only in letter case are merged: {listing(map(quote, twins))}."
    return ({"data.label_case": "lower"}, [note]) if twins else ({}, [])


def _label_count(cell: str) -> int:
    with contextlib.suppress(ValueError):
        return len(label_cells.written_labels(_UNSPLIT, cell, FileLayout()))
    return 0
