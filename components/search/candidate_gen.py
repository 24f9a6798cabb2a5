"""The CandidateGen component."""

import itertools
import os
import statistics

import apache_beam as beam
from tfx import types
from tfx.types import artifact_utils, standard_artifacts

from components.base import step
from components.data.example_gen.component import describe
from components.search import stores
from components.search.bm25 import Bm25
from components.search.dense import Miner
from components.search.ranking import Ranking, Search, by_query_shard
from schemas.artifacts.manifests import CorpusManifest
from schemas.errors import InputError, Problem
from schemas.steps.data import CandidateGenConfig
from trainer.encoders.pretrained import Pretrained
from trainer.io import storage
from trainer.tasks.search.towers import embedding_pooling

_QUERIES_SAMPLED = 1000
_MINER = ("task", "miner")


class Executor(step.Executor):
    def run(
        self,
        config: CandidateGenConfig,
        examples: types.Artifact,
        miner: types.Artifact,
        queries: types.Artifact,
    ) -> None:
        manifest = storage.read_manifest(examples.uri, CorpusManifest)
        splits = artifact_utils.decode_split_names(examples.split_names)
        chosen = {split: config.rankers.get(split, "judged") for split in splits}
        manifest.rankers = {
            split: _default_ranker(examples.uri, split, manifest) if ranker == "auto" else ranker
            for split, ranker in chosen.items()
        }
        if "encoder" in chosen.values():
            _check_miner(Pretrained.load(miner.uri))

        corpus, scorers = (
            stores.Corpus.of(examples.uri),
            {"bm25": Bm25(), "encoder": Miner(miner.uri, tuple(config.prefixes.items()))},
        )
        for ranker in sorted(set(manifest.rankers.values())):
            owners = {
                path: split
                for split in splits
                if manifest.rankers[split] == ranker
                for path in stores.query_shards(examples.uri, split)
            }
            paths = list(owners)
            with self.jobs.pipeline() as pipeline:
                if ranker in scorers:
                    found = pipeline | Search(paths, corpus, scorers[ranker], config.depth)
                    rankings = by_query_shard(found, paths)
                else:
                    rankings = pipeline | beam.Create((path, {}) for path in paths)
                _ = rankings | beam.Map(_write, ranker, owners, queries.uri)
        if "eval" in config.rankers:
            _check_order_matters(queries.uri, manifest.rankers["eval"])
        storage.write_manifest(queries.uri, manifest)
        describe(queries, splits)


def _default_ranker(examples: str, split: str, manifest: CorpusManifest) -> str:
    """Resolves the ranker `auto` for a split.

    It uses the judged documents if the data has its own lists and most of the first queries have
    differing grades, and BM25 otherwise.
    """
    head = itertools.islice(stores.split_queries(examples, split), _QUERIES_SAMPLED)
    are_lists = statistics.fmean(len(set(query.grades.values())) > 1 for query in head) > 0.5
    return "judged" if manifest.has_own_lists and are_lists else "bm25"


def _check_order_matters(artefact: str, ranker: str) -> None:
    if not any(query.order_matters for query in stores.split_queries(artefact, "eval")):
        message = (
            "no eval query has candidates whose labels differ, so every model would score the "
            "same. Give them candidates, relevant and not, or try task.first_stage: bm25."
        )
        key = ("data", "candidates") if ranker == "file" else ("task", "first_stage")
        raise InputError(Problem(message, key=key))


def _check_miner(encoder: Pretrained) -> None:
    embedding_pooling(encoder, _MINER)
    if not encoder.weight_files:
        message = "an encoder with random weights finds nothing. Name a trained embedding model."
        raise InputError(Problem(message, key=_MINER))


def _write(
    found: tuple[str, dict[str, Ranking]], ranker: str, splits: dict[str, str], artefact: str
) -> None:
    path, rankings = found
    queries = list(stores.read_queries(path))
    for query in queries:
        if ranker == "judged":
            query.candidates, query.scores = [(0.0, name) for name in query.judgments], {}
        elif ranker != "file":
            query.candidates, query.scores = rankings[query.id]
    stores.write_queries(artefact, splits[path], os.path.basename(path), queries)


class CandidateGen(
    step.Step,
    executor=Executor,
    inputs={"examples": standard_artifacts.Examples, "miner": standard_artifacts.Model},
    outputs={"queries": standard_artifacts.Examples},
):
    """Retrieves candidates for each query, to mine hard negatives from or to rerank."""
