"""Stores the corpus and the queries in an `Examples` artifact, and reads them back."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from schemas import records
from schemas.artifacts.manifests import CorpusManifest
from trainer.io import record_io, storage
from trainer.metrics.ranking import Hit

_CORPUS = "corpus"


def shard_of(name: str, shards: int) -> int:
    return zlib.crc32(name.encode()) % shards


def shard_name(number: int) -> str:
    return f"{number:06}.gz"


class Stored(NamedTuple):
    """A document, under the id that the user knows it by."""

    id: str
    text: str
    title_length: int
    """How many of the text's first characters are its title."""


@dataclass(frozen=True)
class Corpus:
    artefact: str
    sizes: list[int]
    """The number of documents in each shard."""

    @classmethod
    def of(cls, artefact: str) -> "Corpus":
        return cls(artefact, storage.read_manifest(artefact, CorpusManifest).documents)

    @property
    def shards(self) -> list[int]:
        """The indices of the shards that are not empty."""
        return [number for number, size in enumerate(self.sizes) if size]

    def shard_of(self, document: str) -> int:
        return shard_of(document, len(self.sizes))

    def read(self, shard: int) -> dict[str, str]:
        """Returns a shard's texts by document id, sorted by id."""
        return {row["id"]: row["document"] for row in self._rows(shard)}

    def documents(self, shard: int) -> Iterator[Stored]:
        """Yields a shard's documents, with no white space of their ids escaped."""
        for row in self._rows(shard):
            yield Stored(row.get("name", row["id"]), row["document"], row.get("title_length", 0))

    def digest(self) -> str:
        """Returns a digest of all ids and texts, which does not depend on their shards."""
        named = (f"{own.id}\0{own.text}" for shard in self.shards for own in self.documents(shard))
        total = sum(int.from_bytes(hashlib.sha256(own.encode()).digest(), "big") for own in named)
        return f"{total % (1 << 128):032x}"

    def _rows(self, shard: int) -> Iterator[dict[str, Any]]:
        folder = record_io.split_folder(self.artefact, _CORPUS)
        return record_io.read_rows(os.path.join(folder, shard_name(shard)))


def write_documents(
    artefact: str,
    shard: int,
    texts: Mapping[str, str],
    details: Mapping[str, tuple[str, int]] | None = None,
) -> None:
    """Writes a shard. `details` has each id as it was given, and the length of each title."""

    def row(name: str) -> bytes:
        extra = zip(("name", "title_length"), details[name] if details else (), strict=False)
        given = {key: value for key, value in extra if value}
        return record_io.serialise({"id": name, "document": texts[name], **given})

    record_io.write_shard(artefact, _CORPUS, shard_name(shard), map(row, sorted(texts)))


class Judgment(NamedTuple):
    grade: float
    weight: float
    file: str
    line: int


@dataclass
class Query:
    """A query with its judgments and candidates in one split."""

    id: str
    text: str
    file: str
    line: int
    cells: dict[str, str]
    judgments: dict[str, Judgment]
    """The judgments by document id."""
    elsewhere: dict[str, float] = field(default_factory=dict)
    """The grades from other splits, used only to keep relevant documents out of the negatives."""
    candidates: list[Hit] = field(default_factory=list)
    """The (score, document id) pairs, best first."""
    scores: dict[str, float] = field(default_factory=dict)
    """The first-stage ranker's scores of the judged documents, where they are known."""
    context: str | None = None
    """For a synthetic query: the text around it, which training reads in its document's place."""
    span: tuple[int, int] | None = None
    """For a synthetic query: where it stands in its document, unless it is nearly all of that."""

    @property
    def grades(self) -> dict[str, float]:
        return {document: judgment.grade for document, judgment in self.judgments.items()}

    @property
    def order_matters(self) -> bool:
        """Whether reordering its candidates can change a metric."""
        grades = self.grades
        return len({max(grades.get(name, 0), 0) for _, name in self.candidates}) > 1


_AS_JSON = ("judgments", "elsewhere", "candidates", "scores")
_IF_SYNTHETIC = ("context", "span")


def write_queries(artefact: str, split: str, name: str, queries: Iterable[Query]) -> None:
    rows = (
        {
            "id": query.id,
            "query": query.text,
            records.FILE: query.file,
            records.LINE: query.line,
            records.CELLS: json.dumps(query.cells),
            records.SEARCH: json.dumps(
                {key: getattr(query, key) for key in _AS_JSON + _IF_SYNTHETIC * bool(query.context)}
            ),
        }
        for query in queries
    )
    record_io.write_shard(artefact, split, name, map(record_io.serialise, rows))


def read_queries(path: str) -> Iterator[Query]:
    for row in record_io.read_rows(path):
        search = json.loads(row[records.SEARCH])
        search["judgments"] = {name: Judgment(*item) for name, item in search["judgments"].items()}
        search["candidates"] = [tuple(hit) for hit in search["candidates"]]
        place = row[records.FILE], row[records.LINE]
        yield Query(row["id"], row["query"], *place, json.loads(row[records.CELLS]), **search)


def query_shards(artefact: str, split: str) -> list[str]:
    return record_io.list_shards(record_io.split_folder(artefact, split))


def split_queries(artefact: str, split: str) -> Iterator[Query]:
    """Iterates over all queries in a split."""
    return (query for path in query_shards(artefact, split) for query in read_queries(path))
