"""The PassageGen component."""

import functools
import itertools
import os
from typing import NamedTuple

import pyarrow.compute as pc
from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.base.jobs import Jobs
from components.search.index import passages
from components.search.index.source import RetrieverSource
from components.search.stores import Corpus
from schemas.artifacts.index import MOST_WINDOWS, TOO_LARGE, Stemming
from schemas.artifacts.manifests import PassagesManifest
from schemas.errors import InputError, Problem, counted, listing
from schemas.steps.index import PassageGenConfig
from trainer.io import storage
from trainer.tasks.search.index.terms import suitable_stemming

_KEY = ("data", "corpus")
_TEXTS_SAMPLED, _CHARACTERS_SAMPLED = 2000, 2000
_SHARDS_SAMPLED = 4
_SURELY_OVER = 1.5


class _Shard(NamedTuple):
    name: str
    documents: int
    windows: int
    empty: list[str]
    """The ids of the documents that have no token."""


def write_passages(
    corpus: Corpus, source: RetrieverSource, stemming: Stemming, folder: str, jobs: Jobs
) -> PassagesManifest:
    """Cuts every document of a corpus into passages, and writes a file for each shard."""
    work = functools.partial(_cut, corpus=corpus, source=source, stemming=stemming, folder=folder)
    shards = jobs.map(work, corpus.shards, folder)
    warnings = []
    if empty := sorted(name for shard in shards for name in shard.empty):
        count = counted(len(empty), "document")
        warnings.append(f"The index leaves out {count} without any text: {listing(empty)}.")
    return PassagesManifest(
        files=[shard.name for shard in shards if shard.windows],
        documents=sum(shard.documents for shard in shards),
        windows=sum(shard.windows for shard in shards),
        stemming=stemming,
        warnings=warnings,
    )


def paths_in(folder: str) -> list[str]:
    """Returns the files of passages in PassageGen's output."""
    names = storage.read_manifest(folder, PassagesManifest).files
    return [os.path.join(folder, name) for name in names]


def _cut(
    shard: int, corpus: Corpus, source: RetrieverSource, stemming: Stemming, folder: str
) -> _Shard:
    table = passages.cut(((own.id, own.text) for own in corpus.documents(shard)), source.load())
    has_text = pc.greater(pc.list_value_length(table["tokens"]), 0)
    empty, table = table["id"].filter(pc.invert(has_text)).to_pylist(), table.filter(has_text)
    name = f"{shard:06}.parquet"
    passages.write(passages.with_terms(table, stemming), os.path.join(folder, name))
    return _Shard(name, corpus.sizes[shard] - len(empty), len(table), empty)


def _refuse_if_far_too_large(corpus: Corpus, source: RetrieverSource) -> None:
    """A shard is a random sample of the corpus, so a few tell of a size far beyond the limit."""
    if len(corpus.shards) < 10 * _SHARDS_SAMPLED:
        return
    sample = corpus.shards[:_SHARDS_SAMPLED]
    fewest = min(len(passages.cut(corpus.read(own).items(), source.load())) for own in sample)
    if (estimate := fewest * len(corpus.shards)) > _SURELY_OVER * MOST_WINDOWS:
        raise InputError(
            Problem(f"has about {round(estimate, -4):,} windows, {TOO_LARGE}", key=_KEY)
        )


def _sample(corpus: Corpus) -> list[str]:
    texts = (text for shard in corpus.shards for text in corpus.read(shard).values())
    return [text[:_CHARACTERS_SAMPLED] for text in itertools.islice(texts, _TEXTS_SAMPLED)]


class Executor(step.Executor):
    def run(
        self,
        config: PassageGenConfig,
        examples: types.Artifact,
        encoder: types.Artifact,
        passages: types.Artifact,
    ) -> None:
        corpus, asked = Corpus.of(examples.uri), config.task.stemming
        source = RetrieverSource.of(config.task, config.model, encoder.uri)
        _refuse_if_far_too_large(corpus, source)
        stemming = suitable_stemming(_sample(corpus)) if asked == "auto" else asked
        manifest = write_passages(corpus, source, stemming, passages.uri, self.jobs)
        if manifest.windows > MOST_WINDOWS:
            raise InputError(Problem(f"has {manifest.windows:,} windows, {TOO_LARGE}", key=_KEY))
        if not manifest.windows:
            raise InputError(Problem("has no text to index. Check its text column.", key=_KEY))
        manifest.corpus = corpus.digest()
        storage.write_manifest(passages.uri, manifest)


class PassageGen(
    step.Step,
    executor=Executor,
    inputs={"examples": standard_artifacts.Examples, "encoder": standard_artifacts.Model},
    outputs={"passages": standard_artifacts.Examples},
):
    """Cuts whole documents into the windows of an index, and finds BM25's terms in each."""
