"""Reads the sentences of a CoNLL file."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from components.readers.base import HEAD_ROWS, Cells, Lines, Span, TextReader
from components.readers.conll.shape import MOST_TITLE_LINES, is_tag, shape_of
from schemas.errors import counted, quote
from schemas.sections.data import FileLayout

_LINES_SEEN = 5000
_PROPERTY = re.compile(r"#\s*([\w.-]+)\s+=(?:\s+(.*))?")

Sentence = tuple[list[tuple[int, list[str]]], dict[str, str]]
"""The number and the fields of each word's line, and what the comments say."""


class Conll(TextReader):
    """A row is a sentence, and each of its cells the list of one column's values.

    The words are called `tokens`, the entities' tags `tags`, and the other columns `column_N`,
    counted from 1. A comment such as `# intent = weather` is a further cell.
    """

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        with self.lines(self.start) as lines:
            head = list(itertools.islice(lines, _LINES_SEEN))
        if (shape := shape_of(head)) is None:
            message = "needs a word on each line, with as many columns on all. Check data.format."
            raise self.refusal(message)
        if layout.delimiter not in (None, shape.separator):
            raise self.refusal("is not separated by data.delimiter. Remove that key.")
        self._shape, self._first_line = shape, 1
        tags = shape.width - 1 if shape.tags is None else shape.tags
        names = {tags: "tags", shape.words: "tokens"}
        self._columns = layout.header or [
            names.get(n, f"column_{n + 1}") for n in range(shape.width)
        ]
        if len(self._columns) != shape.width:
            raise self.refusal(f"has {counted(shape.width, 'column')}. Name each in data.header.")
        self.usual = {"text": self._columns[shape.words]}
        self.usual |= {"label": self._columns[tags]} if tags != shape.words else {}
        self._skip_title(head)
        rows = itertools.islice(self.read(self.start), HEAD_ROWS)
        self.names = list(dict.fromkeys([*self._columns, *(n for own in rows for n in own.values)]))

    def spans(self, rows: int, size: int) -> list[Span]:
        # A numbered sentence is only known to end once the next has been begun.
        return super().spans(rows, size) if self._shape.sentences is None else [self.start]

    def scan(self, lines: Lines) -> Iterator[tuple[int, Sentence]]:
        words: list[tuple[int, list[str]]] = []
        properties: dict[str, str] = {}
        column, sentence = self._shape.sentences, ""
        for number, line in enumerate(lines, lines.next_line):
            fields = self._fields(line) if number >= self._first_line else []
            if self._is_comment(line, fields):
                found = _PROPERTY.fullmatch(line.strip("\ufeff \t\r\n"))
                if found and found[1] != "text":
                    properties["id" if found[1] == "sent_id" else found[1]] = found[2] or ""
                continue
            own = "" if column is None else "".join(fields[column : column + 1])
            if words and (not fields or own not in ("", sentence)):
                yield words[0][0], (words, properties)
                words, properties = [], {}
            sentence = own or sentence
            words += [(number, fields)] * bool(fields)
        if words:
            yield words[0][0], (words, properties)

    def cells(self, line: int, content: Sentence) -> Cells:
        words, width = content[0], self._shape.width
        values: dict[str, Any] = dict(content[1])
        for number, fields in (own for own in words if len(own[1]) != width):
            fault = (
                f"line {number:,}, {quote(' '.join(fields))}, has {counted(len(fields), 'column')} "
                f"where the others have {width}. Fix it."
            )
            return Cells(line, values, fault)
        columns = map(list, zip(*(fields for _, fields in words), strict=True))
        return Cells(line, values | dict(zip(self._columns, columns, strict=True)))

    def _fields(self, line: str) -> list[str]:
        shape, fields = self._shape, self._shape.fields(line)
        may_have_spaces = (shape.separator, shape.width, shape.tags) == (" ", 2, 1)
        if may_have_spaces and len(fields) > 2 and is_tag(fields[-1]) and fields[0] != "#":
            return [" ".join(fields[:-1]), fields[-1]]
        return fields

    def _is_comment(self, line: str, fields: Sequence[str]) -> bool:
        """A word may start with `#` too, and its line then looks like any other."""
        is_marked = bool(fields) and fields[0].startswith("#")
        return is_marked and bool(_PROPERTY.fullmatch(line.strip()) or not self._is_word(fields))

    def _is_word(self, fields: Sequence[str]) -> bool:
        shape = self._shape
        return len(fields) == shape.width and (shape.tags is None or is_tag(fields[shape.tags]))

    def _skip_title(self, head: Sequence[str]) -> None:
        """Passes over a title or a row of column names above the first word."""
        numbered = enumerate(map(self._fields, head), 1)
        above = itertools.takewhile(lambda own: not self._is_word(own[1]), numbered)
        title = [(n, fields) for n, fields in above if fields and not fields[0].startswith("#")]
        has_words = any(self._is_word(self._fields(line)) for line in head)
        if has_words and 0 < len(title) <= MOST_TITLE_LINES:
            self._first_line = title[-1][0] + 1
            self.warnings = [
                f"{self.path}:{n}: {quote(' '.join(own))} is no tagged word, and was passed over."
                for n, own in title
            ]
