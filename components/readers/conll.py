"""Reads CoNLL files, which have a word on each line and a blank line after each sentence."""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from components.readers.base import Cells, Lines, TextReader
from schemas.errors import counted, quote
from schemas.sections.data import FileLayout
from schemas.spans import OUTSIDE, split_tag

EXTENSIONS = (".conll", ".conllu", ".iob", ".iob2", ".bio", ".bilou")
WORDS, TAGS = "tokens", "tags"
_LINES_SEEN = 5000
_MOSTLY = 0.9
_MOST_TITLE_LINES = 5
_PROPERTY = re.compile(r"#\s*([\w.-]+)\s+=(?:\s+(.*))?")
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}


class Shape(NamedTuple):
    """The columns of a file."""

    has_tabs: bool
    width: int
    words: int
    tags: int | None
    """The column of the entities' tags, if one has tags with prefixes."""

    def fields(self, line: str) -> list[str]:
        if self.has_tabs and "\t" in line:
            fields = [own.strip(" ") for own in line.split("\t")]
            # A spreadsheet pads each line to the widest.
            return fields if any(fields[self.width :]) else fields[: self.width]
        return re.findall(r"[^ \t]+", line)


def shape_of(lines: Sequence[str]) -> Shape | None:
    """Returns the shape that most of a file's first lines have, or None if they have none."""
    body = [own for own in map(_content, lines) if own and not own.startswith(("#", "-DOCSTART-"))]
    if not body:
        return None
    has_tabs = sum("\t" in own.strip() for own in body) > len(body) / 2
    table = [Shape(has_tabs, 1 << 20, 0, None).fields(own.rstrip()) for own in body]
    width, count = collections.Counter(map(len, table)).most_common(1)[0]
    if count < _MOSTLY * (len(body) - _MOST_TITLE_LINES) or count < len(body) / 2:
        return None
    columns = list(zip(*(own for own in table if len(own) == width), strict=True))
    # Columns of positions come before the words, and `_` fills a column that is not used.
    words = next((n for n, own in enumerate(columns) if _share(own, r"[\d.-]+") < _MOSTLY), 0)
    tagged = [n for n in range(words + 1, width) if _are_tags(columns[n])]

    def merit(place: int) -> tuple[bool, int, int]:
        """The densest column wins, as nested entities are fewer. Phrase chunks come last."""
        labels = [label for _, label in map(split_tag, columns[place]) if label]
        return not (labels and set(labels) <= _CHUNKS), len(labels), place

    return Shape(has_tabs, width, words, max(tagged, key=merit, default=None))


def is_conll(lines: Sequence[str]) -> bool:
    """Returns whether the first lines of a file have single words with tags."""
    shape = shape_of(lines)
    if shape is None or shape.tags is None:
        return False
    table = [own for own in map(shape.fields, map(_content, lines)) if len(own) == shape.width]
    has_prefixes = _share([own[shape.tags] for own in table], r"(?i)[BIUS][-_].+") > 0
    has_breaks = "" in map(_content, "\n".join(lines).strip().split("\n"))
    has_outside = any(own[shape.tags] == OUTSIDE for own in table)
    are_words = _share([own[shape.words] for own in table], "[^ ]*") >= _MOSTLY
    return are_words and has_outside and (has_prefixes or has_breaks)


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
        self._shape, self._first_line = shape, 1
        tags = shape.width - 1 if shape.tags is None else shape.tags
        names = {tags: TAGS, shape.words: WORDS}
        self._columns = [names.get(place, f"column_{place + 1}") for place in range(shape.width)]
        if layout.header:
            if len(layout.header) != shape.width:
                raise self.refusal(
                    f"has {counted(shape.width, 'column')}. Name each in data.header."
                )
            self._columns = list(layout.header)
        self.usual = {"text": self._columns[shape.words]}
        self.usual |= {"label": self._columns[tags]} if tags != shape.words else {}
        self._skip_title(head)
        rows = itertools.islice(self.read(self.start), 100)
        self.names = list(dict.fromkeys([*self._columns, *(n for own in rows for n in own.values)]))

    def scan(self, lines: Lines) -> Iterator[tuple[int, list[tuple[int, str]]]]:
        held: list[tuple[int, str]] = []
        for number, line in enumerate(map(_content, lines), lines.next_line):
            if number < self._first_line:
                continue
            if line and not line.startswith("-DOCSTART-"):
                held.append((number, line))
            elif words := [own for own, text in held if not self._is_comment(text)]:
                yield words[0], held
                held = []
        if words := [own for own, text in held if not self._is_comment(text)]:
            yield words[0], held

    def cells(self, line: int, content: list[tuple[int, str]]) -> Cells:
        shape, table, values = self._shape, [], dict[str, Any]()
        for number, text in content:
            if self._is_comment(text):
                if (found := _PROPERTY.fullmatch(text)) and found[1] != "text":
                    values["id" if found[1] == "sent_id" else found[1]] = found[2] or ""
                continue
            fields = shape.fields(text)
            if shape.width == 2 < len(fields) and not shape.has_tabs and _is_tag(fields[-1]):
                fields = [" ".join(fields[:-1]), fields[-1]]  # The word has a space in it.
            if len(fields) != shape.width:
                fault = (
                    f"line {number:,}, {quote(text)}, has {counted(len(fields), 'column')} where "
                    f"the others have {shape.width}. Fix it."
                )
                return Cells(line, values, fault)
            table.append(fields)
        columns = map(list, zip(*table, strict=True))
        return Cells(line, values | dict(zip(self._columns, columns, strict=True)))

    def _is_comment(self, line: str) -> bool:
        """A word may start with `#` too, and its line then looks like any other."""
        return line.startswith("#") and bool(_PROPERTY.fullmatch(line) or not self._is_word(line))

    def _is_word(self, line: str) -> bool:
        shape, fields = self._shape, self._shape.fields(line)
        return len(fields) == shape.width and (shape.tags is None or _is_tag(fields[shape.tags]))

    def _skip_title(self, head: Sequence[str]) -> None:
        """Passes over a title or a row of column names above the first word."""
        numbered = [(number, own) for number, own in enumerate(map(_content, head), 1) if own]
        above = itertools.takewhile(lambda own: not self._is_word(own[1]), numbered)
        title = [own for own in above if not own[1].startswith(("#", "-DOCSTART-"))]
        if 0 < len(title) <= _MOST_TITLE_LINES:
            self._first_line = title[-1][0] + 1
            self.warnings = [
                f"{self.path}:{number}: {quote(text)} is no tagged word, and was passed over."
                for number, text in title
            ]


def _content(line: str) -> str:
    """Returns a line without its ending, or "" if it is blank."""
    text = line.lstrip("\ufeff").rstrip("\r\n")
    return text.strip(" ") if text.strip(" \t") else ""


def _is_tag(field: str) -> bool:
    return bool(split_tag(field)[0])


def _are_tags(column: Sequence[str]) -> bool:
    """One field may be the column's name."""
    others = sum(not _is_tag(own) for own in column[1:])
    return others <= (1 - _MOSTLY) * len(column) and _share(column, "[_-]") < 1


def _share(column: Sequence[str], pattern: str) -> float:
    return sum(map(bool, map(re.compile(pattern).fullmatch, column))) / max(len(column), 1)
