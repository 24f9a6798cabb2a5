"""Reads formats without a header: JSON Lines, and plain text by line or by document."""

import itertools
import json
from collections.abc import Iterator, Sequence

from components.readers.base import HEAD_ROWS, Cells, Lines, TextReader, is_decoded, not_decodable
from schemas.sections.data import FileLayout

LONGEST_DOCUMENT = 1 << 16
"""A document is split at the first line end after this many characters.

This keeps rows bounded in a file that has no blank lines at all.
"""


class OneRowALine(TextReader):
    def scan(self, lines: Lines) -> Iterator[tuple[int, str]]:
        return enumerate(lines, lines.next_line)


class PlainLines(OneRowALine):
    """Reads each non-blank line as a row with one column."""

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        self.names = list(layout.header or wanted or ["text"])[:1]

    def cells(self, line: int, content: str) -> Cells | None:
        return Cells(line, {self.names[0]: content.rstrip("\r\n")}) if content.strip() else None


class Documents(PlainLines):
    """Reads each block of text between blank lines as a row with one column."""

    def scan(self, lines: Lines) -> Iterator[tuple[int, str]]:
        held: list[str] = []
        first = size = 0
        for number, line in enumerate(lines, lines.next_line):
            if text := line.strip().lstrip("\ufeff"):
                first, size = first if held else number, size + len(text)
                held.append(text)
            if held and (not text or size >= LONGEST_DOCUMENT):
                yield first, "\n".join(held)
                held, size = [], 0
        if held:
            yield first, "\n".join(held)


class JsonLines(OneRowALine):
    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        head = list(itertools.islice(self.read(self.start), HEAD_ROWS))
        if not head:
            raise self.refusal("is empty. It needs one JSON object a line.")
        self.names = list(dict.fromkeys(name for cells in head for name in cells.values))
        if not self.names:
            raise self.refusal(head[0].fault or "has only empty objects.", head[0].line)

    def cells(self, line: int, content: str) -> Cells | None:
        # Concatenated files may have a byte-order mark on any line.
        text = content.lstrip("\ufeff").strip()
        if not text:
            return None
        remedy = "Write one object a line."
        try:
            values = json.loads(text, strict=False)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too large a value")
            fault = f"is not valid JSON ({reason}). {remedy}"
            return Cells(line, {}, fault if is_decoded(text) else not_decodable(self.layout))
        if not isinstance(values, dict):
            return Cells(line, {}, f"is not a JSON object. {remedy}")
        return Cells(line, values)
