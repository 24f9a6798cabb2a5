"""Writes JSON Lines."""

from collections.abc import Iterable, Sequence
from typing import IO

from components.writers.base import Row, as_json


def write(file: IO[bytes], columns: Sequence[str], rows: Iterable[Row], scratch: str) -> None:
    """Writes each row as one object, with the keys that it has."""
    for row in rows:
        file.write(f"{as_json(dict(row))}\n".encode(errors="backslashreplace"))
