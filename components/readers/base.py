"""The base classes and helpers that the readers of all formats share."""

import abc
import contextlib
import gzip
import io
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple, cast

from components.readers.resuming import resumed
from schemas.errors import InputError, Problem, listing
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
    number: int = 0
    """Its place below the header, from 1, where empty rows count too. 0 stands for `line`."""


class Unreadable(str):
    """A cell whose value cannot be had. As a text, it is what the file holds instead."""

    reason: str
    """Why, worded to follow the column's name."""

    def because(self, reason: str) -> "Unreadable":
        self.reason = reason
        return self


class Unlabelled(str):
    """An empty label cell of which the format itself says that nobody has labelled the row."""


@dataclass(frozen=True)
class Span:
    """A range of rows that a worker can read without reading the rest of the file."""

    position: Any
    """The offset of the first row. Its meaning depends on the reader."""
    line: int
    rows: int | None = None
    """The number of rows, or None to read to the end of the file."""
    number: int = 1
    """The `Cells.number` of the first row."""


class Reader(abc.ABC):
    """Reads one file. Creating a reader reads only the file's start, and it can be pickled."""

    names: list[str]
    """The column names."""
    start: Span
    class_names: Mapping[str, Sequence[str]] = {}
    """For each column of integer classes, their names according to the file's own metadata."""
    usual: Mapping[str, str] = {}
    """The column of a role according to the format. The spec's `columns` overrides it."""
    warnings: Sequence[str] = ()
    """What the reader passes over, for the user to know."""
    if_a_column_lacks = ""
    """Advice for this format, which follows the error about a missing column."""

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        """`wanted` names columns that the file should have, which helps to find its header."""
        self.path = path
        self.layout = layout
        self.paths = [path]
        """The paths of all the files that the reader reads."""
        self._key = uuid.uuid4().hex

    @abc.abstractmethod
    def read(self, span: Span) -> Iterator[Cells]:
        """Yields the rows in `span`, skipping empty ones."""

    @abc.abstractmethod
    def spans(self, rows: int, size: int) -> list[Span]:
        """Splits the file into spans of about `rows` rows, or `size` characters if sooner."""

    @property
    def name(self) -> str:
        """A short name of the file, as the ids of rows without one have it."""
        return os.path.basename(self.path.rstrip("/"))

    def place(self, line: int) -> tuple[str, int | None]:
        """Returns the file and the line that a message about a row cites."""
        return self.path, line

    def keep_spaces(self) -> None:  # noqa: B027 (most formats drop none)
        """Keeps the spaces at the start of a cell from now on, because offsets count them."""

    def within(self, cells: Mapping[str, Any]) -> str:
        """Returns the words that begin a message about a row, if many rows share its line."""
        return ""

    def refusal(self, message: str, line: int | None = None) -> InputError:
        """Returns an `InputError` that cites this file and `line`."""
        return InputError(Problem(message, self.path, line))

    def open(self) -> contextlib.AbstractContextManager[IO[bytes]]:
        """Opens the file in binary mode, decompressing it, and reports errors as bad input."""
        if self.path.lower().endswith((".gz", ".zip")):
            return resumed(self._key, lambda: open_bytes(self.path))
        return open_bytes(self.path)


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    """Opens a file, the content of a gzip file, or the one file in a zip archive."""
    try:
        with storage.open_file(path) as file:
            if path.lower().endswith(".zip"):
                archive = zipfile.ZipFile(file)
                yield archive.open(_only_member(archive, path))
            else:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_compressed(path) else file
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error) as error:
        kind = "gzip" if is_compressed(path) else "zip"
        message = f"is not a valid {kind} file ({error}). Compress it again."
        raise InputError(Problem(message, path)) from None
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror or error}.", path)) from None


def _only_member(archive: zipfile.ZipFile, path: str) -> zipfile.ZipInfo:
    found = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not os.path.basename(member.filename).startswith(".")
    ]
    if len(found) != 1:
        names = listing(member.filename for member in found) or "no file"
        raise InputError(Problem(f"holds {names}. Unpack it, and name what to read.", path))
    if found[0].flag_bits & 1 or found[0].compress_type not in (0, 8, 12, 14):
        raise InputError(Problem("has a password or a rare compression. Unpack it first.", path))
    return found[0]


def extension(path: str) -> str:
    """Returns the lower-cased extension of the file, or of what a `.gz` or `.zip` file holds."""
    if path.lower().endswith(".zip"):
        with open_bytes(path) as file:
            path = file.name
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def open_text(file: IO[bytes], layout: FileLayout, newline: str = "") -> io.TextIOWrapper:
    """Decodes a file. Bad bytes become surrogates, so that an error can name the row with them."""
    encoding = "utf-8-sig" if layout.encoding == "utf-8" else layout.encoding
    return io.TextIOWrapper(file, encoding, "surrogateescape", newline=newline)


class Lines:
    """Iterates over a text file's lines, with their line endings, from the start of a span."""

    def __init__(self, reader: Reader, file: IO[bytes], start: Span) -> None:
        self._reader = reader
        self._text = open_text(file, reader.layout, getattr(reader, "newline", ""))
        self._text.seek(start.position)
        self.next_line = start.line
        self.size = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._read():
            self.next_line += 1
            self.size += len(line)
            # BERT drops NUL anyway, and Python 3.10's `csv` refuses it.
            yield line.replace("\0", "")

    def span(self, number: int = 1) -> Span:
        """Returns a span that starts at the next line, with the row of this number."""
        return Span(self._text.tell(), self.next_line, number=number)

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

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        with self.open() as file:
            try:
                first = open_text(file, layout, "\n").readline(MAX_ROW_LENGTH + 1)
            except UnicodeError:
                first = ""  # Reading the lines reports it.
        self.newline = "" if self.ends_lines_with_cr(first) else "\n"
        """As for `open`: "\\n" if only LF and CRLF end a line, and "" if a lone CR does too."""

    def ends_lines_with_cr(self, first: str) -> bool:
        """Returns whether a lone CR ends a line, given the file's text up to its first LF."""
        return not first.endswith("\n")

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
                    yield Cells(line, cells.values, cells.fault, span.number + count - 1)
                if count == span.rows:
                    return

    def spans(self, rows: int, size: int) -> list[Span]:
        # Only a pass from the start can tell a line break inside quotes from one that ends a row.
        spans, start, count = [], self.start, 0
        with self.lines(start) as lines:
            for _ in self.scan(lines):
                count += 1
                if count >= rows or lines.size >= size:
                    spans.append(replace(start, rows=count))
                    start, count, lines.size = lines.span(start.number + count), 0, 0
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
