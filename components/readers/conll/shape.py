"""Finds out from a file's first lines what separates its columns, and what each holds."""

import collections
import csv
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from schemas.spans import OUTSIDE, split_tag

EXTENSIONS = (".conll", ".conllu", ".iob", ".iob2", ".bio", ".bilou")
DOCUMENT_START = "-DOCSTART-"
MOST_TITLE_LINES = 5
_MOSTLY = 0.9
_WORD_COLUMNS = ("word", "words", "token", "tokens", "form")
_OUTSIDE = re.compile(r'(?m)(?:^|[\t ,;"])O(?:[\t ,;"\r]|$)')
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}


class Shape(NamedTuple):
    """The columns of a file, counted from 0."""

    separator: str
    is_quoted: bool = False
    width: int = 0
    words: int = 0
    tags: int | None = None
    """The column of the entities' tags, if one has tags with prefixes."""
    sentences: int | None = None
    """The column that numbers the sentences, in a table that has no blank lines between them."""

    def fields(self, line: str) -> list[str]:
        """Returns a line's fields, or none if it is blank or starts a document."""
        line = line.lstrip("\ufeff").rstrip("\r\n")
        if self.is_quoted:
            fields = next(csv.reader([line[:100_000].replace("\r", " ")], delimiter=self.separator))
        elif self.separator == "\t" and "\t" in line:
            fields = line.split("\t")
        else:
            fields = re.findall(r"[^ \t]+", line)
        # A spreadsheet quotes a quote even between tabs.
        fields = ['"' if own == '""""' else own.strip(" ") for own in fields]
        # A spreadsheet pads each line to the widest.
        while len(fields) > self.width and not fields[-1]:
            fields.pop()
        return fields if any(fields) and DOCUMENT_START not in fields else []


def shape_of(lines: Sequence[str]) -> Shape | None:
    """Returns the shape that most of a file's first lines have, or None if they have none."""
    filled = list(filter(str.strip, lines))
    has_tabs = sum("\t" in own.strip() for own in filled) > len(filled) / 3
    is_quoted = _share(filled, r'(?s)\s*".*"\s*') > _MOSTLY
    tried = (
        [Shape("\t", is_quoted)] if has_tabs else [Shape(" "), Shape(",", True), Shape(";", True)]
    )
    shapes = [shape for own in tried if (shape := _with_columns(own, lines))]
    return next((own for own in shapes if own.tags is not None), shapes[0] if shapes else None)


def has_tagged_words(head: str) -> bool:
    """Returns whether the start of a file has sentences of single words with tags."""
    if not _OUTSIDE.search(head):
        return False
    lines = re.split("\r\n|[\r\n]", head.strip())[:1000]
    if (shape := shape_of(lines)) is None or shape.tags is None:
        return False
    every = list(map(shape.fields, lines))
    table = [own for own in every if len(own) == shape.width]
    has_prefixes = _share([own[shape.tags] for own in table], r"(?i)[BIUS][-_].+") > 0
    if all(own[shape.tags] != OUTSIDE for own in table):
        return False  # Ids such as `s_17` look like tags.
    has_breaks = [] in every
    # A table of blood groups has a column of O and B too.
    is_table = shape.separator in ",;"
    is_likely = has_prefixes and (has_breaks or shape.sentences is not None or not is_table)
    are_words = _share([own[shape.words] for own in table], "[^ ]*") >= _MOSTLY
    return are_words and (is_likely or (every.count([]) > 1 and not is_table))


def is_tag(field: str) -> bool:
    return bool(split_tag(field)[0])


def _with_columns(shape: Shape, lines: Sequence[str]) -> Shape | None:
    every = [shape.fields(own) for own in lines if not own.lstrip('\ufeff"').startswith("#")]
    table = list(filter(None, every))
    if not table:
        return None
    width, count = collections.Counter(map(len, table)).most_common(1)[0]
    if count < _MOSTLY * (len(table) - MOST_TITLE_LINES) or count < len(table) / 2:
        return None
    columns = list(zip(*(own for own in table if len(own) == width), strict=True))
    tagged = [place for place, own in enumerate(columns) if _are_tags(own) and width > 1]
    tagged = [place for place in tagged if OUTSIDE in columns[place]] or tagged
    others = [place for place in range(width) if place not in tagged] or [0]
    has_header = any(not is_tag(columns[place][0]) for place in tagged)
    named = [n for n in others if has_header and columns[n][0].casefold() in _WORD_COLUMNS]
    words = [*named, *(n for n in others if _are_words(columns[n])), *others][0]

    def merit(place: int) -> tuple[bool, int, int]:
        """The densest column wins, as nested entities are fewer. Phrase chunks come last."""
        labels = [label for _, label in map(split_tag, columns[place]) if label]
        return not (labels and set(labels) <= _CHUNKS), len(labels), place

    tags = max((own for own in tagged if own != words), key=merit, default=None)
    has_breaks = any(map(any, itertools.dropwhile(bool, every[MOST_TITLE_LINES:])))
    numbered = (n for n in others if n != words and not has_breaks and _are_sentences(columns[n]))
    # Another such column may number the documents.
    sentences = max(numbered, key=lambda place: len(set(columns[place])), default=None)
    return shape._replace(width=width, words=words, tags=tags, sentences=sentences)


def _are_words(column: Sequence[str]) -> bool:
    """Positions and the numbers of sentences end in a digit, and a file's name repeats."""
    changes = sum(before != own for before, own in itertools.pairwise(column))
    return not _mostly(column, r"(.*\d)?") and changes >= (len(column) - 1) / 2


def _are_tags(column: Sequence[str]) -> bool:
    """The first field may be the column's name."""
    others = sum(not is_tag(own) for own in column[1:])
    return others <= (1 - _MOSTLY) * len(column) and not _mostly(column, "[_-]")


def _are_sentences(column: Sequence[str]) -> bool:
    """Returns whether a column repeats each value, or gives it once and then is empty."""
    runs = [value for value, _ in itertools.groupby(filter(None, column))]
    return 1 < len(runs) == len(set(runs)) <= len(column) / 2


def _mostly(column: Sequence[str], pattern: str) -> bool:
    return _share(column[1:] or column, pattern) >= _MOSTLY


def _share(column: Sequence[str], pattern: str) -> float:
    return sum(map(bool, map(re.compile(pattern).fullmatch, column))) / max(len(column), 1)
