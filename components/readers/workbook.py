"""Reads one sheet of an Excel workbook. A row's "line" is its row number in the sheet."""

import contextlib
import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from components.readers import headers
from components.readers.base import HEAD_ROWS, Cells, Reader, Span, Unreadable, fold
from components.readers.values import as_text
from schemas.errors import listing, unknown
from schemas.sections.data import FileLayout

MAX_UNPACKED_BYTES = 2 << 30
_DAMAGED = (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, ValueError, EOFError)
_NOT_COMPUTED = (
    "is a formula whose result the file does not store. Open the workbook in a spreadsheet program "
    "and save it again, or write the value itself."
)


class _Header(NamedTuple):
    merit: headers.Merit
    sheet: str
    names: list[str]
    start: Span


class Workbook(Reader):
    if_a_column_lacks = headers.IF_THERE_IS_NONE

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        with self._book() as book:
            found = [best for sheet in self._sheets(book) if (best := self._header(sheet, wanted))]
        if not found:
            raise self.refusal("is empty. It needs a header row and rows below it.")
        merit, self._sheet, self.names, self.start = max(found, key=lambda header: header.merit)
        rivals = [header.sheet for header in found if header.merit[0] == merit[0]]
        if len(rivals) > 1 and (merit[0] or layout.header):
            message = f"the sheets {listing(rivals)} all have the columns. Name one in data.sheet."
            raise self.refusal(message)
        self.sheets = [self._sheet, *(own.sheet for own in found if own.sheet != self._sheet)]
        """The sheets that have rows. The first is the one that is read."""

    def read(self, span: Span) -> Iterator[Cells]:
        keys = headers.cell_keys(self.names)
        with self._book() as book, contextlib.closing(self._formulas(span.line)) as formulas:
            # XlsxWriter stores 0 for each formula, and asks for them to be computed on loading.
            zero_is_real = not self._awaits_calculation()
            for line, cells in _cells(book[self._sheet], span.line):
                row = [_value(cell) for cell in cells]
                if unsure := [n for n, cell in enumerate(cells) if _is_unsure(cell, zero_is_real)]:
                    written = next(own for at, own in formulas if at == line)
                    for n in (n for n in unsure if written[n].data_type == "f"):
                        formula = getattr(written[n].value, "text", written[n].value)
                        row[n] = Unreadable(formula or "=").because(_NOT_COMPUTED)
                texts = list(map(as_text, row))
                texts = texts[: headers.width(texts)]
                texts += [""] * (len(self.names) - len(texts))
                if not headers.is_no_row(texts, self.names):
                    keys = keys if len(keys) >= len(texts) else headers.cell_keys(keys, len(texts))
                    values = dict(zip(keys[: len(texts)], [*row, *texts[len(row) :]], strict=False))
                    yield Cells(line, values, None, line - self.start.line + 1)

    def spans(self, rows: int, size: int) -> list[Span]:
        """Returns a single span, because a sheet can only be read from its start."""
        return [self.start]

    def _sheets(self, book: Any) -> list[Any]:
        name = self.layout.sheet
        if name is None:
            return [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if named := [sheet for sheet in book.worksheets if fold(sheet.title) == fold(name)]:
            return named
        raise self.refusal(unknown("sheet", name, book.sheetnames))

    def _header(self, sheet: Any, wanted: Sequence[str]) -> _Header | None:
        head = {line: row for line, row in itertools.islice(_rows(sheet, 1), HEAD_ROWS) if row}
        if head and self.layout.header:
            return _Header((0,), sheet.title, self.layout.header, Span(0, 1))
        names = [[name.strip() for name in row] for row in head.values()]
        rated = (
            _Header(merit, sheet.title, row, Span(0, line + 1))
            for merit, row, line in zip(
                headers.header_scores(names, wanted), names, head, strict=True
            )
        )
        return max(rated, key=lambda header: header.merit, default=None)

    def _formulas(self, first: int) -> Generator[tuple[int, Sequence[Any]], None, None]:
        """Yields the rows with their formulas. The file is opened only if one is asked for."""
        with self._book(data_only=False) as book:
            yield from _cells(book[self._sheet], first)

    def _awaits_calculation(self) -> bool:
        with self.open() as file, contextlib.suppress(KeyError):
            settings = zipfile.ZipFile(file).read("xl/workbook.xml")
            return bool(re.search(rb'fullCalcOnLoad="(1|true)"', settings))
        return False

    @contextlib.contextmanager
    def _book(self, data_only: bool = True) -> Iterator[Any]:
        with self.open() as file, warnings.catch_warnings():
            # openpyxl warns about styles and validation rules, which do not affect the values.
            warnings.filterwarnings("ignore", module="openpyxl")
            try:
                size = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
                if size > MAX_UNPACKED_BYTES:
                    raise self.refusal("unpacks to over 2 GiB. Save its sheet as CSV.")
                yield openpyxl.load_workbook(file, read_only=True, data_only=data_only)
            except _DAMAGED:
                remedy = "Save it again as .xlsx, without a password."
                raise self.refusal(f"is not a valid Excel workbook. {remedy}") from None


def _cells(sheet: Any, first: int) -> Iterator[tuple[int, Sequence[Any]]]:
    # Some programs store wrong sheet dimensions, and rows beyond them would be lost.
    sheet.reset_dimensions()
    return enumerate(sheet.iter_rows(min_row=first), first)


def _rows(sheet: Any, first: int) -> Iterator[tuple[int, list[str]]]:
    for line, cells in _cells(sheet, first):
        row = [as_text(_value(cell)) for cell in cells]
        yield line, row[: headers.width(row)]


def _value(cell: Any) -> Any:
    if cell.data_type == "e":
        reason = f"holds the error {cell.value}, and no value. Fix the cell, or remove the row."
        return Unreadable(cell.value).because(reason)
    if isinstance(cell.value, str):
        return unescape(cell.value)
    if type(cell.value) is int and cell.has_style and re.fullmatch("00+", cell.number_format):
        return (
            f"{cell.value:0{len(cell.number_format)}}"  # An id such as 007, as the sheet shows it.
        )
    return "" if cell.value is None else cell.value


def _is_unsure(cell: Any, zero_is_real: bool) -> bool:
    """Returns whether the cell may be a formula that was never computed."""
    if cell is EMPTY_CELL or cell.data_type != "n":
        return False
    return cell.value is None or (cell.value == 0 and not zero_is_real)
