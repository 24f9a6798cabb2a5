"""Reads one sheet of an Excel workbook. A row's "line" is its row number in the sheet."""

import contextlib
import itertools
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import openpyxl
from openpyxl.utils.escape import unescape

from components.readers import headers
from components.readers.base import HEAD_ROWS, Cells, Reader, Span, fold
from components.readers.values import as_text
from schemas.errors import listing, unknown
from schemas.sections.data import FileLayout

MAX_UNPACKED_BYTES = 2 << 30
_DAMAGED = (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, ValueError, EOFError)


class _Header(NamedTuple):
    merit: headers.Merit
    sheet: str
    names: list[str]
    start: Span


class Workbook(Reader):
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

    def read(self, span: Span) -> Iterator[Cells]:
        with self._book() as book:
            for line, row in _rows(book[self._sheet], span.line):
                row += [""] * (len(self.names) - len(row))
                if not headers.is_no_row(row, self.names):
                    yield Cells(line, dict(zip(self.names, row, strict=False)))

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

    @contextlib.contextmanager
    def _book(self) -> Iterator[Any]:
        with self.open() as file, warnings.catch_warnings():
            # openpyxl warns about styles and validation rules, which do not affect the values.
            warnings.filterwarnings("ignore", module="openpyxl")
            try:
                size = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
                if size > MAX_UNPACKED_BYTES:
                    raise self.refusal("unpacks to over 2 GiB. Save its sheet as CSV.")
                yield openpyxl.load_workbook(file, read_only=True, data_only=True)
            except _DAMAGED:
                remedy = "Save it again as .xlsx, without a password."
                raise self.refusal(f"is not a valid Excel workbook. {remedy}") from None


def _rows(sheet: Any, first: int) -> Iterator[tuple[int, list[str]]]:
    # Some programs store wrong sheet dimensions, and rows beyond them would be lost.
    sheet.reset_dimensions()
    for line, cells in enumerate(sheet.iter_rows(min_row=first, values_only=True), first):
        row = [unescape(as_text(cell)) for cell in cells]
        yield line, row[: headers.width(row)]
