"""Reads JSON whose rows lie within articles: SQuAD's questions, and the sentences of spaCy 2."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from components.readers.base import HEAD_ROWS, Cells, Reader, Span
from schemas.errors import quote

_SHAPE = "is neither an article of SQuAD, with paragraphs, context and qas, nor one of spaCy."


def is_nested(reader: Reader) -> bool:
    """Returns whether a reader's first object is an article, or a paragraph with its questions."""
    if {"paragraphs", "qas"}.isdisjoint(reader.names):
        return False
    values = next(reader.read(reader.start)).values
    first = _paragraphs(values)[:1] if isinstance(_paragraphs(values), list) else []
    return any(isinstance(own, dict) and {"qas", "sentences"} & own.keys() for own in first)


class Nested(Reader):
    """Wraps a reader of JSON objects, and yields the rows within each. They keep its line."""

    def __init__(self, inner: Reader) -> None:
        super().__init__(inner.path, inner.layout, ())
        self._inner, self.start = inner, inner.start
        head = itertools.islice(self.read(self.start), HEAD_ROWS)
        self.names = list(dict.fromkeys(name for cells in head for name in cells.values))
        if not self.names:
            raise self.refusal("has no question or sentence. Add some.")

    def read(self, span: Span) -> Iterator[Cells]:
        numbers = itertools.count(span.number)
        for cells in self._inner.read(span):
            try:
                rows = (
                    [cells] if cells.fault else [Cells(cells.line, r) for r in _rows(cells.values)]
                )
            except (KeyError, TypeError, AttributeError):
                rows = [Cells(cells.line, {}, f"{_SHAPE} Fix it.")]
            yield from (row._replace(number=next(numbers)) for row in rows)

    def within(self, cells: Mapping[str, Any]) -> str:
        return f"in question {quote(cells['id'])}, " if "id" in cells else ""

    def spans(self, rows: int, size: int) -> list[Span]:
        spans, number = [], 1
        for span in self._inner.spans(rows, size):
            spans.append(replace(span, number=number))
            number += sum(1 for _ in self.read(span))
        return spans


def _paragraphs(values: dict[str, Any]) -> Any:
    return values.get("paragraphs", [values])


def _rows(article: dict[str, Any]) -> Iterator[dict[str, Any]]:
    title = {"title": article["title"]} if "title" in article else {}
    for paragraph in _paragraphs(article):
        if "qas" not in paragraph:
            for tokens in (sentence["tokens"] for sentence in paragraph["sentences"]):
                words, tags = [own["orth"] for own in tokens], [own["ner"] for own in tokens]
                yield {"tokens": words, "tags": tags}
            continue
        for asked in paragraph["qas"]:
            row = {**title, "context": paragraph["context"], **asked}
            row.pop("plausible_answers", None)
            yield row | {"answers": []} if asked.get("is_impossible") is True else row
