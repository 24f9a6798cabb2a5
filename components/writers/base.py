"""What the writers of all formats share."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import IO, Any

import numpy as np

Row = Mapping[str, Any]
Writer = Callable[[IO[bytes], Sequence[str], Iterable[Row], str], None]
"""Takes the open file, the column names, the rows, and a local folder for temporary files."""


class UnwritableError(Exception):
    """The rows do not fit the format. The message is worded to follow the file's name."""


def plain(value: Any) -> Any:
    """Returns a NumPy value as a built-in one, and any other value as it is."""
    if isinstance(value, np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.floating):
        # These are the fewest digits that read back as the same float32.
        return float(str(value))
    return value.item() if isinstance(value, np.generic) else value


def as_json(value: Any) -> str:
    """Returns a value's JSON. A date, or another value that JSON lacks, becomes its text."""
    return json.dumps(value, ensure_ascii=False, default=_for_json)


def cell_text(value: Any) -> str:
    """Returns a value as the text of one cell. A list or a mapping becomes its JSON."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return encodable(value)
    return (
        encodable(as_json(value)) if isinstance(value, list | tuple | dict | bool) else str(value)
    )


def encodable(text: str) -> str:
    """Spells out lone surrogates, which JSON input may hold and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _for_json(value: Any) -> Any:
    return plain(value) if isinstance(value, np.ndarray | np.generic) else cell_text(value)
