"""The CandidateGen component."""

import os

import apache_beam as beam
from tfx import types
from tfx.types import artifact_utils, standard_artifacts

from components import step
from components.example_gen.component import describe
from components.search import stores
from components.search.bm25 import Bm25
from components.search.dense import Miner
from components.search.ranking import Ranking, Search, by_query_shard
from schemas.errors import InputError, Problem
from schemas.manifests import CorpusManifest
from schemas.steps import CandidateGenConfig
from trainer import storage
from trainer.bert.pretrained import Pretrained
from trainer.search.towers import embedding_pooling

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
        usual = "judged" if manifest.has_own_lists else "bm25"
        splits = artifact_utils.decode_split_names(examples.split_names)
        chosen = {split: config.rankers.get(split, "judged") for split in splits}
        manifest.rankers = {split: usual if by == "auto" else by for split, by in chosen.items()}
        if "encoder" in chosen.values():
            _check_miner(Pretrained.load(miner.uri))

        corpus, scorers = (
            stores.Corpus.of(examples.uri),
            {"bm25": Bm25(), "encoder": Miner(miner.uri)},
        )
        for ranker in sorted(set(manifest.rankers.values())):
            owners = {
                path: split
                for split in splits
                if manifest.rankers[split] == ranker
                for path in stores.query_shards(examples.uri, split)
            }
            paths = list(owners)
            with self.beam_pipeline() as pipeline:
                if ranker in scorers:
                    found = pipeline | Search(paths, corpus, scorers[ranker], config.depth)
                    rankings = by_query_shard(found, paths)
                else:
                    rankings = pipeline | beam.Create((path, {}) for path in paths)
                _ = rankings | beam.Map(_write, ranker, owners, queries.uri)
        storage.write_manifest(queries.uri, manifest)
        describe(queries, splits)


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
    """Gives each query ranked documents: hard negatives, or what a reranker is to reorder."""
