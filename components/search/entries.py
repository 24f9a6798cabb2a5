"""Extracts the documents, queries and references from a row of any search table."""

import hashlib
import re
import urllib.parse
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from components.data.example_gen.shards import short_cells
from components.readers.table import Row, Table
from components.readers.values import document_text


class Place(NamedTuple):
    file: str
    line: int
    table: str
    """The table's key in the spec's `data` section."""


class Document(NamedTuple):
    place: Place
    id: str
    text: str
    name: str = ""
    """Its id as it was given, if that differs."""
    title_length: int = 0


class Question(NamedTuple):
    """A query's text, before it is joined with its judgments."""

    place: Place
    id: str
    text: str
    cells: dict[str, str]


class Reference(NamedTuple):
    """A query-document pair with a value: a relevance judgment, or a candidate from a run file."""

    place: Place
    query: str
    document: str
    value: float
    weight: float


def entries(name: str, table: Table, row: Row) -> Iterator[Document | Question | Reference]:
    place, values = Place(table.path, row.line, name), row.values
    query, document = _id(values, "query"), _id(values, "document")
    if "document" in values:
        given, title = (str(values.get(role, "")).strip() for role in ("document_id", "title"))
        yield Document(
            place, document, document_text(values), given * (given != document), len(title)
        )
    if "query" in values:
        yield Question(place, query, str(values["query"]).strip(), short_cells(table, row))
    if query and document:
        value = values.get("score", values.get("label", 1))
        yield Reference(place, query, document, float(value), float(values.get("weight", 1)))


def trec_id(given: str) -> str:
    """Escapes the white space in an id, since that separates the cells of a TREC file."""
    return re.sub(r"\s", lambda space: urllib.parse.quote(space[0]), given)


def _id(values: Mapping[str, str | float], role: str) -> str:
    if given := str(values.get(f"{role}_id", "")).strip():
        return trec_id(given)
    if role not in values:
        return ""
    digest = hashlib.blake2b(str(values[role]).strip().encode(), digest_size=8)
    return f"{role[0]}-{digest.hexdigest()}"
