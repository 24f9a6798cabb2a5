"""ExampleGen's Beam job: joins judgments and candidates to the corpus, and then to the queries."""

import collections
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import apache_beam as beam

from components.base.jobs import Reports
from components.data.example_gen.rejections import Rejected, Rejection
from components.data.example_gen.shards import Piece
from components.data.example_gen.splits import choose_split
from components.readers.survey import Survey
from components.search import stores
from components.search.entries import Document, Place, Question, Reference, entries
from components.search.stores import Judgment, Query
from schemas.errors import InputError, quote
from schemas.tasks.search import MAX_DEPTH
from trainer.metrics.ranking import best_first

Named = TypeVar("Named", Document, Question)
Keyed = tuple[int, Any]
Rejections = list[tuple[Place, str]]


@dataclass
class Tally:
    """The counts that the join's workers report."""

    read: collections.Counter[str] = field(default_factory=collections.Counter)
    """The number of rows read from each table."""
    rejected: dict[str, Rejected] = field(default_factory=dict)
    """The rejected rows of each table."""
    documents: collections.Counter[int] = field(default_factory=collections.Counter)
    """The number of documents in each shard."""
    queries: collections.Counter[str] = field(default_factory=collections.Counter)
    """The number of queries in each split."""
    zero_labels: int = 0
    unjudged: int = 0
    """The number of queries that have candidates but no judgment."""
    survey: Survey = field(default_factory=Survey)

    def add(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            if name != "rejected":
                setattr(self, name, getattr(self, name) + value)
        for table, rejected in other.rejected.items():
            self.rejected.setdefault(table, Rejected()).add(rejected)


@dataclass(frozen=True)
class Join:
    artefact: str
    corpus_shards: int
    query_shards: int
    shares: Mapping[str, float]
    reports: Reports

    def run(self, pipeline: beam.Pipeline, pieces: list[Piece]) -> Tally:
        """Runs the join, which writes the corpus and query shards, and returns its counts."""
        with pipeline:
            # The outputs are separated by filters, because not every runner supports tagged
            # outputs.
            read = (
                pipeline | beam.Create(pieces) | beam.FlatMap(self._read).with_output_types(Keyed)
            )
            questions = read | "Questions" >> beam.Filter(_is_question)
            references = (
                read
                | "Others" >> beam.Filter(lambda keyed: not _is_question(keyed))
                | "ByDocument" >> beam.GroupByKey()
                | beam.FlatMapTuple(self._with_documents).with_output_types(Keyed)
            )
            joined = {"questions": questions, "references": references} | beam.CoGroupByKey()
            _ = joined | beam.MapTuple(self._with_queries)
        tally = Tally()
        for report in self.reports.collect():
            tally.add(report)
        return tally

    def _read(self, piece: Piece) -> Iterator[Any]:
        tally, rejections = Tally(), []
        try:
            for row in piece.table.rows(piece.span):
                tally.read[piece.split] += 1
                tally.survey.add(piece.table, row)
                if row.fault:
                    rejections += [] if row.is_unlabelled else [Rejection.of(piece.table, row)]
                    continue
                for entry in entries(piece.split, piece.table, row):
                    if isinstance(entry, Question):
                        yield stores.shard_of(entry.id, self.query_shards), entry
                    else:
                        name = entry.id if isinstance(entry, Document) else entry.document
                        yield stores.shard_of(name, self.corpus_shards), entry
        except InputError as error:
            self.reports.send(piece.name, error)
            return
        tally.rejected[piece.split] = Rejected.store(self.artefact, piece.name, rejections)
        self.reports.send(piece.name, tally)

    def _with_documents(self, shard: int, group: Iterable[Any]) -> Iterator[tuple[int, Reference]]:
        items = list(group)
        documents, rejections = _distinct(item for item in items if isinstance(item, Document))
        texts = {own.id: own.text for own in documents.values()}
        details = {own.id: (own.name, own.title_length) for own in documents.values()}
        stores.write_documents(self.artefact, shard, texts, details)
        dropped = {place for place, _ in rejections}
        for item in items:
            if isinstance(item, Document) or item.place in dropped:
                continue
            if item.document in documents:
                yield stores.shard_of(item.query, self.query_shards), item
            else:
                rejections.append((item.place, _missing("document", item.document, "corpus")))
        tally = Tally(documents=collections.Counter({shard: len(documents)}))
        self._send(f"documents-{shard:06}", tally, rejections)

    def _with_queries(self, shard: int, group: Mapping[str, Iterable[Any]]) -> None:
        questions, rejections = _distinct(group["questions"])
        dropped = {place for place, _ in rejections}
        references: dict[str, list[Reference]] = collections.defaultdict(list)
        for reference in sorted(group["references"]):
            if reference.query not in questions and reference.place.table != "candidates":
                rejections.append((reference.place, _missing("query", reference.query, "queries")))
            elif reference.place not in dropped:
                references[reference.query].append(reference)

        tally, splits = Tally(), collections.defaultdict(list)
        for name in sorted(references):
            found = self._by_split(questions.get(name), references[name], rejections)
            for split, query in found.items():
                splits[split].append(query)
                tally.queries[split] += 1
                tally.zero_labels += sum(grade <= 0 for grade in query.grades.values())
            tally.unjudged += not found
        for split, queries in splits.items():
            stores.write_queries(self.artefact, split, stores.shard_name(shard), queries)
        self._send(f"queries-{shard:06}", tally, rejections)

    def _by_split(
        self, question: Question | None, references: list[Reference], rejections: Rejections
    ) -> dict[str, Query]:
        if question is None:
            return {}
        tables: dict[str, dict[str, Reference]] = collections.defaultdict(dict)
        for item in references:
            first = tables[item.place.table].setdefault(item.document, item)
            if first.value != item.value:
                reason = (
                    f"gives {item.value:g} to a pair that has {first.value:g} at "
                    f"{_at(first.place)}. Keep one of the two."
                )
                rejections.append((item.place, reason))
        scores = {name: item.value for name, item in tables.pop("candidates", {}).items()}
        candidates = best_first(((score, name) for name, score in scores.items()), MAX_DEPTH)

        queries = {}
        for table, judged in tables.items():
            split = choose_split([question.text], self.shares) if table == "train" else table
            others = [item for name in tables if name != table for item in tables[name].values()]
            queries[split] = Query(
                question.id,
                question.text,
                os.path.basename(question.place.file),
                question.place.line,
                question.cells,
                {name: Judgment(r.value, r.weight, *r.place[:2]) for name, r in judged.items()},
                elsewhere={item.document: item.value for item in others},
                candidates=candidates,
                scores={name: scores[name] for name in judged if name in scores},
            )
        return queries

    def _send(self, name: str, tally: Tally, rejections: Rejections) -> None:
        for table in {place.table for place, _ in rejections}:
            rows = [
                Rejection(place.file, place.line, reason, {})
                for place, reason in rejections
                if place.table == table
            ]
            tally.rejected[table] = Rejected.store(self.artefact, f"{name}-{table}", rows)
        self.reports.send(name, tally)


def _is_question(keyed: Keyed) -> bool:
    return isinstance(keyed[1], Question)


def _distinct(items: Iterable[Named]) -> tuple[dict[str, Named], Rejections]:
    """Deduplicates items by id, and rejects those that repeat an id with a different text."""
    firsts: dict[str, Named] = {}
    rejections = []
    for item in sorted(items, key=lambda item: item.place):
        first = firsts.setdefault(item.id, item)
        if first.text.strip() != item.text.strip():
            reason = (
                f"the id {quote(item.id)} already has another text at {_at(first.place)}. Give "
                "each text an id of its own."
            )
            rejections.append((item.place, reason))
    return firsts, rejections


def _missing(kind: str, name: str, table: str) -> str:
    return f"names the {kind} {quote(name)}, which data.{table} lacks. Add it, or remove this line."


def _at(place: Place) -> str:
    return f"{os.path.basename(place.file)}:{place.line}"
