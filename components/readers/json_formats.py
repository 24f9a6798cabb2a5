"""Reads JSON Lines and JSON arrays, including Label Studio's exports. Both are streamed."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO, Any

from components.readers import label_studio
from components.readers.base import (
    HEAD_ROWS,
    MAX_ROW_LENGTH,
    Cells,
    Reader,
    Span,
    is_decoded,
    not_decodable,
    open_text,
)
from components.readers.line_formats import OneRowALine
from schemas.sections.data import FileLayout

_CHUNK = 1 << 16
_TASKS_SEARCHED = 100_000
_WRAPPERS = ("data", "rows", "records", "items", "examples", "results", "dataset", "train")
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_PLAIN = json.JSONDecoder(strict=False)
_SPELLING = json.JSONDecoder(strict=False, parse_float=str)


class Written(float):
    """A JSON number that remembers its spelling, since `1.10` may be an id or a code."""

    text = ""

    def __str__(self) -> str:
        return self.text


class _Objects(Reader):
    """What the readers of JSON objects share."""

    def _find_names(self, if_empty: str) -> None:
        self._has_tasks = False
        head = list(itertools.islice(self.read(self.start), HEAD_ROWS))
        if not head:
            raise self.refusal(if_empty)
        sound = [cells.values for cells in head if not cells.fault]
        if sum(map(label_studio.is_task, sound)) > len(sound) / 2:
            tasks = itertools.islice(self.read(self.start), _TASKS_SEARCHED)
            annotated = (own.values for own in tasks if label_studio.results(own.values))
            found = list(itertools.islice(annotated, HEAD_ROWS))
            self._controls, self.usual = label_studio.controls(found), label_studio.roles(found)
            self._has_tasks = True
            sound = list(map(self._flat, sound))
        self.names = list(dict.fromkeys(name for values in sound for name in values))
        if not self.names:
            raise self.refusal(head[0].fault or "has only empty objects.", head[0].line)

    def _flat(self, values: dict[str, Any]) -> dict[str, Any]:
        is_task = self._has_tasks and label_studio.is_task(values)
        return label_studio.as_row(values, self._controls) if is_task else values


class JsonLines(_Objects, OneRowALine):
    """Reads a JSON object from each line."""

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        self._find_names("is empty. It needs one JSON object a line.")

    def cells(self, line: int, content: str) -> Cells | None:
        # Concatenated files may have a byte-order mark on any line.
        text = content.lstrip("\ufeff").strip()
        if not text:
            return None
        remedy = "Write one object a line."
        try:
            values = _PLAIN.decode(text)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too large a value")
            fault = f"is not valid JSON ({reason}). {remedy}"
            return Cells(line, {}, fault if is_decoded(text) else not_decodable(self.layout))
        if pair := _of_pair(values):
            return Cells(line, pair)
        if not isinstance(values, dict):
            return Cells(line, {}, f"is not a JSON object. {remedy}")
        return Cells(line, self._flat(_with_spellings(values, text, 0)))


class JsonArray(_Objects):
    """Reads the objects of an array, or objects that follow each other, however they are indented.

    The array may be the value of a key, as in `{"data": [...]}`, if no other array comes before it.
    A row's line is the one on which its object starts.
    """

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        self.start = Span((0, 0, 0), 1)
        self._is_wrapped = False
        with self._cursor(self.start) as cursor:
            inner = cursor.wrapped_array(wanted)
        if inner:
            self.start, self._is_wrapped = inner, True
        self._find_names("has no rows. It needs a JSON array of objects.")

    def read(self, span: Span) -> Iterator[Cells]:
        with self._cursor(span) as cursor:
            rows = itertools.islice(cursor.values(self._is_wrapped), span.rows)
            for number, (line, value) in enumerate(rows, span.number):
                if isinstance(value, dict):
                    yield Cells(line, self._flat(value), None, number)
                elif pair := _of_pair(value):
                    yield Cells(line, pair, None, number)
                elif value is not None:
                    fault = 'is not a JSON object. Write each row as one, such as {"text": "..."}.'
                    yield Cells(line, {}, fault, number)

    def spans(self, rows: int, size: int) -> list[Span]:
        spans, start, count = [], self.start, 0
        with self._cursor(start) as cursor:
            for _ in cursor.values(self._is_wrapped):
                count += 1
                if count >= rows or cursor.size >= size:
                    spans.append(replace(start, rows=count))
                    start, count, cursor.size = cursor.span(start.number + count), 0, 0
        return [*spans, start] if count else spans

    @contextlib.contextmanager
    def _cursor(self, span: Span) -> Iterator["_Cursor"]:
        with self.open() as file:
            yield _Cursor(self, file, span)


class _Cursor:
    """Moves through a JSON file, and holds only the text of the current value and one chunk.

    A position is the file's offset of a chunk, the characters into it, and the open arrays.
    """

    def __init__(self, reader: Reader, file: IO[bytes], start: Span) -> None:
        self._reader, self._file = reader, open_text(file, reader.layout)
        offset, skipped, self._depth = start.position
        self._file.seek(offset)
        self._text, self._at, self._line, self.size = "", 0, start.line, 0
        self._extend(skipped)
        self._at = skipped

    def span(self, number: int) -> Span:
        position = (self._offset, self._at - self._chunk_start, self._depth)
        return Span(position, self._line, number=number)

    def values(self, is_wrapped: bool) -> Iterator[tuple[int, Any]]:
        """Yields each value with its line. `is_wrapped` stops it at the end of the open array."""
        while mark := self._next_mark():
            if mark == ("]" if self._depth else "["):
                self._move(self._at + 1)
                self._depth ^= 1
                if is_wrapped:
                    return self._check_rest()
            else:
                yield self._line, self._value()
        if self._depth:
            message = "ends before its array does, so it may be cut off. Export or copy it again."
            raise self._reader.refusal(message, self._line)
        return None

    def wrapped_array(self, wanted: Sequence[str]) -> Span | None:
        """Returns the start of the rows if the file is an object that only wraps their array."""
        if self._next_mark() != "{":
            return None
        self._move(self._at + 1)
        while self._next_mark() == '"':
            key = self._value()
            if key in wanted or key == "text" or self._next_mark() != ":":
                return None
            self._move(self._at + 1)
            if self._next_mark() == "[":
                self._move(self._at + 1)
                self._depth = 1
                is_rows = key.lower() in _WRAPPERS and self._next_mark() == "{"
                return self.span(1) if is_rows else None
            self._value()
        return None

    def _check_rest(self) -> None:
        """Refuses further rows after a wrapped array, which would otherwise go unread."""
        while (mark := self._next_mark()) and mark != "}":
            key = self._value()
            self._move(self._at + (self._next_mark() == ":"))
            value = self._next_mark() and self._value()
            if isinstance(value, list) and value and isinstance(value[0], dict):
                message = f"has a second array, {json.dumps(key)}. Save each in a file of its own."
                raise self._reader.refusal(message, self._line)
        self._move(self._at + len(mark))
        if self._next_mark():
            message = "goes on after the object that holds its rows. Save them as one array."
            raise self._reader.refusal(message, self._line)

    def _next_mark(self) -> str:
        """Moves to the next character that is no space or comma, and returns it."""
        while True:
            self._move(_BETWEEN.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        while True:
            try:
                value, end = _PLAIN.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # Where the chunk ends within a string, the error is at the string's start.
                is_cut = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if is_cut and self._extend(len(self._text) - self._at):
                    continue
                raise self._invalid(error.msg, error.pos) from None
            except (ValueError, RecursionError):
                raise self._invalid("too large a value", self._at) from None
            # A number that ends with the chunk may go on in the next.
            if end == len(self._text) and isinstance(value, int | float) and self._extend():
                continue
            if isinstance(value, dict):
                value = _with_spellings(value, self._text, self._at)
            self._move(end)
            return value

    def _invalid(self, reason: str, at: int) -> Exception:
        line = self._line + self._text.count("\n", self._at, at)
        if not is_decoded(self._text[self._at : at + 1]):
            return self._reader.refusal(not_decodable(self._reader.layout), line)
        return self._reader.refusal(f"is not valid JSON ({reason}). Fix it here.", line)

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self.size += to - self._at
        self._at = to

    def _extend(self, count: int = 0) -> bool:
        """Drops the text behind the cursor and reads on. At the file's end it returns False."""
        kept = len(self._text) - self._at
        if kept > MAX_ROW_LENGTH:
            message = f"a row is over {MAX_ROW_LENGTH:,} characters. Shorten or remove it."
            raise self._reader.refusal(message, self._line)
        try:
            offset = self._file.tell()
            chunk = self._file.read(max(count, _CHUNK))
        except UnicodeError:
            raise self._reader.refusal(not_decodable(self._reader.layout), self._line) from None
        if chunk or not self._text:
            self._text, self._at = self._text[self._at :] + chunk, 0
            self._offset, self._chunk_start = offset, kept
        return bool(chunk)


def _of_pair(value: Any) -> dict[str, Any] | None:
    """Returns the row of one of spaCy's training examples, `[text, {"entities": [...]}]`."""
    is_pair = isinstance(value, list) and list(map(type, value)) == [str, dict]
    return {"text": value[0], **value[1]} if is_pair else None


def _with_spellings(values: dict[str, Any], text: str, at: int) -> dict[str, Any]:
    """Gives the row's own decimal numbers their spelling. Those within lists have no use for it."""
    if float in map(type, values.values()):
        spellings = _SPELLING.raw_decode(text, at)[0]
        for name, value in values.items():
            if type(value) is float and isinstance(spellings[name], str):
                values[name] = Written(value)
                values[name].text = spellings[name]
    return values
