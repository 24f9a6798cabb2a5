"""Lets the version in service search today's corpus, so that the gate compares like with like.

As it is served, it would miss every new document, which could hide a worse encoder. And it would
have fewer rivals for the old ones, which could block an ordinary update.
"""

import os

import tensorflow as tf

from components.base.exports import load_export
from components.base.jobs import Jobs
from components.search.index import arrays
from components.search.index.passage_gen import write_passages
from components.search.index.source import RetrieverSource
from components.search.index.vectors import embed_corpus
from components.search.stores import Corpus
from schemas.artifacts.index import RERANK, IndexDescription
from schemas.artifacts.manifests import Check, ExportManifest
from schemas.errors import counted
from schemas.tasks import RetrieveOptions
from trainer.io import folders, storage
from trainer.tasks.search.index.ranking import Index
from trainer.tasks.search.index.searcher import Searcher

_OF_THE_CORPUS = {"documents", "windows", "corpus", "top_k"}


def ranks_alike(baseline: str, candidate: str) -> bool:
    """Returns whether indexing today's corpus with the baseline would just give the candidate."""

    def described(export: str) -> list[object]:
        task = RetrieverSource.of_export(export).load().task
        reading = task.max_length, task.query_length, task.options.stride, task.tokenizer.vocabulary
        return [_index(export).model_dump(exclude=_OF_THE_CORPUS), reading]

    return described(baseline) == described(candidate)


def reindexed(baseline: str, corpus: Corpus, scratch: str, jobs: Jobs) -> Searcher:
    """Indexes a corpus as a version would have. Only the windows that it lacks are embedded."""
    source, stemming = RetrieverSource.of_export(baseline), _index(baseline).stemming
    folders.make(scratch)
    names = write_passages(corpus, source, stemming, scratch, jobs).files
    paths = [os.path.join(scratch, name) for name in names]
    vectors = embed_corpus(paths, source, arrays.stored_vectors(baseline), scratch, jobs).vectors
    index = Index(arrays.corpus_arrays(arrays.read_table(paths)) | {"vectors": vectors}, stemming)
    folders.remove(scratch)

    def embed(queries: tf.Tensor) -> tf.Tensor:
        return load_export(baseline).answer({"query": queries}, "query_vectors")["vector"]

    def rescore(queries: tf.Tensor, passages: tf.Tensor) -> tf.Tensor:
        columns = {"query": queries, "document": passages}
        return load_export(baseline).answer(columns, RERANK)["score"]

    return Searcher(index, embed, rescore if _index(baseline).reranker else None)


def corpus_checks(baseline: str, candidate: str, options: RetrieveOptions) -> list[Check]:
    """Says how the corpus has changed, and refuses a large loss, which no metric would show."""
    if _index(baseline).corpus == _index(candidate).corpus:
        return []
    before, now = (
        dict(zip(*arrays.stored(export, "ids", "text_digests"), strict=True))
        for export in (baseline, candidate)
    )
    changed = sum(before.get(name, digest) != digest for name, digest in now.items())
    added, removed = len(now.keys() - before.keys()), len(before.keys() - now.keys())
    name = f"version {os.path.basename(baseline)}"
    reason = (
        f"the corpus has changed since {name} ({counted(added, 'document')} added, {changed:,} "
        f"edited, {removed:,} removed), so {name} was given today's for the comparison"
    )
    checks = [Check(passed=True, reason=reason)]
    old, new = _index(baseline), _index(candidate)
    share = 1 - new.documents / old.documents
    if (old_size := _characters(baseline)) > (new_size := _characters(candidate)):
        share = max(share, 1 - new_size / old_size)
    if share > options.max_shrink + 1e-9:
        reason = (
            f"the corpus has shrunk by {share:.0%}, from {old.summary} to {new.summary}. Check "
            "that no file is missing or cut off. If that is meant, run once with "
            "--set task.max_shrink=1"
        )
        checks.append(Check(passed=False, reason=reason))
    return checks


def _characters(export: str) -> int:
    """Returns the length of all documents together, which no change of the windows affects."""
    ends, firsts, counts = arrays.stored(export, "ends", "firsts", "counts")
    return int(ends[firsts + counts - 1].sum(dtype="int64"))


def _index(export: str) -> IndexDescription:
    index = storage.read_manifest(export, ExportManifest).index
    assert index
    return index
