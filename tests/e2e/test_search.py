"""A BEIR folder to a dual encoder, its vectors, and a reranker over its run file."""

import json
import pathlib
import random

import numpy as np
import pyarrow.parquet as pq
import pytest

from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile
from tests import toy
from trainer.io import record_io
from trainer.io.exported import Exported
from trainer.tasks.search.lists import LAYOUT

pytestmark = pytest.mark.slow

WORDS = [word for topic in toy.TOPICS.values() for word in topic]
# Each topic word lies beyond the first window. The last document goes on beyond the last one.
TEXTS = {f"d{n}": "the old red , " * 4 + f"{word} is here" for n, word in enumerate(WORDS)}
TEXTS |= {"copy": TEXTS["d0"], "long": "my small , " * 40}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("search"), random.Random(0)
    (folder / "beir/qrels").mkdir(parents=True)

    def write(name, lines):
        (folder / "beir" / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")

    write("corpus.jsonl", (json.dumps({"_id": name, "text": text}) for name, text in TEXTS.items()))
    asked = (f"{draw.choice(toy.FILLER)} {WORDS[n % 12]}" for n in range(144))
    write("queries.jsonl", (json.dumps({"_id": n, "text": text}) for n, text in enumerate(asked)))
    for split, numbers in (("train", range(120)), ("test", range(120, 144))):
        judgments = (f"{n}\td{n % 12}\t1" for n in numbers)
        write(f"qrels/{split}.tsv", ["query-id\tcorpus-id\tscore", *judgments])
    return folder


@pytest.fixture(scope="module")
def retriever(folder):
    spec = toy.project(
        folder,
        task={"type": "retrieve", "negatives": {"source": "bm25", "count": 2}},
        data={"train": "beir"},
        train={"epochs": 15, "learning_rate": 3e-3, "precision": "float32", "patience": 0},
        gate=[{"metric": "mrr@3", "at_least": 0.8}],
    )
    return run_spec(SpecFile(str(spec)))


def test_it_learns_to_search_the_whole_corpus_and_says_what_was_cut(retriever):
    assert retriever.verdict.blessed, retriever.verdict
    assert "1 of 14 ranked documents were cut after 4 windows" in " ".join(retriever.warnings)
    run = [line.split() for line in pathlib.Path(retriever.run_file).read_text().splitlines()]
    assert len(run) == 24 * 14
    ranks = [int(rank) for query, _, name, rank, *_ in run if name == f"d{int(query) % 12}"]
    assert retriever.evaluation.metrics["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))


def test_bm25_is_scored_beside_it_and_a_new_encoder_has_nothing_to_start_from(retriever):
    references = retriever.evaluation.references
    assert set(references) == {"BM25", "a random order"}
    assert references["BM25"]["mrr"] > 0.7
    assert references["a random order"]["mrr"] == pytest.approx(np.mean(1 / np.arange(1, 15)))


def test_the_untrained_encoder_is_the_one_that_training_started_from(folder, retriever):
    spec = toy.project(
        folder / "further",
        task="retrieve",
        data={"train": "../beir"},
        model={"encoder": retriever.push.version, "max_length": 16},
        train={"steps": 5, "learning_rate": 1, "precision": "float32"},
        gate=[],
    )
    spoiled = run_spec(SpecFile(str(spec))).evaluation
    started_at = pytest.approx(retriever.evaluation.metrics["mrr"])
    assert (
        spoiled.references["the untrained encoder"]["mrr"] == started_at != spoiled.metrics["mrr"]
    )


def test_no_negative_is_relevant_or_a_copy_of_what_is(retriever):
    shards = record_io.list_shards(record_io.split_folder(retriever.folders["records"], "train"))
    [batch] = record_io.read_shards(shards).batch(999)
    lists = record_io.parse_records(batch, LAYOUT)
    columns = (lists[name].to_list() for name in ("label", "document_key", "positive_key"))
    for labels, keys, positives in zip(*columns, strict=True):
        assert labels == [1, 0, 0] == [key in positives for key in keys]


def test_embedded_vectors_give_the_served_scores(folder, retriever):
    def embed(*arguments):
        result = toy.command("weft", "embed", "serving/toy", *arguments, cwd=folder)
        assert result.returncode == 0, result.stderr
        return pq.read_table(folder / arguments[-1]).to_pylist()

    windows = embed("beir/corpus.jsonl", "--output", "vectors")
    (folder / "asked.txt").write_text("my dog\n")
    [query] = embed("asked.txt", "--queries", "--output", "asked.parquet")
    products = np.array([row["vector"] for row in windows]) @ query["vector"]
    served = Exported(retriever.push.version).answer(
        {"query": ["my dog"] * len(TEXTS), "document": list(TEXTS.values())}
    )
    owners = np.array([row["id"] for row in windows])
    best = [products[owners == name].max() for name in TEXTS]
    np.testing.assert_allclose(best, served["score"], atol=1e-5)
    assert not list(folder.glob("*.partial"))


def test_a_reranker_reorders_a_run_file_with_negatives_mined_by_the_retriever(folder, retriever):
    spec = toy.project(
        folder / "second",
        task={"type": "rerank", "negatives": "encoder", "miner": retriever.push.version},
        data={"train": "../beir", "candidates": retriever.run_file},
        train={"steps": 2, "precision": "float32"},
        evaluate={"depth": 3},
    )
    reranker = run_spec(SpecFile(str(spec)))

    def top(outcome):
        lines = [line.split() for line in pathlib.Path(outcome.run_file).read_text().splitlines()]
        return {(query, name) for query, _, name, rank, *_ in lines if int(rank) <= 3}

    assert top(reranker) == top(retriever)
    assert not any("drawn at random" in warning for warning in reranker.warnings)

    toy.write_csv(folder / "pairs.csv", [{"Question": "dog", "Passage": TEXTS["d1"]}])
    answer = toy.command("weft", "predict", reranker.push.version, "pairs.csv", cwd=folder).stdout
    assert len(json.loads(answer)["window_scores"]) == json.loads(answer)["windows"] == 2
