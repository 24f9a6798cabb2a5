"""Scores a version by the ranking that its own index serves."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from components.base.exports import load_export
from components.base.jobs import Jobs, Reports
from components.evaluation.scorer import reindexing
from components.evaluation.scorer.queries import CorpusScoring
from components.search.entries import trec_id
from components.search.ranking import Ranking
from components.search.stores import Corpus, query_shards, read_queries
from components.versions import layout
from schemas.artifacts.index import SEARCH_WITH, IndexDescription
from schemas.artifacts.manifests import Check, CorpusManifest, ExportManifest
from schemas.artifacts.results import ScoresManifest
from schemas.tasks import RetrieveOptions
from trainer.io import storage
from trainer.io.exported import batches
from trainer.metrics.ranking import Hit, in_served_order
from trainer.tasks.search.index.searcher import Searcher

Ask = Callable[[Mapping[str, Sequence[Any]]], Mapping[str, np.ndarray]]
"""Takes the inputs of the signature `search_with`, and returns its outputs."""


def asking(searcher: Searcher) -> Ask:
    """Returns the `Ask` of an index that is in this process, and in no export."""

    def ask(columns: Mapping[str, Sequence[Any]]) -> dict[str, np.ndarray]:
        kinds = {name: tf.string if name == "query" else tf.float32 for name in columns}
        found = searcher.search(**{k: tf.constant(columns[k], kinds[k]) for k in columns})
        return {name: found[name].numpy() for name in ("ids", "scores")}

    return ask


@dataclass(frozen=True)
class IndexScoring(CorpusScoring):
    """An index fits one process, or it could not be served, so this runs no Beam job.

    A baseline without an index is scored by its vectors, as it always was.
    """

    settings: Mapping[str, float] = field(default_factory=dict)
    """The inputs of `search_with` that are to differ from the version's own."""
    ask: Ask | None = None
    """Answers in the place of the export."""

    @functools.cached_property
    def index(self) -> IndexDescription | None:
        return storage.read_manifest(self.export, ExportManifest).index

    def write_shards(self, jobs: Jobs, cuts: Reports) -> None:
        if not self.index:
            super().write_shards(jobs, cuts)
            return
        ask = self.ask or self._on_todays_corpus(jobs)
        settings = {**self.index.settings(), "top_k": self.searched[1], **self.settings}
        settings |= self._chosen_weight
        # BM25 alone does not find a document that shares no term with the query.
        floor = 0 if self.settings.get("dense_weight") == 0 else -np.inf
        for shard in self.shards:
            rankings = {}
            for batch in batches(read_queries(shard)):
                columns = {name: [float(value)] * len(batch) for name, value in settings.items()}
                found = ask({"query": [query.text for query in batch], **columns})
                for query, ids, scores in zip(batch, found["ids"], found["scores"], strict=True):
                    rankings[query.id] = Ranking(_hits(ids, scores, floor), {})
            self._write(shard, rankings)

    def describe(self) -> ScoresManifest:
        manifest = super().describe()
        if "eval" in _synthetic(self.examples):
            manifest.notes = [
                "The queries are synthetic: titles, headings and sentences that the documents "
                "hold word for word. They show that the index works, flatter BM25, and say little "
                "about real queries. To measure those, give data.queries and data.eval."
            ]
        if self.index and self._successor:
            options = self.task.options
            assert isinstance(options, RetrieveOptions)
            manifest.checks = reindexing.corpus_checks(self.export, self._successor, options)
            for weight in self._chosen_weight.values():
                reason = (
                    f"judged queries have chosen a dense_weight of {weight:g}, which synthetic "
                    "ones cannot judge, so the baseline was given it too"
                )
                manifest.checks.append(Check(passed=True, reason=reason))
        elif self.candidate and not self._successor:
            manifest.notes += ["A model that holds another corpus has indexed today's for this."]
        return manifest

    @property
    def _successor(self) -> str | None:
        """The gate's candidate. For `weft compare`, `candidate` only describes today's spec."""
        return self.candidate if self.candidate and layout.is_export(self.candidate) else None

    @property
    def _chosen_weight(self) -> dict[str, float]:
        """The candidate's weight, if judged queries have chosen it and synthetic ones compare.

        These favour BM25, so they would refuse every rise of the weight.
        """
        if not (self.index and self._successor):
            return {}
        options, synthetic = self.task.options, _synthetic(self.examples)
        assert isinstance(options, RetrieveOptions)
        is_judged = "validation" not in synthetic and query_shards(self.examples, "validation")
        if not (is_judged and "eval" in synthetic and options.dense_weight is None):
            return {}
        theirs = storage.read_manifest(self._successor, ExportManifest).index
        has_moved = theirs and theirs.dense_weight != self.index.dense_weight
        return {"dense_weight": theirs.dense_weight} if theirs and has_moved else {}

    def _on_todays_corpus(self, jobs: Jobs) -> Ask:
        """An earlier version may hold another corpus, on which its metrics would not compare."""
        folder, corpus = self.export, Corpus.of(self.examples)
        if self.candidate and self.index and self.index.corpus != corpus.digest():
            if not (self._successor and reindexing.ranks_alike(folder, self._successor)):
                scratch = os.path.join(self.artefact, ".reindexed")
                return asking(reindexing.reindexed(folder, corpus, scratch, jobs))
            folder = self._successor
        return functools.partial(load_export(folder).answer, signature=SEARCH_WITH)


def _synthetic(examples: str) -> list[str]:
    return storage.read_manifest(examples, CorpusManifest).synthetic


def _hits(ids: np.ndarray, scores: np.ndarray, floor: float) -> list[Hit]:
    found = zip(scores.tolist(), ids, strict=True)
    return in_served_order((own, trec_id(name.decode())) for own, name in found if not own <= floor)
