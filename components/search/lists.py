"""RecordGen's Beam job: joins each query to its documents' tokens, and writes lists of windows."""

import collections
import functools
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import apache_beam as beam
import numpy as np
import tensorflow as tf

from components.base.jobs import Reports
from components.base.task_source import TaskSource
from components.search import choices
from components.search.choices import Choice, Wanted
from components.search.stores import Corpus, Query, read_queries
from schemas.errors import InputError, Problem
from schemas.tasks.search import SearchOptions
from trainer.io import record_io
from trainer.io.exported import BATCH_ROWS, batches
from trainer.tasks.search.base import SearchTask


class Fetched(NamedTuple):
    id: str
    key: int
    """A hash of its tokens, which identifies a copy of the document under another id."""
    tokens: np.ndarray


class Listed(NamedTuple):
    query: Query
    documents: list[Fetched]
    positive_keys: list[int]


Counts = collections.Counter[str]


@dataclass(frozen=True)
class ListJob:
    source: TaskSource
    corpus: Corpus
    splits: dict[str, str]
    """The split of each shard of queries."""
    artefact: str
    reports: Reports

    def run(self, pipeline: beam.Pipeline) -> Counts:
        with pipeline:
            _ = (
                pipeline
                | beam.Create(list(self.splits))
                | beam.FlatMap(self._ask)
                | "ByDocument" >> beam.GroupByKey()
                | beam.FlatMapTuple(self._fetch)
                | "ByQuery" >> beam.GroupByKey()
                | beam.MapTuple(self._write)
            )
        return sum(self.reports.collect(), collections.Counter())

    @property
    def _task(self) -> SearchTask:
        return cast(SearchTask, self.source.load())

    def _chosen(self, path: str) -> Iterator[tuple[Query, Choice]]:
        """Yields each query's documents, seeded by the query so both sides of the join agree."""
        for query in read_queries(path):
            yield query, choices.choose(query, self.splits[path], self._task.options, self.corpus)

    def _named(self, document: str) -> Wanted:
        return Wanted(self.corpus.shard_of(document), document)

    def _ask(self, path: str) -> Iterator[tuple[int, Any]]:
        wanted: set[Wanted] = set()
        for query, choice in self._chosen(path):
            names = [*choice.judged, *choice.mined, *choices.relevant(query, self._task.options)]
            wanted.update(choice.drawn, map(self._named, names))
        return ((item.shard, (path, item.document)) for item in wanted)

    def _fetch(self, shard: int, group: Iterable[Any]) -> Iterator[tuple[str, Any]]:
        texts = self.corpus.read(shard)
        names = list(texts)
        askers = collections.defaultdict(list)
        for path, document in group:
            name = names[document] if isinstance(document, int) else document
            askers[name].append((path, Wanted(shard, document)))
        needed = list(askers)
        # No window reaches beyond this, so later tokens are dropped before the shuffle.
        limit = self._task.max_windows * self._task.context.model.max_length
        for name, tokens in zip(needed, self._tokenise(texts[own] for own in needed), strict=True):
            digest = hashlib.blake2b(tokens.tobytes(), digest_size=7).digest()
            fetched = Fetched(name, int.from_bytes(digest, "big"), tokens[:limit])
            yield from ((path, (wanted, fetched)) for path, wanted in askers[name])

    def _tokenise(self, texts: Iterable[str]) -> Iterator[np.ndarray]:
        for batch in batches(texts):
            ids = _tokeniser(self.source)(tf.constant(batch))
            yield from np.split(ids.values.numpy(), ids.row_splits.numpy()[1:-1])

    def _write(self, path: str, group: Iterable[Any]) -> None:
        name = f"{self.splits[path]}-{os.path.basename(path)}"
        self.reports.attempt(name, self._write_shard, path, dict(group))

    def _write_shard(self, path: str, fetched: dict[Wanted, Fetched]) -> Counts:
        split, counts = self.splits[path], collections.Counter[str]()
        chosen = list(self._chosen(path))
        texts = [query.context for query, _ in chosen if query.context]
        contexts = dict(zip(texts, self._tokenise(texts), strict=True))
        lists = [
            listed
            for query, choice in chosen
            for listed in self._lists(
                split, query, choice, contexts.get(query.context or ""), fetched, counts
            )
        ]

        def records() -> Iterator[bytes]:
            for first in range(0, len(lists), BATCH_ROWS):
                batch = lists[first : first + BATCH_ROWS]
                serialised, marks = _builder(self.source)(_columns(batch))
                counts[split] += len(batch)
                counts["pairs"] += len(marks["document"])
                counts["cut"] += int(marks["document"].numpy().sum())
                marked = zip(batch, marks["query"].numpy(), strict=True)
                long_queries.update(item.query.id for item, is_long in marked if is_long)
                yield from serialised.numpy()

        long_queries: set[str] = set()
        record_io.write_shard(self.artefact, split, os.path.basename(path), records())
        counts["long_queries"] += len(long_queries)
        return counts

    def _lists(
        self,
        split: str,
        query: Query,
        choice: Choice,
        context: np.ndarray | None,
        at: dict[Wanted, Fetched],
        counts: Counts,
    ) -> list[Listed]:
        options: SearchOptions = self._task.options
        _check_classes(query, getattr(options, "classes", None))
        keys = [at[self._named(name)].key for name in choices.relevant(query, options)]
        judged = [at[self._named(name)] for name in choice.judged]
        if context is not None:
            judged = [item._replace(tokens=context) for item in judged]
        good = [item for item in judged if query.judgments[item.id].grade >= options.relevant_from]
        bad = [item for item in judged if query.judgments[item.id].grade < options.relevant_from]

        offered = [at[wanted] for wanted in (*map(self._named, choice.mined), *choice.drawn)]
        usable = {
            item.id: item
            for item in offered
            if item.key not in keys and item.id not in query.judgments
        }
        added = list(usable.values())[: choice.negatives]
        counts[f"{split} queries"] += 1
        counts[f"{split} without relevant"] += not good
        if split == "validation":
            return [Listed(query, good + bad + added, keys)]
        counts["negatives"] += len(added)
        counts["drawn"] += sum(item.id not in choice.mined for item in added)
        dealt = choices.split_into_lists(
            good, bad + added, options.list_size, options.compares_documents
        )
        return [Listed(query, documents, keys) for documents in dealt]


def _check_classes(query: Query, classes: int | None) -> None:
    for grade, _, file, line in query.judgments.values() if classes else ():
        if grade != int(grade) or grade >= (classes or 0):
            message = (
                f"the label {grade:g} is not one of the {classes} classes. Raise task.classes."
            )
            raise InputError(Problem(message, file, line))


def _columns(lists: Sequence[Listed]) -> dict[str, Any]:
    def ragged(rows: Sequence[Any], dtype: Any) -> tf.RaggedTensor:
        values = np.concatenate([np.asarray(row, dtype) for row in rows])
        return tf.RaggedTensor.from_row_lengths(values, np.array(list(map(len, rows)), np.int32))

    def judged(listed: Listed, part: str, otherwise: float) -> list[float]:
        judgments = listed.query.judgments
        return [getattr(judgments.get(item.id), part, otherwise) for item in listed.documents]

    keys = ragged([[item.key for item in listed.documents] for listed in lists], np.int64)
    tokens = [item.tokens for listed in lists for item in listed.documents]
    return {
        "id": tf.constant([listed.query.id for listed in lists]),
        "query": tf.constant([listed.query.text for listed in lists]),
        "document": keys.with_values(ragged(tokens, np.int32)),
        "label": ragged([judged(listed, "grade", 0) for listed in lists], np.float32),
        "document_weight": ragged([judged(listed, "weight", 1) for listed in lists], np.float32),
        "document_key": keys,
        "positive_key": ragged([listed.positive_keys for listed in lists], np.int64),
    }


@functools.lru_cache(maxsize=1)
def _tokeniser(source: TaskSource) -> Any:
    task = cast(SearchTask, source.load())
    texts = [tf.TensorSpec([None], tf.string)]
    return tf.function(lambda texts: task.tokens("document", texts).ids, texts, autograph=False)


@functools.lru_cache(maxsize=1)
def _builder(source: TaskSource) -> Any:
    task = source.load()

    def build(columns: dict[str, Any]) -> Any:
        common = {"id": columns["id"], "weight": tf.ones(tf.shape(columns["id"]))}
        features = common | dict(task.records(columns, tf.zeros(2, tf.int64)))
        return record_io.serialise_records(features, task.layout), task.caveats(columns)

    return tf.function(build, autograph=False, reduce_retracing=True)
