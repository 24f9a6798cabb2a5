"""Converts a raw cell from any file format to the value that its role needs."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from components.readers import label_cells, lists
from components.readers.base import Unreadable, is_decoded, not_decodable
from components.readers.parses import check_parse
from schemas.errors import quote
from schemas.roles import Role
from schemas.sections.data import FileLayout
from schemas.spans import Annotation

MAX_LABEL_LENGTH = 1000
NO_NUMBER = {"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_ANSWERS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def as_text(cell: Any) -> str:
    """Returns the cell as a CSV file would hold it, so that all formats are read alike."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    return str(cell)


def spelled(value: Any) -> str:
    """Returns a role's value as an unabridged string, for hashing."""
    return value.tobytes().hex() if isinstance(value, np.ndarray) else str(value)


def as_name(text: str) -> str:
    """Normalises a label or the name of a slice.

    `1.0` becomes `1`, because pandas writes an integer column as floats if it has missing values.
    """
    name = text.strip()
    whole = name.endswith("0") and re.fullmatch(r"(-?\d+)[.,]0{1,2}", name)
    return whole[1] if whole else name


def label_name(text: str, layout: FileLayout) -> str:
    """Returns a label as it is spelled before `relabel` and `label_case` apply."""
    return text.strip() if layout.label_decimals == "keep" else as_name(text)


def role_value(role: Role, cell: Any, layout: FileLayout) -> Any:
    """Converts a cell to the value of `role`.

    Raises:
        ValueError: If the cell is invalid. The message is worded to follow the column's name.
    """
    if isinstance(cell, Unreadable) and not (role.kind == "measure" and cell == "#N/A"):
        raise ValueError(cell.reason)
    if role.kind == "array":
        return lists.array(role, cell)
    if role.name == "label" and role.is_category:
        return label_value(role, label_cells.written_labels(role, cell, layout), layout)
    if role.kind not in ("texts", "categories"):
        return _single(role, cell, layout)
    return _joined(role, lists.items(role, cell), layout)


def label_value(role: Role, written: Sequence[Any], layout: FileLayout) -> str:
    """Converts what `label_cells.written_labels` has found in a cell to the value of `role`."""
    if role.kind == "categories":
        return _joined(role, written, layout)
    if len(written) > 1:
        raise ValueError(
            f"holds a list of {len(written)} labels. Give it one value, or set task.multi_label: "
            "true."
        )
    return str(_single(role, written[0] if written else "", layout))


def category_names(role: Role, value: str) -> list[str]:
    """Returns the non-empty category names in a role's value."""
    if role.kind == "entities":
        return sorted({span.label for span in Annotation.parse(value).spans})
    return list(filter(None, value.split("\n") if role.kind == "categories" else [value]))


def _joined(role: Role, items: Sequence[Any], layout: FileLayout) -> str:
    lines = [re.sub("[\r\n]+", " ", str(_single(role, item, layout))) for item in items]
    return "\n".join(lines if role.is_text else sorted(set(lines) - {""}))


def _single(role: Role, cell: Any, layout: FileLayout) -> str | float:
    if isinstance(cell, list | dict):
        raise ValueError("holds a list or an object. Give it one value.")
    text = as_text(cell)
    if not is_decoded(text):
        raise ValueError(not_decodable(layout))
    if role.kind == "parse":
        check_parse(text)
    if role.is_text:
        return text
    if role.name == "label" and layout.relabel:
        text = layout.relabel.get(text.strip(), layout.relabel.get(label_name(text, layout), text))
    name = label_name(text, layout) if role.name == "label" else as_name(text)
    if role.kind == "measure" and name.casefold() in NO_NUMBER:
        return math.nan
    may_be_empty = role.may_be_missing or role.kind == "categories"
    if not name and not may_be_empty and (role.required or role.kind == "grade"):
        raise ValueError(f"is empty. Give the row a {role.name}, or remove the row.")
    if role.is_number:
        return _number(role, text.strip())
    if role.kind == "id":
        # A binary float has no spelling of its own. pandas makes one of an integer beside a gap.
        return name if not name or type(cell) is float else text
    if len(name) > MAX_LABEL_LENGTH:
        raise ValueError(f"is over {MAX_LABEL_LENGTH:,} characters. Is it the right column?")
    return name.lower() if layout.label_case == "lower" else name


def _number(role: Role, text: str) -> float:
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(
            f"is {quote(text)}, whose comma may mark decimals or thousands. Write "
            f"{text.replace(',', '.')} or {text.replace(',', '')}."
        )
    takes_words = role.kind in ("grade", "binary", "measure")
    try:
        number = float(_ungrouped(text).replace(",", "."))
    except ValueError:
        number = _ANSWERS.get(text.lower(), math.nan) if takes_words else math.nan
    if role.kind == "binary" and number not in (0, 1):
        raise ValueError(f"is {quote(text)}. Write 1 or 0, true or false, or yes or no.")
    if role.kind == "weight" and not 0 <= number < 1e30:
        raise ValueError(f"is {quote(text)}. A weight is a number, 0 or more.")
    if not abs(number) < 1e30:
        raise ValueError(f"is {quote(text)}. It must be a number, such as 0 or 1.")
    return number


def _ungrouped(text: str) -> str:
    """Removes thousands separators, where they cannot be mistaken for a decimal mark."""
    plain = unicodedata.normalize("NFKC", text).replace("−", "-")
    grouped = re.fullmatch(r"[-+]?\d{1,3}([., '])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", plain)
    is_clear = grouped and (grouped[1] in " '" or grouped[2] or grouped[3])
    return plain.replace(grouped[1], "") if grouped and is_clear else plain


def document_text(values: Mapping[str, str | float]) -> str:
    """Returns the document's text with its title in front, as in BEIR."""
    title = str(values.get("title", "")).strip()
    return f"{title} {values['document']}" if title else str(values["document"])
