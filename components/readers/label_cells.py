"""Finds the labels in a cell: a name, a list, a 0/1 vector, or a labelling tool's object."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from components.readers import lists
from components.readers.base import Unlabelled, Unreadable
from schemas.errors import counted, listing, quote
from schemas.roles import Role
from schemas.sections.data import FileLayout

_BITS = {
    **dict.fromkeys(["1", "1.", "1.0", "1.00", "true", "t", "yes", "y"], True),
    **dict.fromkeys(["0", "0.", "0.0", "0.00", "false", "f", "no", "n"], False),
}
_MARKS = {
    **_BITS,
    **dict.fromkeys(["1,0", "1,00", "x", "✓", "✔", "wahr", "vrai", "ja"], True),
    **dict.fromkeys(["0,0", "0,00", "", "falsch", "faux", "nein"], False),
}
_WRAPPED = re.compile(r"(?s)\s*(?:[\w.]*(?:array|tensor)\()?[\[({]+(.*?)[\])}]+(?:, *dtype=.*)?\s*")
_PRINTED = re.compile(
    r"(?s)\s*(?:[\w.]*(?:array|tensor)\(\[(.+)\].*\)|\(((?:[\d\s,.]|True|False)+)\))\s*"
)
"""An array or a tuple of numbers, as Python prints it."""
_NUMBER = re.compile(r"(-?\d{1,9})(?:[.,]0{1,2})?")
NAME_THE_PLACES = "Name its places, in order, in data.label_names."


def is_marked(cell: Any) -> bool | None:
    """Returns whether a cell of one label's own column says yes, or None if it says neither."""
    is_empty = cell is None or (isinstance(cell, float) and math.isnan(cell))
    text = "" if is_empty else str(cell).strip().lower()
    if text in _MARKS:
        return _MARKS[text]
    try:
        return {0.0: False, 1.0: True}.get(float(text))
    except ValueError:
        return None


def marked_columns(cells: Mapping[str, Any], columns: Mapping[str, str], layout: FileLayout) -> Any:
    """Returns one label cell for a row, given the label that each of `columns` stands for."""
    for column in columns:
        cell = cells.get(column)
        if cell not in (None, "") and _says_no_label(cell, layout):
            return Unlabelled()
        if isinstance(cell, Unreadable):
            return cell
        if is_marked(cell) is None:
            return Unreadable(cell).because(
                f"has {quote(cell)} under {quote(column)}. Write 1 or 0. If it means that the row "
                "is not labelled, list it in data.no_label."
            )
    return Names(label for column, label in columns.items() if is_marked(cells.get(column)))


class Names(list[str]):
    """Labels that are names for certain, and so neither a vector nor the numbers of classes."""


def bits(cell: Any) -> list[bool] | None:
    """Returns the values of a vector of two or more 0s and 1s in any spelling, or else None."""
    if isinstance(cell, str):
        inner = wrapped[1] if (wrapped := _WRAPPED.fullmatch(cell)) else cell.strip()
        is_run = re.fullmatch("[01]+", inner)
        cell = list(inner) if is_run else re.findall(r"""[^\s,;|/#+:'"-]+""", inner)
        if inner.startswith("-"):
            return None
    if not isinstance(cell, list) or len(cell) < 2:
        return None
    values = [_BITS.get(str(item).strip().lower()) for item in cell]
    return None if None in values else list(map(bool, values))


def written_labels(
    role: Role, cell: Any, layout: FileLayout, class_names: Sequence[str] | None = None
) -> list[Any]:
    """Returns the labels in a cell, before `relabel` applies.

    Args:
        role: The label's role, which says whether a text may hold several.
        cell: The raw value.
        layout: The spec's settings, whose `label_names` overrides `class_names`.
        class_names: The names of integer classes, from the file's metadata.

    Raises:
        ValueError: If the cell is invalid. The message is worded to follow the column's name.
    """
    if isinstance(cell, Unreadable):
        raise ValueError(cell.reason)
    if isinstance(cell, Names):
        return list(cell)
    names, is_multi = layout.label_names, role.kind == "categories"
    if isinstance(cell, str) and cell[:1].isalnum() and not (is_multi or names or class_names):
        return [cell]  # The usual case, kept quick.
    if names and (vector := bits(cell)) and len(vector) == len(names):
        return [name for name, is_on in zip(names, vector, strict=True) if is_on]
    if is_multi and cell in ("set()", "()"):
        return []
    if is_multi and isinstance(cell, str) and (printed := _PRINTED.fullmatch(cell)):
        cell = f"[{printed[1] or printed[2]}]"
    parsed = lists.parse_literal(cell)
    if isinstance(parsed, dict):
        return _of_object(parsed)
    # As text, a single label such as [0, 10] may be the name of an interval.
    is_list = isinstance(parsed, list) and (
        parsed is cell or len(parsed) < 2 or any(isinstance(own, str | dict) for own in parsed)
    )
    if is_list and any(isinstance(own, list | dict) and _is_span(own) for own in parsed):
        raise ValueError(
            "marks spans of the text, as for `task: tag`. This task needs labels of the whole text."
        )
    items = lists.items(role, parsed) if is_multi or is_list else [cell]
    vector = bits(items if len(items) > 1 else cell if names else None)
    is_ids = vector and len(set(vector)) == len(vector) and isinstance(parsed, list)
    if vector and (len(vector) > 2 or len(set(vector)) == 1 or (not is_multi and is_ids)):
        if names and len(items) > 1:
            raise ValueError(_wrong_length(len(vector), names))
        if len(items) > 1:
            raise ValueError(f"has a 0 or 1 for each label. {NAME_THE_PLACES}")
    if is_multi and names and len(names) == 2 and is_list and items in ([0], [1]):
        # Beside such a list of classes, [0, 1] would be read as a vector, and lose a label.
        raise ValueError(f"{_wrong_length(1, names)} For numbered classes, use data.relabel.")
    known = names or class_names
    return [class_name(item, known, layout) for item in items] if known else items


def has_no_label(role: Role, cell: Any, layout: FileLayout, is_numbered: bool = False) -> bool:
    """Returns whether the file or `data.no_label` says that nobody has labelled this row.

    `is_numbered` says that the column is a `ClassLabel` of `datasets`, where -1 is no label.
    """
    if isinstance(cell, Unlabelled) or (is_numbered and cell == -1):
        return True
    if role.kind == "category" and cell == [] and not isinstance(cell, Names):
        return True
    if isinstance(cell, list) and len(cell) < 2:
        cell = cell[0] if cell else ""
    return _says_no_label(cell, layout)


def _says_no_label(cell: Any, layout: FileLayout) -> bool:
    if not layout.no_label or isinstance(cell, list | dict):
        return False
    is_empty = cell is None or (isinstance(cell, float) and math.isnan(cell))
    text = "" if is_empty else str(cell).strip()
    number = _NUMBER.fullmatch(text)
    spellings = {text.casefold(), *(number.groups() if number else ())}
    return any(own.strip().casefold() in spellings for own in layout.no_label)


def _wrong_length(count: int, names: Sequence[str]) -> str:
    return f"has {counted(count, 'value')}, and data.label_names has {len(names)}. Make them agree."


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return "start" in item or "start_offset" in item
    return len(item) == 3 and isinstance(item[0], int) and isinstance(item[2], str)


def _of_object(cell: dict[str, Any]) -> list[Any]:
    """Reads Label Studio's `{"choices": [...]}`, or a yes or no for each label, as in spaCy."""
    if isinstance(choices := cell.get("choices", cell.get("taxonomy")), list):
        return [" > ".join(map(str, own)) if isinstance(own, list) else own for own in choices]
    marks = {name: is_marked(value) for name, value in cell.items()}
    if None in marks.values():
        raise ValueError(
            f"holds an object with {listing(map(str, cell))}. Give it a label, a list of labels, "
            "or a 0 or 1 for each label."
        )
    return [name for name, is_on in marks.items() if is_on]


def class_name(item: Any, names: Sequence[str], layout: FileLayout) -> Any:
    """Returns the name of a numbered class, unless `relabel` gives that number one."""
    text = str(int(item)) if isinstance(item, bool) else str(item).strip()
    number = _NUMBER.fullmatch(text)
    is_name = isinstance(item, str) and text in names
    if is_name or not number or number[1] in layout.relabel:
        if not number and not is_name and (vector := bits(text)):
            raise ValueError(_wrong_length(len(vector), names))
        return item
    if not 0 <= int(number[1]) < len(names):
        source = "data.label_names" if layout.label_names else "the file"
        raise ValueError(
            f"is {quote(text)}, but {source} names only the classes 0 to {len(names) - 1}. If it "
            "means that the row is not labelled, list it in data.no_label."
        )
    return names[int(number[1])]
