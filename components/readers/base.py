"""What the readers of all formats share."""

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
"""In characters."""
HEAD_ROWS = 100
"""How far into a file its header, or the keys of its objects, are looked for."""


class Cells(NamedTuple):
    """One row as the file has it, or why it cannot be read."""

    line: int
    values: dict[str, Any]
    fault: str | None = None


@dataclass(frozen=True)
class Span:
    """A run of rows that a worker can read without the rest of the file."""

    position: Any
    """Where its first row starts, in the reader's own terms."""
    line: int
    rows: int | None = None
    """None reads to the end."""


class Reader(abc.ABC):
    """One file. Making a reader looks at the file's head only, and a reader can be pickled."""

    names: list[str]
    """The columns."""
    start: Span

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        """`wanted` names columns that the file should have, which helps to find its header."""
        self.path = path
        self.layout = layout
        self.paths = [path]
        """All files that it reads."""

    @abc.abstractmethod
    def read(self, span: Span) -> Iterator[Cells]:
        """Skips empty rows."""

    @abc.abstractmethod
    def spans(self, rows: int, size: int) -> list[Span]:
        """Cuts the file into spans of about `rows` rows or `size` characters, whichever is less."""

    def refusal(self, message: str, line: int | None = None) -> InputError:
        return InputError(Problem(message, self.path, line))

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with storage.open_file(self.path) as file:
                yield (
                    cast(IO[bytes], gzip.GzipFile(fileobj=file))
                    if is_compressed(self.path)
                    else file
                )
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.refusal(f"is no whole gzip file ({error}). Compress it again.") from None
        except OSError as error:
            raise self.refusal(f"cannot be read: {error.strerror or error}.") from None


class Lines:
    """A text file's lines, with their endings, from a place that `span` gave."""

    def __init__(self, reader: Reader, file: IO[bytes], start: Span) -> None:
        encoding = reader.layout.encoding
        self._reader = reader
        # Undecodable bytes stay as surrogates, so that the row that has them can be named.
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
    """A format whose rows are runs of lines."""

    start = Span(0, 1)

    @abc.abstractmethod
    def scan(self, lines: Lines) -> Iterator[tuple[int, Any]]:
        """Gives each row's first line and raw content, taking no line beyond the row's end."""

    @abc.abstractmethod
    def cells(self, line: int, content: Any) -> Cells | None:
        """Gives None for what is no row."""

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
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def not_decodable(layout: FileLayout) -> str:
    return (
        f"is not valid {layout.encoding}. Save the file as UTF-8, or name its encoding in "
        "data.encoding (cp1252 and utf-16 are usual on Windows)."
    )


def fold(name: str) -> str:
    """Column names match whatever their letter case, spaces, hyphens and underscores."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())
