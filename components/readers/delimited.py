"""Reads CSV and TSV files."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from components.readers import headers
from components.readers.base import (
    HEAD_ROWS,
    MAX_ROW_LENGTH,
    Cells,
    Lines,
    Span,
    TextReader,
    is_decoded,
    not_decodable,
)
from schemas.errors import InputError, counted
from schemas.sections.data import FileLayout

csv.field_size_limit(MAX_ROW_LENGTH)

_QUOTE_REMEDY = 'Write a quote inside a quoted cell as "", or set data.quoted: false.'


class _Header(NamedTuple):
    merit: headers.Merit
    delimiter: str
    names: list[str]
    start: Span


class Delimited(TextReader):
    """A reader of delimited text that detects the delimiter, the quoting and the header row."""

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        self._is_csv = layout.format == "csv" or path.lower().endswith((".csv", ".csv.gz"))
        self._quotes_all = not self._is_csv and self._has_quoted_header()
        choices = layout.delimiter or (",;\t" if self._is_csv else "\t,;")
        found = [header for choice in choices for header in self._headers(choice, wanted)]
        if not found:
            raise self.refusal("is empty. It needs a header row and rows below it.")
        _, self.delimiter, self.names, self.start = max(found, key=lambda header: header.merit)
        if not is_decoded("".join(self.names)):
            raise self.refusal(not_decodable(layout), max(self.start.line - 1, 1))

    def _has_quoted_header(self) -> bool:
        """Returns whether the first line has quoted tab-separated names, as R writes them."""
        with self.lines(TextReader.start) as lines:
            cells = next(filter(str.strip, lines), "").strip().split("\t")
        return len(cells) > 1 and all(re.fullmatch('"[^"]*"', cell) for cell in cells)

    @property
    def _is_quoted(self) -> bool:
        usual = self.delimiter != "\t" or self._is_csv or self._quotes_all
        return usual if self.layout.quoted is None else self.layout.quoted

    def _headers(self, delimiter: str, wanted: Sequence[str]) -> Iterator[_Header]:
        self.delimiter = delimiter
        head = []
        with self.lines(TextReader.start) as lines:
            try:
                for _, row in itertools.islice(self.scan(lines), HEAD_ROWS):
                    if isinstance(row, list) and headers.width(row):
                        head.append(([name.strip() for name in row], lines.span()))
            except InputError:
                # With the wrong delimiter, valid quoting looks broken. `read` reports real errors.
                if not head:
                    raise
        rows = [row for row, _ in head]
        if self.layout.header:
            fitting = list(map(headers.width, rows)).count(len(self.layout.header))
            yield _Header((fitting,), delimiter, self.layout.header, TextReader.start)
            return
        for (row, after), merit in zip(head, headers.header_scores(rows, wanted), strict=True):
            yield _Header(merit, delimiter, row, after)

    def scan(self, lines: Lines) -> Iterator[tuple[int, list[str] | str]]:
        """Yields each row's line number with its cells, or with an error message."""
        comment, line = self.layout.comment, 0

        def uncommented() -> Iterator[str]:
            for text in lines:
                starts_row = lines.next_line == line + 1
                yield "" if comment and starts_row and text.startswith(comment) else text

        rows = csv.reader(
            uncommented(),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self._is_quoted else csv.QUOTE_NONE,
            skipinitialspace=self.delimiter != " ",
            strict=True,
        )
        while True:
            line = lines.next_line
            try:
                yield line, next(rows)
            except StopIteration:
                return
            except csv.Error:
                # If the open quote spans lines, we cannot tell how many rows it has swallowed.
                if lines.next_line > line + 1:
                    message = f"a quote opens here and is not closed properly. {_QUOTE_REMEDY}"
                    raise self.refusal(message, line) from None
                yield line, f"a quoted cell is not closed properly. {_QUOTE_REMEDY}"

    def cells(self, line: int, content: list[str] | str) -> Cells | None:
        if isinstance(content, str):
            return Cells(line, {}, content)
        if headers.is_no_row(content, self.names):
            return None
        width, values = headers.width(content), dict(zip(self.names, content, strict=False))
        named = headers.width(self.names)
        if width > len(self.names) or len(content) < named:
            fault = (
                f"has {counted(width, 'cell')} where the header has {named}. Put "
                f"a text that holds {self.delimiter!r} or a line break in double quotes"
                f"{'' if self._is_quoted else ', and set data.quoted: true'}."
            )
            return Cells(line, values, fault)
        return Cells(line, values)
