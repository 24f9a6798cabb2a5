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
    extension,
    is_decoded,
    not_decodable,
)
from schemas.errors import InputError, counted
from schemas.sections.data import FileLayout

csv.field_size_limit(MAX_ROW_LENGTH)

_INNER_CR = "\ud800"
"""Stands for a CR within a line while `csv` parses it. No decoded text has this lone surrogate."""
_ESCAPE_REMEDY = "The row seems to use a backslash as its escape character. Set data.escape: '\\'."


class _WithBackslashes(list[str]):
    """The cells of a row that has a backslash before a quote or a delimiter."""


class _Header(NamedTuple):
    merit: headers.Merit
    delimiter: str
    names: list[str]
    start: Span


class Delimited(TextReader):
    """A reader of delimited text that detects the delimiter, the quoting and the header row."""

    if_a_column_lacks = headers.IF_THERE_IS_NONE
    _skips_spaces = True

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        self._is_csv = layout.format == "csv" or extension(path) == ".csv"
        self._quotes_all = not self._is_csv and self._has_quoted_header()
        choices = layout.delimiter or (",;\t" if self._is_csv else "\t,;")
        found = [header for choice in choices for header in self._headers(choice, wanted)]
        if not found:
            raise self.refusal("is empty. It needs a header row and rows below it.")
        _, self.delimiter, self.names, self.start = max(found, key=lambda header: header.merit)
        if not is_decoded("".join(self.names)):
            raise self.refusal(not_decodable(layout), max(self.start.line - 1, 1))
        self._keys, self._width = headers.cell_keys(self.names), headers.width(self.names)

    def ends_lines_with_cr(self, first: str) -> bool:
        # Excel for Mac ends rows with CR, and breaks a line within a quoted cell with LF.
        is_in_cell = "\r" in first.rstrip("\r\n") and re.search(r'[,;\t\r]"(?:[^"]|"")*\Z', first)
        is_quoted = self.layout.quoted is not False and extension(self.path) != ".tsv"
        return super().ends_lines_with_cr(first) or bool(is_in_cell and is_quoted)

    def keep_spaces(self) -> None:
        """A space after a delimiter is still no text if the header has one, or a quote follows."""
        with self.lines(TextReader.start) as lines:
            above = list(itertools.islice(lines, self.start.line - 1))
            rows = "".join(itertools.islice(lines, HEAD_ROWS))
        has_padded_quote = re.search(f'{re.escape(self.delimiter)} +"[^"]', rows)
        is_header_padded = f"{self.delimiter} " in "".join(above[-1:])
        self._skips_spaces = is_header_padded or bool(has_padded_quote and self._is_quoted)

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
        comment, escape, line = self.layout.comment, self.layout.escape, 0
        # `csv` drops the escape character before any other, which would turn C:\dir into C:dir.
        idle = escape and re.compile(
            rf'(?s)({re.escape(escape)})(\1|["\r\n]|{re.escape(self.delimiter)})?'
        )
        has_cr = has_escapes = False

        def prepared() -> Iterator[str]:
            nonlocal has_cr, has_escapes
            for text in lines:
                if comment and lines.next_line == line + 1 and text.startswith(comment):
                    text = ""
                if "\r" in text and "\r" in (body := text.rstrip("\r\n")):
                    text, has_cr = body.replace("\r", _INNER_CR) + text[len(body) :], True
                if "\\" in text:
                    has_escapes |= '\\"' in text or f"\\{self.delimiter}" in text
                yield (
                    idle.sub(lambda found: found[1] + (found[2] or found[1]), text)
                    if idle
                    else text
                )

        rows = csv.reader(
            prepared(),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self._is_quoted else csv.QUOTE_NONE,
            escapechar=escape,
            skipinitialspace=self._skips_spaces and self.delimiter != " ",
            strict=True,
        )
        while True:
            line, has_cr, has_escapes = lines.next_line, False, False
            try:
                row = next(rows)
            except StopIteration:
                return
            except csv.Error as error:
                if "field limit" in str(error):
                    message = (
                        f"a cell starts here and is over {MAX_ROW_LENGTH:,} characters. Shorten or "
                        "remove it, or check where it ends."
                    )
                    raise self.refusal(message, line) from None
                remedy = self._quote_remedy(has_escapes)
                # If the open quote spans lines, we cannot tell how many rows it has swallowed.
                if lines.next_line > line + 1:
                    message = f"a quote opens here and is not closed properly. {remedy}"
                    raise self.refusal(message, line) from None
                yield line, f"a quoted cell is not closed properly. {remedy}"
                continue
            row = [cell.replace(_INNER_CR, "\r") for cell in row] if has_cr else row
            yield line, _WithBackslashes(row) if has_escapes else row

    def cells(self, line: int, content: list[str] | str) -> Cells | None:
        if isinstance(content, str):
            return Cells(line, {}, content)
        if headers.is_no_row(content, self.names):
            return None
        width, values = headers.width(content), dict(zip(self._keys, content, strict=False))
        if width <= len(self.names) and len(content) >= self._width:
            return Cells(line, values)
        remedy = f"Put a text that holds {self.delimiter!r} or a line break in double quotes"
        if isinstance(content, _WithBackslashes) and not self.layout.escape:
            remedy = _ESCAPE_REMEDY
        elif self.layout.quoted is False:
            remedy = (
                f"Quotes are off, so remove each {self.delimiter!r} and line break from its texts."
            )
        else:
            remedy += "." if self._is_quoted else ", and set data.quoted: true."
        return Cells(
            line,
            values,
            f"has {counted(width, 'cell')} where the header has {self._width}. {remedy}",
        )

    def _quote_remedy(self, has_escapes: bool) -> str:
        """Returns advice that fits the row. It never takes back what the spec has set."""
        if has_escapes and not self.layout.escape:
            return _ESCAPE_REMEDY
        if self.layout.escape:
            return f'Write a quote inside a quoted cell as {self.layout.escape}".'
        other_way = "" if self.layout.quoted else ", or set data.quoted: false"
        return f'Write a quote inside a quoted cell as ""{other_way}.'
