"""A folder of documents to a served index, through the history that such a version has."""

import json
import re
import shutil

import pandas as pd
import pytest

import weft
from components.base.exports import load_export
from pipeline.local.run import run_spec
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import indexed, served, toy
from tests.trainer import stand_ins

pytestmark = pytest.mark.slow

MUST_FIND = {"examples": [{"query": "zebra", "document": "notes/long read.txt", "top_k": 2}]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    indexed.write_folder(folder / "docs")
    task = {"type": "retrieve", "dense_weight": 0.3}
    indexed.write_spec(folder, stand_ins.stored_encoder(folder), task=task, gate=[MUST_FIND])
    yield folder
    weft.shutdown()


def run(folder, *overrides):
    return run_spec(SpecFile(str(folder / "docs.yaml"), overrides))


def reasons(outcome, passed=True):
    return " ".join(own.reason for own in outcome.verdict.checks if own.passed == passed)


@pytest.fixture(scope="module")
def first(folder):
    return run(folder)


@pytest.fixture(scope="module")
def second(folder, first):
    """Many more documents, which a baseline on its own corpus could never find."""
    added = {f"new {n}.txt": f"Page {n} is a red one, and its code is c{n}x." for n in range(20)}
    indexed.write_folder(folder / "docs", added | {"cat.md": "my cat is a lynx"})
    return run(folder)


def test_a_corpus_alone_is_indexed_and_the_report_has_each_ranking(first):
    assert first.push.version.endswith("/1"), first.verdict
    assert "1 example passed" in reasons(first)
    assert "(all synthetic)" in first.examples.summary
    references = first.evaluation.references
    assert list(references) == [
        "a random order",
        "BM25",
        "the untrained encoder",
        "dense",
        "hybrid",
    ]
    assert references["hybrid"] == pytest.approx(first.evaluation.metrics)
    assert references["BM25"]["mrr"] > references["dense"]["mrr"]
    with open(first.report, encoding="utf-8") as page:
        assert "queries are synthetic" in page.read()


def test_an_ordinary_update_is_pushed_and_says_how_it_was_compared(second):
    assert second.push.version.endswith("/2"), second.verdict
    assert "20 documents added, 1 edited, 0 removed" in reasons(second)
    assert second.evaluation.baseline_metrics == second.evaluation.metrics
    new, kept = map(
        int, re.search(r"(\d+) embedded, (\d+) unchanged", second.index.notes[0]).groups()
    )
    assert new <= 41
    assert kept > 30


def test_python_and_the_server_give_the_same_hits(folder, second):
    model = weft.load(folder / "serving/docs")
    hits = model.search("lynx")
    assert (len(hits), hits[0]["id"], hits[0]["passage"]) == (10, "cat.md", "my cat is a lynx")
    frame = model.search(pd.Series(["lynx", "c7x"], ["a", "b"]), top_k=1)
    assert frame["id"].to_dict() == {"a": "cat.md", "b": "new 7.txt"}
    assert model.search([]) == []
    (folder / "asked.txt").write_text("lynx\n")
    model.search_file(folder / "asked.txt", folder / "asked.trec", top_k=1)
    assert (folder / "asked.trec").read_text().split()[:4] == ["1", "Q0", "cat.md", "1"]

    with served.running(folder / "serving/docs") as server:
        body = {"signature_name": "search", "instances": [{"query": "lynx"}]}
        answer = served.curl(f"{server.url}:predict", body)[1]
    assert answer["predictions"][0]["ids"] == [hit["id"] for hit in hits]


def test_new_documents_cannot_hide_a_worse_ranking(folder, second):
    added = {
        f"more {n}.txt": f"Sheet {n} is an old one, and its code is s{n}y." for n in range(150)
    }
    indexed.write_folder(shutil.copytree(folder / "docs", folder / "grown"), added)
    worse = run(folder, "data.corpus=grown", "task.dense_weight=1", "gate=[]")
    assert "worse" in reasons(worse, passed=False) or "fell" in reasons(worse, passed=False)
    assert worse.evaluation.baseline_metrics["mrr"] > 0.6 > worse.evaluation.metrics["mrr"]


def test_compare_gives_both_versions_todays_corpus(folder, second):
    metrics = weft.compare(folder / "docs.yaml", "v1", "v2", quiet=True)["metrics"]["mrr"]
    assert metrics["first"] == pytest.approx(metrics["second"])
    assert metrics["second"] == pytest.approx(second.evaluation.metrics["mrr"])


def test_a_lost_folder_is_refused_and_a_rollback_restores_the_corpus(folder, second):
    indexed.write_folder(folder / "few", {"cat.md": "my cat is a lynx"})
    lost = reasons(run(folder, "data.corpus=few"), passed=False)
    assert "the corpus has shrunk by" in lost
    assert "has no such id" in lost
    weft.rollback(folder / "serving/docs")
    assert weft.load(folder / "serving/docs").search("lynx", ranking="bm25") == []


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("judged")
    indexed.write_folder(folder / "docs")
    asked = [f"{filler} {word}" for filler in toy.FILLER[:8] for word in indexed.WORDS]
    toy.write_csv(folder / "queries.csv", ({"id": n, "text": q} for n, q in enumerate(asked)))
    pairs = ({"query_id": n, "document_id": f"{q.split()[1]}.md"} for n, q in enumerate(asked))
    toy.write_csv(folder / "judged.csv", pairs)
    data = {"corpus": "docs", "queries": "queries.csv", "train": "judged.csv", "eval": 0.3}
    train = {"steps": 5, "learning_rate": 1e-3, "precision": "float32"}
    gate = [{"metric": "mrr", "max_drop": 0.99}]
    indexed.write_spec(folder, stand_ins.stored_encoder(folder), data=data, train=train, gate=gate)
    return folder


def test_a_trained_index_with_a_pushed_reranker(judged):
    reranker = run(judged, "name=reranker", "task={type: rerank, combine: mean}", "gate=[]").push
    task = f"task={{type: retrieve, index: true, reranker: {reranker.version}, rerank_depth: 3}}"
    outcome = run(judged, task)
    assert "validation queries" in outcome.index.notes[1]
    titles = ["BM25", "the untrained encoder", "hybrid, untrained", "dense", "hybrid", "reranked"]
    assert list(outcome.evaluation.references)[1:] == titles

    found = load_export(outcome.push.version).answer({"query": ["red fox"]}, "search")
    pairs = {"query": ["red fox"] * 3, "document": found["passages"][0, :3]}
    expected = load_export(reranker.version).answer(pairs)["score"]
    assert found["scores"][0, :3] == pytest.approx(expected, abs=1e-4)

    (judged / "docs/fox.md").write_text("a fox")
    later = run(judged, task, "task.stemming=none")
    assert "1 edited" in reasons(later)
    assert later.evaluation.baseline_metrics["mrr"] > 0.3


def test_what_is_no_cross_encoder_is_refused_before_any_training(judged):
    with pytest.raises(InputError, match=r"task\.reranker: is no cross-encoder: it has no head"):
        run(judged, "name=other", "task={type: retrieve, index: true, reranker: ./encoder}")


def test_the_three_commands_on_a_manual_with_no_key_set(tmp_path):
    (tmp_path / "docs").mkdir()
    for page in ("versions", "devices", "labelling", "distillation", "explanations"):
        shutil.copy(next((toy.ROOT / "docs").rglob(f"{page}.md")), tmp_path / "docs")
    for line in (["init", "docs/"], ["run", "docs.yaml"]):
        done = toy.command("weft", *line, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert 'weft search serving/docs "your question"' in done.stderr
    asked = toy.command("weft", "search", "serving/docs", "undo a release", "--json", cwd=tmp_path)
    assert json.loads(asked.stdout.splitlines()[0])["id"] == "versions.md"


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """A first version whose ranking is BM25's alone, which suits synthetic queries best."""
    folder = tmp_path_factory.mktemp("later")
    pages = {f"{n}.txt": f"Sheet {n} is an old one, and its code is s{n}y." for n in range(200)}
    indexed.write_folder(folder / "docs", indexed.DOCUMENTS | pages)
    indexed.write_spec(folder, stand_ins.stored_encoder(folder))
    assert run(folder, "task.dense_weight=0").push.version
    return folder


def test_synthetic_queries_do_not_refuse_the_weight_that_judged_ones_have_chosen(later):
    # BM25 finds nothing for a stop word, so no weight near 0 is chosen.
    toy.write_csv(later / "queries.csv", [{"id": "1", "text": "the"}])
    toy.write_csv(later / "judged.csv", [{"query_id": "1", "document_id": "cat.md"}])
    outcome = run(later, "data.queries=queries.csv", "data.validation=judged.csv")
    assert "have chosen a dense_weight of 0.5" in reasons(outcome)
    assert outcome.evaluation.baseline_metrics == pytest.approx(outcome.evaluation.metrics)
    assert outcome.push.is_new


def test_a_shrink_that_was_allowed_once_is_not_refused_by_the_next_run(later):
    indexed.write_folder(later / "few")
    smaller = "data.corpus=few", "task.dense_weight=0"
    assert "the corpus has shrunk by" in reasons(run(later, *smaller), passed=False)
    allowed = run(later, *smaller, "task.max_shrink=1").push
    again = run(later, *smaller).push
    assert (allowed.is_new, again.is_new, again.version) == (True, False, allowed.version)
