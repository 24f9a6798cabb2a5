"""`weft init` and `weft check` on a corpus without judgments."""

import json

import jsonschema
import pytest
import yaml

from pipeline.graph.build import build_graph
from pipeline.scaffold import index_checks, preflight
from pipeline.scaffold.inference import languages
from pipeline.scaffold.init import init
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from schemas.spec.json_schema import json_schema
from tests import indexed, toy
from tests.trainer import stand_ins


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(languages, "_meter", lambda _: None)
    return tmp_path


@pytest.fixture
def spec(folder):
    indexed.write_folder(folder / "docs")
    (folder / "queries.csv").write_text("id,text\n1,cat\n")
    (folder / "judged.csv").write_text("query_id,document_id\n1,cat.md\n")
    return str(indexed.write_spec(folder, stand_ins.stored_encoder(folder)))


def inferred(data, task=None):
    written = init(data, None, "utf-8", False, task, {})
    spec, problems = SpecFile(written.spec).validate()
    assert not problems
    return spec


@pytest.mark.parametrize(
    ("names", "task", "expected"),
    [
        (["{}.txt"], None, "retrieve"),
        (["guide/{}.md", "api/{}.html"], None, "retrieve"),
        (["guide/training/{}.md", "dev/{}.md", "data/{}.csv"], None, "retrieve"),
        (["spam/{}.txt", "ham/{}.txt"], None, "classify"),
        (["spam/{}.txt", "ham/{}.txt"], "retrieve", "retrieve"),
        (["spam/{}.md", "ham/{}.md"], "classify", "classify"),
        (["{}.md"], "pretrain", "pretrain"),
    ],
)
def test_a_folder_of_pages_is_searched_whatever_its_subfolders(folder, names, task, expected):
    paths = [name.format(number) for name in names for number in range(12)]
    indexed.write_folder(folder / "docs", dict(zip(paths, indexed.random_texts(99), strict=False)))
    spec = inferred("docs/", task)
    assert spec.task.type == expected
    if expected == "retrieve":
        assert spec.task.index
        assert (spec.data.corpus, spec.data.train) == ([str(folder / "docs")], [])


def test_a_table_of_documents_and_its_columns(folder):
    rows = [
        {"Article no": f"A{n}", "Title": "A page of the manual", "Inhalt": f"{text} is here now"}
        for n, text in enumerate(indexed.random_texts(12))
    ]
    toy.write_csv(folder / "faq.csv", rows)
    expected = {"document_id": "Article no", "document": "Inhalt", "title": "Title"}
    assert inferred("faq.csv", "retrieve").data.columns == expected


def test_versions_never_join_their_own_corpus(folder, spec, monkeypatch):
    monkeypatch.chdir("docs")
    assert inferred(".").push.to == f"{folder}/docs/.serving/docs"
    with pytest.raises(InputError, match=r"push\.to: is inside data\.corpus"):
        preflight.check(SpecFile(spec, ["push.to=docs/out"]))


def test_a_corpus_alone_implies_an_index_and_suits_the_schema(spec):
    checked = preflight.check(SpecFile(spec, ["train={}"]))
    assert (checked.spec.task.index, checked.spec.train.epochs) == (True, 1)
    assert checked.spec.data.synthetic == ["train", "eval", "validation"]
    jsonschema.validate(
        {"name": "a", "task": "retrieve", "data": {"corpus": "a"}}, json.loads(json_schema())
    )
    assert yaml.safe_load(checked.resolved())["task"]["top_k"] == 10
    judged = preflight.check(SpecFile(spec, ["data.queries=queries.csv", "data.eval=judged.csv"]))
    assert judged.spec.data.synthetic == ["train", "validation"]


JUDGED = ["data.queries=queries.csv", "data.train=judged.csv"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task=rerank"], "data.train: is required"),
        (["task=classify"], "data.corpus: is for the search tasks"),
        (["data={}"], "data.train: is required"),
        (["task.index=false"], "only an index to make"),
        (["data.queries=queries.csv"], "of no use without judgments"),
        (["data.eval=judged.csv"], "go together"),
        ([*JUDGED, "task.top_k=3"], "task.top_k: needs task.index"),
        ([*JUDGED, "task.index=true", "task.synthetic_queries=50"], "has real queries"),
        (["task.rerank_depth=5"], "needs task.reranker"),
        (["data.validation=0", "train.epochs=1"], "whether adapting has helped"),
        (["train.monitor=mrr"], "needs real queries"),
        (["evaluate.slices=topic"], "only origin and text_length"),
        (["export.onnx=int8"], "cannot hold an index"),
        (["gate=[{examples: [{query: a, document: b, top_k: 0}]}]"], "write a rank"),
        (["gate=[{examples: [{query: a}]}]"], "needs a text for each input"),
        ([*JUDGED, "gate=[{examples: [{query: a, document: b}]}]"], "needs task.index"),
    ],
)
def test_a_key_that_could_have_no_effect_is_refused(spec, overrides, message):
    with pytest.raises(InputError, match=message):
        preflight.check(SpecFile(spec, overrides))


def test_too_large_a_corpus_is_refused_without_being_read_whole(folder, spec, monkeypatch):
    monkeypatch.setattr(index_checks, "MOST_WINDOWS", 3000)
    toy.write_jsonl(folder / "big.jsonl", ({"id": n, "text": "cat " * 20} for n in range(9000)))
    with pytest.raises(InputError, match=r"over 3,000 windows in its first 1,501 rows.*weft embed"):
        preflight.check(SpecFile(spec, ["data.corpus=big.jsonl"]))
    toy.write_jsonl(folder / "big.jsonl", ({"id": n, "text": "cat " * 20} for n in range(1500)))
    assert preflight.check(SpecFile(spec, ["data.corpus=big.jsonl"]))


def test_the_keys_of_the_index_never_retrain(spec):
    def configs(*overrides):
        nodes = build_graph(SpecFile(spec, [*JUDGED, *overrides]).validate()[0], None).nodes
        return {node.id: node.exec_properties for node in nodes}

    plain, first = configs(), configs("task.index=true")
    second = configs("task.index=true", "task.top_k=3", "task.reranker=a/b", "task.max_shrink=1")
    for name in ("ExampleGen", "Transform", "RecordGen", "Trainer"):
        assert plain[name] == first[name] == second[name]
    assert (first["PassageGen"], first["Indexer"]) == (second["PassageGen"], second["Indexer"])
