"""Writes CSV and TSV files that spreadsheets open rightly."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from typing import IO, Any

from components.writers.base import Row, cell_text, plain

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?([eE][-+]?\d+)?")


def write_csv(file: IO[bytes], columns: Sequence[str], rows: Iterable[Row], scratch: str) -> None:
    """Writes comma-separated cells."""
    _write(file, columns, rows, ",", csv.QUOTE_MINIMAL)


def write_tsv(file: IO[bytes], columns: Sequence[str], rows: Iterable[Row], scratch: str) -> None:
    """Writes tab-separated cells. The quoted header tells Weft's reader that quotes are in use."""
    _write(file, columns, rows, "\t", csv.QUOTE_ALL)


def guarded(text: str) -> str:
    """Puts an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    """Returns the text that `guarded` was given."""
    return text[1:] if text.startswith("'") and guarded(text[1:]) == text else text


def _write(
    file: IO[bytes], columns: Sequence[str], rows: Iterable[Row], mark: str, header_quoting: Any
) -> None:
    # Without a byte-order mark, Excel reads UTF-8 in the system's legacy encoding.
    text = codecs.getwriter("utf-8-sig")(file)
    csv.writer(text, delimiter=mark, quoting=header_quoting).writerow(map(_cell, columns))
    cells = ([_cell(row.get(name)) for name in columns] for row in rows)
    csv.writer(text, delimiter=mark).writerows(cells)


def _cell(value: Any) -> str:
    # Python 3.10's `csv` refuses NUL.
    return guarded(cell_text(plain(value)).replace("\0", ""))
