"""A folder of documents to a version that searches it, and on to the next version."""

import csv
import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from tensorflow.core.protobuf import saved_model_pb2

from components.base.exports import load_export
from components.base.jobs import Jobs
from components.base.runners import beam_options
from components.evaluation.gate.must_pass import check_examples
from components.evaluation.scorer import reindexing
from components.evaluation.scorer.index import asking
from components.release import operations
from components.search.index import indexer, passage_gen, validation, vectors
from components.search.index.passages import read
from components.search.index.source import RetrieverSource
from components.search.stores import Corpus, split_queries
from components.serving.session import Session
from pipeline.cli.embed import embed
from pipeline.cli.search import search
from schemas.artifacts.manifests import IndexManifest
from schemas.errors import InputError
from schemas.sections.gate import MustPass
from tests import indexed
from tests.trainer import stand_ins
from trainer.encoders import pretrained, weights
from trainer.io import storage

LONG = "notes/long read.txt"
JOBS = Jobs(beam_options([]))


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    indexed.write_folder(folder / "docs")
    task = {"type": "retrieve", "top_k": 3, "dense_weight": 0.2}
    return indexed.write_spec(folder, stand_ins.stored_encoder(folder), task=task)


@pytest.fixture(scope="module")
def first(spec):
    return indexed.Steps(spec, "first")


@pytest.fixture(scope="module")
def version(spec, first):
    return first.export(spec.parent / "serving/docs/1")


@pytest.fixture(scope="module")
def second(spec, version):
    """An edit, an addition and a removal, after `weft clean` has emptied the cache."""
    shutil.rmtree(spec.parent / "root")
    changed = indexed.DOCUMENTS | {"cat.md": "my cat", "new.md": "a small axe , a red axe"}
    del changed["dog.md"]
    indexed.write_folder(spec.parent / "changed", changed)
    return indexed.Steps(spec, "second", "data.corpus=changed")


def manifest(steps):
    return storage.read_manifest(steps.index.uri, IndexManifest)


def test_a_session_finds_a_word_at_the_end_of_a_long_document(version):
    queries = np.array([b"Galloped ZEBRA", "電波塔".encode(), b"plums"], object)
    found = Session(version).run("search", {"query": queries})
    assert {name: own.shape for name, own in found.items()} == dict.fromkeys(
        ["ids", "scores", "passages", "starts", "ends"], (3, 3)
    )
    assert [own.decode() for own in found["ids"][:, 0]] == [LONG, "東京.txt", "plum.md"]
    passage = indexed.DOCUMENTS[LONG][found["starts"][0, 0] : found["ends"][0, 0]]
    assert passage == found["passages"][0, 0].decode()
    assert passage.endswith("zebras were galloping here")


def test_the_graph_has_stock_operations_and_none_of_the_corpus(version):
    content = Path(version, "saved_model.pb").read_bytes()
    graph = saved_model_pb2.SavedModel.FromString(content).meta_graphs[0].graph_def
    assert operations.unlinked(graph) == []
    assert b"galloping" not in content


def test_the_gates_deeper_ranking_starts_with_the_served_one(version):
    model, queries = load_export(version), ["red soup", "the owl", ""]
    settings = model.manifest.index.settings() | {"top_k": 1000}
    deep = model.answer(
        {k: [own] * 3 for k, own in settings.items()} | {"query": queries}, "search_with"
    )
    assert deep["ids"].shape == (3, 14)
    for name, served in model.answer({"query": queries}, "search").items():
        assert (served == deep[name][:, :3]).all()


def test_the_stored_vectors_are_those_of_the_exported_encoder(first, version):
    table = read(passage_gen.paths_in(first.passages.uri)[0]).to_pydict()
    row = table["id"].index("fox.md")
    served = load_export(version).answer({"document": [table["passage"][row]]}, "document_vectors")
    assert indexer.read_vectors(first.index.uri)[row] == pytest.approx(
        served["vector"][0], abs=1e-5
    )


def test_the_run_says_what_it_left_out(first):
    assert manifest(first).warnings == [
        "The index leaves out 1 document without any text: empty.txt."
    ]


def test_only_what_changed_is_embedded_again(spec, second):
    assert "; 2 embedded, " in manifest(second).notes[0]
    paths, cache = passage_gen.paths_in(second.passages.uri), str(spec.parent / "fresh")
    anew = vectors.embed_corpus(paths, second.source, [], cache, JOBS)
    assert anew.is_new.all()
    assert indexer.read_vectors(second.index.uri) == pytest.approx(anew.vectors, abs=1e-5)
    assert not vectors.embed_corpus(paths, second.source, [], cache, JOBS).is_new.any()

    for stored in Path(cache).rglob("*.npz"):
        content = bytearray(stored.read_bytes())
        content[len(content) // 2] ^= 1
        stored.write_bytes(content)
    digests = read(paths[0])["digest"].to_numpy()
    stale = vectors.Known(digests, -anew.vectors, -second.source.load().probe)
    repaired = vectors.embed_corpus(paths, second.source, [stale], cache, JOBS)
    assert repaired.vectors == pytest.approx(anew.vectors, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("is_better", [False, True])
def test_an_adapted_encoder_is_served_only_if_it_wins(spec, tmp_path, monkeypatch, is_better):
    def nudged(weights):
        return {name: own * np.float32(1.001) for name, own in weights.items()}

    if is_better:
        monkeypatch.setattr(validation, "wins", lambda *_: True)
    # Only an encoder with stored weights is a rival, and EncoderImport is what lists them.
    pretrained.find(str(spec.parent / "encoder")).save(str(tmp_path))
    sentences = iter(f"My {text} is a red one here." for text in indexed.random_texts(120))
    pages = {f"{n}.txt": " ".join(itertools.islice(sentences, 4)) for n in range(30)}
    corpus = indexed.write_folder(spec.parent / "pages", pages)
    overrides = "train.epochs=1", f"model.encoder={tmp_path}", f"data.corpus={corpus}"
    steps = indexed.Steps(spec, f"adapted-{is_better}", *overrides, change=nudged)
    chosen = manifest(steps)
    assert any(query.span for query in split_queries(steps.examples.uri, "validation"))
    assert ("won, and is served" if is_better else "did not clearly win") in chosen.notes[-1]
    exported = RetrieverSource.of_export(steps.export(steps.folder / "export")).load()
    assert exported.key == chosen.encoder
    assert (chosen.encoder != steps.source.load().key) == is_better
    paths, cache = passage_gen.paths_in(steps.passages.uri), str(spec.parent / "root/embedded")
    before = vectors.embed_corpus(paths, steps.source, [], cache, JOBS).vectors
    assert (indexer.read_vectors(steps.index.uri) != before).any() == is_better


@pytest.mark.slow
def test_the_baseline_is_given_todays_corpus_and_then_ranks_as_the_candidate(spec, version, second):
    candidate = second.export(spec.parent / "candidate")
    assert reindexing.ranks_alike(version, candidate)
    [check] = reindexing.corpus_checks(version, candidate, second.spec.task)
    assert check.passed
    assert "1 document added, 1 edited, 1 removed" in check.reason
    strict = second.spec.task.model_copy(update={"max_shrink": 0.01})
    assert "task.max_shrink=1" in reindexing.corpus_checks(version, candidate, strict)[1].reason

    again = reindexing.reindexed(version, Corpus.of(second.examples.uri), f"{candidate}-2", JOBS)
    columns = {"query": ["axe", "my dog"], "top_k": [9.0] * 2, "dense_weight": [0.5] * 2}
    columns["rerank_depth"] = [0.0] * 2
    ours, theirs = asking(again)(columns), load_export(candidate).answer(columns, "search_with")
    assert b"new.md" in ours["ids"][0, :2]
    assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-4)


def test_another_spec_starts_from_the_encoder_without_the_index(version):
    names = weights.read_weights(pretrained.find(version).weight_files)
    assert {name.partition("/")[0] for name in names} == {"encoder"}


@pytest.mark.parametrize(
    ("example", "reason"),
    [
        ({"query": "zebra", "document": LONG, "top_k": "1"}, "1 example passed"),
        ({"query": "fox", "document": "owl.md", "top_k": "1"}, 'and "fox.md" first'),
        ({"query": "fox", "document": "Fox.md"}, 'has no such id. Did you mean "fox.md"?'),
    ],
)
def test_must_find_examples(version, example, reason):
    [check] = check_examples(MustPass(examples=[example]), load_export(version))
    assert reason in check.reason
    assert check.passed == reason.endswith("passed")


def test_the_command_prints_hits_with_the_matching_words_marked(version, capfd):
    search(os.path.dirname(version), "a zebra that gallops", top=2)
    printed = capfd.readouterr().out
    assert printed.startswith(f" 1. {LONG}  ")
    assert "*zebras* were *galloping* here" in " ".join(printed.split())
    assert "\n 2. " in printed
    assert "\n 3. " not in printed


def test_the_command_writes_a_run_or_a_table(version, tmp_path):
    (asked := tmp_path / "asked.csv").write_text("ID;Query\nq 1;zebra\nq2;\nq3;soup\n")
    for name in ("run.trec", "hits.csv", "hits.jsonl"):
        search(version, queries=str(asked), output=str(tmp_path / name), ranking="BM25")
    assert [line.split()[:4] for line in (tmp_path / "run.trec").read_text().splitlines()] == [
        ["q%201", "Q0", "notes/long%20read.txt", "1"],
        ["q3", "Q0", "soup.md", "1"],
    ]
    rows = list(csv.DictReader((tmp_path / "hits.csv").read_text("utf-8-sig").splitlines(True)))
    lines = list(map(json.loads, (tmp_path / "hits.jsonl").read_text().splitlines()))
    for found in (rows, lines):
        assert [(own["query_id"], own["id"]) for own in found] == [("q 1", LONG), ("q3", "soup.md")]

    asked.write_text("id,query\n1,cat\n1,dog\n")
    with pytest.raises(InputError, match='has the id "1" twice'):
        search(version, queries=str(asked))
    with pytest.raises(InputError, match="either a query"):
        search(version, "  ")


def test_embed_reads_a_folder_whole(spec, first, version, tmp_path):
    embed(version, str(spec.parent / "docs"), str(tmp_path / "vectors.parquet"))
    written = {
        (r["id"], r["window"]): r for r in pq.read_table(tmp_path / "vectors.parquet").to_pylist()
    }
    held = read(passage_gen.paths_in(first.passages.uri)[0]).to_pylist()
    for row, vector in zip(held, indexer.read_vectors(first.index.uri), strict=True):
        own = written[row["id"], row["window"]]
        assert (own["passage"], own["vector"]) == (row["passage"], pytest.approx(vector, abs=1e-5))
    assert sum(name == LONG for name, _ in written) > 20


def test_the_windows_are_counted_exactly_before_anything_is_embedded(spec, monkeypatch):
    monkeypatch.setattr(passage_gen, "MOST_WINDOWS", 20)
    with pytest.raises(InputError, match=r"data\.corpus: has \d+ windows, and .* pgvector"):
        indexed.Steps(spec, "large")
    assert not (spec.parent / "large/index").exists()
