"""Reads plain text: by line, by document, or with fastText's labels."""

import re
from collections.abc import Iterator, Sequence

from components.readers.base import Cells, Lines, TextReader
from schemas.sections.data import FileLayout

LONGEST_DOCUMENT = 1 << 16
"""A document is split at the first line end after this many characters.

This keeps rows bounded in a file that has no blank lines at all.
"""
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+?),?(?:\s+,)?(?:\s+|$)")
"""A label, with the comma that fastText's own examples put between it and the text."""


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


class FastText(OneRowALine):
    """Reads lines such as `__label__a __label__b some text`. A label may stand anywhere."""

    def __init__(self, path: str, layout: FileLayout, wanted: Sequence[str]) -> None:
        super().__init__(path, layout, wanted)
        self.names = ["text", "label"]

    def cells(self, line: int, content: str) -> Cells | None:
        # doccano appends its comments to the line.
        text = content.lstrip("\ufeff").partition(" __comment__")[0].strip()
        if not text:
            return None
        labels = FASTTEXT_LABEL.findall(text)
        return Cells(line, {"text": FASTTEXT_LABEL.sub("", text).strip(), "label": labels})
