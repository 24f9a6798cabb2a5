"""The base classes and helpers that the readers of all formats share."""

import abc
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, cast

from schemas.errors import InputError, Problem
from schemas.sections.data import FileLayout
from trainer.io import storage

MAX_ROW_LENGTH = 32 << 20
"""The maximum length of a row in characters."""
HEAD_ROWS = 100
"""How many rows are searched for a file's header, or for the keys of its JSON objects."""


class Cells(NamedTuple):
    """One row's raw values by column. `fault` says why the row cannot be read, if it cannot."""

    line: int
    values: dict[str, Any]
    fault: str | None = None


@dataclass(frozen=True)
class Span:
    """A range of rows that a worker can read without reading the rest of the file."""

    position: Any
    """The offset of the first row. Its meaning depends on the reader."""
    line: int
    rows: int | None = None
    """The number of rows, or None to read to the end of the file."""


class Reader(abc.ABC):
    """Reads one file. Creating a reader reads only the file's start, and it can be pickled."""

    names: list[str]
    """The column names."""
    start: Span

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        """`wanted` names columns that the file should have, which helps to find its header."""
        self.path = path
        self.layout = layout
        self.paths = [path]
        """The paths of all the files that the reader reads."""

    @abc.abstractmethod
    def read(self, span: Span) -> Iterator[Cells]:
        """Yields the rows in `span`, skipping empty ones."""

    @abc.abstractmethod
    def spans(self, rows: int, size: int) -> list[Span]:
        """Splits the file into spans of about `rows` rows, or `size` characters if sooner."""

    def refusal(self, message: str, line: int | None = None) -> InputError:
        """Returns an `InputError` that cites this file and `line`."""
        return InputError(Problem(message, self.path, line))

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Opens the file in binary mode, decompressing gzip, and reports errors as bad input."""
        try:
            with storage.open_file(self.path) as file:
                yield (
                    cast(IO[bytes], gzip.GzipFile(fileobj=file))
                    if is_compressed(self.path)
                    else file
                )
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.refusal(f"is not a valid gzip file ({error}). Compress it again.") from None
        except OSError as error:
            raise self.refusal(f"cannot be read: {error.strerror or error}.") from None


class Lines:
    """Iterates over a text file's lines, with their line endings, from the start of a span."""

    def __init__(self, reader: Reader, file: IO[bytes], start: Span) -> None:
        encoding = reader.layout.encoding
        self._reader = reader
        # Keep undecodable bytes as surrogates, so that the error can name the row that has them.
        self._text = io.TextIOWrapper(
            file, "utf-8-sig" if encoding == "utf-8" else encoding, "surrogateescape", newline=""
        )
        self._text.seek(start.position)
        self.next_line = start.line
        self.size = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._read():
            self.next_line += 1
            self.size += len(line)
            # BERT drops NUL anyway, and Python 3.10's `csv` refuses it.
            yield line.replace("\0", "")

    def span(self) -> Span:
        """Returns a span that starts at the next line."""
        return Span(self._text.tell(), self.next_line)

    def _read(self) -> str:
        try:
            line = self._text.readline(MAX_ROW_LENGTH + 1)
        except UnicodeError:
            raise self._reader.refusal(not_decodable(self._reader.layout), self.next_line) from None
        if len(line) > MAX_ROW_LENGTH:
            message = f"a row is over {MAX_ROW_LENGTH:,} characters. Shorten or remove it."
            raise self._reader.refusal(message, self.next_line)
        return line


class TextReader(Reader):
    """A reader of a format in which each row is one or more lines of text."""

    start = Span(0, 1)

    @abc.abstractmethod
    def scan(self, lines: Lines) -> Iterator[tuple[int, Any]]:
        """Yields each row's first line number and raw content, without reading past its end."""

    @abc.abstractmethod
    def cells(self, line: int, content: Any) -> Cells | None:
        """Parses content from `scan`. Returns None if it is not a data row, like a blank line."""

    @contextlib.contextmanager
    def lines(self, start: Span) -> Iterator[Lines]:
        with self.open() as file:
            yield Lines(self, file, start)

    def read(self, span: Span) -> Iterator[Cells]:
        with self.lines(span) as lines:
            for count, (line, content) in enumerate(self.scan(lines), 1):
                if cells := self.cells(line, content):
                    yield cells
                if count == span.rows:
                    return

    def spans(self, rows: int, size: int) -> list[Span]:
        # Only a pass from the start can tell a line break inside quotes from one that ends a row.
        spans, start, count = [], self.start, 0
        with self.lines(start) as lines:
            for _ in self.scan(lines):
                count += 1
                if count >= rows or lines.size >= size:
                    spans.append(Span(start.position, start.line, count))
                    start, count, lines.size = lines.span(), 0, 0
        return [*spans, start] if count else spans


def is_compressed(path: str) -> bool:
    return path.lower().endswith(".gz")


def is_decoded(text: str) -> bool:
    """Returns whether `text` is free of the surrogates that stand for undecodable bytes."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def not_decodable(layout: FileLayout) -> str:
    """Returns the error message for a file that is not in the layout's encoding."""
    return (
        f"is not valid {layout.encoding}. Save the file as UTF-8, or name its encoding in "
        "data.encoding (cp1252 and utf-16 are usual on Windows)."
    )


def fold(name: str) -> str:
    """Normalises a column name, so that letter case, `-`, `_` and extra spaces do not matter."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())
