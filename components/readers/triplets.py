"""Reads a query with its relevant and irrelevant documents as one row for each document."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from components.readers import lists
from components.readers.base import Cells, Reader, Span, Unreadable, fold
from schemas import roles
from schemas.errors import listing

QUERY_NAMES = ("query", "question", "anchor")
_KIND = r"( (passage|document|doc|ctx|context|text)s?)?"
_POSITIVE = re.compile(rf"(pos|positives?){_KIND}")
_NEGATIVE = re.compile(rf"(hard )?(neg|negatives?){_KIND}( ?\d+)?")
GRADE = "(relevance)"
"""The column that the rows gain, with 1 for a positive and 0 for a negative."""


def find_columns(names: Sequence[str]) -> dict[str, Any]:
    """Returns the columns that have the usual names of a query, its positives and its negatives."""
    by_name = {fold(name): name for name in names}
    queries = [by_name[own] for own in QUERY_NAMES if own in by_name]
    positives = [name for name in names if _POSITIVE.fullmatch(fold(name))]
    negatives = [name for name in names if _NEGATIVE.fullmatch(fold(name))]
    found = {"query": queries[:1], "document": positives[:1], "negative": negatives}
    return {role: own if len(own) > 1 else own[0] for role, own in found.items() if own}


def has_lists(reader: Reader, column: str) -> bool:
    """Returns whether the first rows have lists of documents in the column."""
    head = itertools.islice(reader.read(reader.start), 10)
    return any(_is_list(cells.values.get(column)) for cells in head)


class Triplets(Reader):
    """Wraps the reader of a table whose rows have several documents. They keep the row's line.

    Args:
        inner: The table's reader.
        positive: The column of the relevant document, or of a list of them.
        negatives: The columns of documents, or lists of them, that are not relevant.
        dropped: Columns that describe a single positive, such as its id.
        grade: The column of the positives' relevance. Without one it is 1.
    """

    def __init__(
        self,
        inner: Reader,
        positive: str,
        negatives: Sequence[str],
        dropped: Sequence[str] = (),
        grade: str | None = None,
    ) -> None:
        super().__init__(inner.path, inner.layout, ())
        self._inner, self._positive, self._negatives = inner, positive, negatives
        self._dropped, self._grade = dropped, grade
        self.names = [*(name for name in inner.names if name not in negatives), GRADE]
        self.start = inner.start
        given = {"negative": list(negatives), "label": grade}
        self.columns = {role: own for role, own in given.items() if own}
        """The keys of `data.columns` that the wrapped table is read with."""

    def read(self, span: Span) -> Iterator[Cells]:
        for cells in self._inner.read(span):
            try:
                yield from [cells] if cells.fault else self._split(cells)
            except ValueError as error:
                yield cells._replace(fault=str(error))

    def spans(self, rows: int, size: int) -> list[Span]:
        return self._inner.spans(rows, size)

    def _split(self, cells: Cells) -> list[Cells]:
        positives = _documents(cells.values, self._positive)
        if not positives:
            raise ValueError(f'"{self._positive}" is empty. Add a document, or remove the row.')
        found = (own for name in self._negatives for own in _documents(cells.values, name))
        # Miners often return the positive itself among the negatives.
        negatives = [own for own in found if own not in positives]
        shared = {key: own for key, own in cells.values.items() if key not in self._negatives}
        bare = shared | dict.fromkeys(self._dropped, "")
        grade = cells.values.get(self._grade) if self._grade else 1
        rows = [(shared if len(positives) == 1 else bare, own, grade) for own in positives]
        return [
            cells._replace(values=values | {self._positive: text, GRADE: label})
            for values, text, label in [*rows, *((bare, own, 0) for own in negatives)]
        ]


def _is_list(cell: Any) -> bool:
    """Returns whether a cell lists documents. A text such as `[1]` is a document itself."""
    parsed = lists.parse_literal(cell)
    return isinstance(parsed, list) and all(isinstance(own, str | dict) for own in parsed)


def _documents(cells: dict[str, Any], column: str) -> list[Any]:
    cell = cells.get(column)
    if isinstance(cell, Unreadable):
        raise ValueError(f'"{column}" {cell.reason}')
    items = lists.parse_literal(cell) if _is_list(cell) else [cell]
    texts = [_text(item, column) if isinstance(item, dict) else item for item in items]
    return [own for own in texts if own is not None and str(own).strip()]


def _text(item: dict[str, Any], column: str) -> str:
    """Returns a passage of DPR or Tevatron, with its title in front."""
    key = next((own for own in ("text", "document", *roles.DOCUMENT.aliases) if own in item), None)
    if key is None:
        raise ValueError(f'"{column}" holds an object with {listing(item)}. It needs `text`.')
    return f"{item.get('title') or ''} {item[key] or ''}".strip()
