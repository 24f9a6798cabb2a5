"""Writes an Excel workbook of one sheet."""

import contextlib
import datetime
import errno
import math
import os
import re
import shutil
import zipfile
from collections.abc import Iterable, Sequence
from typing import IO, Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter
from openpyxl.writer.excel import ExcelWriter

from components.writers.base import Row, UnwritableError, cell_text, plain
from schemas.errors import quote

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
_EXACT_INTEGERS = 10**15
_REMEDY = "Write a .csv or .parquet file instead."
# The format spells a character that XML forbids as _x001B_, so a text that looks so is escaped too.
_ESCAPED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write(file: IO[bytes], columns: Sequence[str], rows: Iterable[Row], scratch: str) -> None:
    """Writes the rows below a frozen header. Texts are stored as texts, never as formulas."""
    if len(columns) > MAX_COLUMNS:
        raise UnwritableError(f"a sheet holds up to {MAX_COLUMNS:,} columns. {_REMEDY}")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    stream = iter(rows)
    first = [row for _, row in zip(range(100), stream, strict=False)]
    for index, name in enumerate(columns, 1):
        longest = max(len(cell_text(value)) for value in [name, *(row.get(name) for row in first)])
        sheet.column_dimensions[get_column_letter(index)].width = min(max(longest + 2, 10), 80)
    try:
        header = [_text_cell(sheet, name, name, 1) for name in columns]
        for cell in header:
            cell.font = Font(name="Calibri", size=11, bold=True)
        sheet.append(header)
        for line, row in enumerate((row for part in (first, stream) for row in part), 2):
            check_row_count(line - 1)
            sheet.append([_cell(sheet, plain(row.get(name)), name, line) for name in columns])
        # A zip file needs to seek, which a file at a URI cannot.
        packed = os.path.join(scratch, "book.xlsx")
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            ExcelWriter(book, archive).write_data()
    except BaseException as error:
        # Left open, the sheet's generators would print tracebacks when they are collected.
        with contextlib.suppress(Exception):
            sheet.close()
        # openpyxl writes through lxml, which reports a full disk by a name such as IO_ENOSPC.
        if isinstance(error, Exception) and re.fullmatch(r"IO_E?[A-Z]+", str(error)):
            number = getattr(errno, str(error).removeprefix("IO_"), errno.EIO)
            raise OSError(number, os.strerror(number)) from None
        raise
    with open(packed, "rb") as source:
        shutil.copyfileobj(source, file)


def check_row_count(count: int) -> None:
    """Raises `UnwritableError` if a sheet cannot hold `count` rows below its header."""
    if count > MAX_ROWS:
        raise UnwritableError(f"a sheet holds up to {MAX_ROWS:,} rows. {_REMEDY}")


def _cell(sheet: Any, value: Any, column: str, line: int) -> Any:
    is_number = isinstance(value, int | float) and (
        abs(value) < _EXACT_INTEGERS if isinstance(value, int) else math.isfinite(value)
    )
    is_date = isinstance(value, datetime.date) and not getattr(value, "tzinfo", None)
    if is_number or (is_date and value.year >= 1900):
        return value
    return _text_cell(sheet, text, column, line) if (text := cell_text(value)) else None


def _text_cell(sheet: Any, text: str, column: str, line: int) -> Any:
    stored = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(stored.encode("utf-16-le")) > 2 * MAX_CELL_LENGTH:
        raise UnwritableError(
            f"{quote(column)} in row {line:,} has {len(text):,} characters, and a cell holds up to "
            f"{MAX_CELL_LENGTH:,}. {_REMEDY}"
        )
    cell = WriteOnlyCell(sheet, stored)
    cell.data_type = "s"
    if text.startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True  # It then stays text when someone edits it, too.
    return cell
