"""`weft init` and `weft check`, and `weft run` as far as its checks."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pipeline.scaffold.init import init
from pipeline.scaffold.preflight import check
from schemas.spec.file import SpecFile
from tests import toy
from trainer.encoders import pretrained

# Each line is nine times the one before.
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


def weft(folder, *arguments, **environment):
    return toy.command("weft", *arguments, cwd=folder, **environment)


def test_init_writes_a_spec_that_check_accepts(tmp_path):
    rows = [
        {"Nr": row["id"], "Body: text": row["text"], "no": row["label"]} for row in toy.rows(50)
    ]
    toy.write_csv(tmp_path / "my tickets.csv", rows)
    assert weft(tmp_path, "init", "my tickets.csv").returncode == 0
    result = weft(tmp_path, "check", "my-tickets.yaml")
    resolved = yaml.safe_load(result.stdout)
    assert resolved["data"]["columns"] == {"text": "Body: text", "label": "no"}
    assert 'my tickets.csv:2  text "' in result.stderr
    assert '3 labels: "' in result.stderr
    assert resolved["train"]["learning_rate"] == 2e-4

    (tmp_path / "my-tickets.yaml").write_text("mine")
    again = weft(tmp_path, "init", "my tickets.csv")
    assert (again.returncode, (tmp_path / "my-tickets.yaml").read_text()) == (2, "mine")


@pytest.mark.parametrize(
    ("name", "content", "task", "columns"),
    [
        ("a.txt", '"tweet","label"\na,b\nc,d\n', "classify", {"text": "tweet", "label": "label"}),
        ("a.txt", "One, two.\nThree.\n\nFour.\n", "pretrain", {"text": "text"}),
        ("a.csv", "Review;Score\na;1,5\nb;2\n", "regress", {"text": "Review", "label": "Score"}),
        (
            "a.jsonl",
            '{"claim": "a", "evidences": ["b"], "label": "c"}',
            "evidence",
            {"claim": "claim", "evidence": "evidences", "label": "label"},
        ),
        (
            "a.csv",
            "Question,Passage\na,b\n",
            "retrieve",
            {"query": "Question", "document": "Passage"},
        ),
    ],
)
def test_init_tells_the_task_from_the_data(tmp_path, name, content, task, columns):
    (tmp_path / name).write_text(content)
    weft(tmp_path, "init", name)
    resolved = yaml.safe_load(weft(tmp_path, "check", "a.yaml").stdout)
    assert (resolved["task"]["type"], resolved["data"]["columns"]) == (task, columns)


@pytest.mark.parametrize(
    ("task", "metric", "message"),
    [
        ("rerank", "recall@100", "is the same for every order"),
        ("classify", "Accuracy", 'Did you mean "accuracy"?'),
        ({"type": "pretrain", "next_sentence": False}, "next_sentence_accuracy", "needs task.next"),
    ],
)
def test_a_metric_that_the_run_would_lack_fails_the_check(tmp_path, task, metric, message):
    spec = toy.project(tmp_path, task=task, gate=[{"metric": metric, "at_least": 0}])
    result = weft(tmp_path, "check", spec)
    assert (result.returncode, message in result.stderr) == (2, True)


@pytest.mark.parametrize("sections", [{}, {"task": "pretrain", "data": {"train": "vocab.txt"}}])
def test_what_check_prints_is_a_spec_with_the_same_meaning(tmp_path, sections):
    resolved = weft(tmp_path, "check", toy.project(tmp_path, **sections)).stdout
    (tmp_path / "resolved.yaml").write_text(resolved)
    assert weft(tmp_path, "check", "resolved.yaml").stdout == resolved != ""


@pytest.mark.parametrize("name", ["check", "run"])
def test_errors_in_the_spec_and_the_data_come_together_before_any_work(tmp_path, name):
    toy.project(tmp_path)
    (tmp_path / "test.csv").write_text("text,label\na,food\nb,\n")
    (tmp_path / "s.yaml").write_text(
        "name: s\ntask: classify\ndata:\n  train: missing.csv\n  eval: test.csv\n"
        "train: {epochs: [red]}\nevaluate: {slices: [lable]}\npush: {to: test.csv/x}\n"
        "model: {encoder: ./nowhere}\n"
    )
    result = weft(tmp_path, name, "s.yaml")
    assert (result.returncode, result.stdout) == (2, "")
    assert [line.split(": ")[:2] for line in result.stderr.splitlines()] == [
        ["s.yaml:6", "train.epochs"],
        ["s.yaml:4", "data.train"],
        ["test.csv:3", '"label" is empty. Give the row a label, or remove the row.'],
        ["s.yaml:7", "evaluate.slices.0"],
        ["s.yaml:9", "model.encoder"],
        ["s.yaml:8", "push.to"],
    ]
    assert not (tmp_path / ".weft").exists()


def test_a_glob_that_takes_the_eval_file_in_is_refused(tmp_path):
    spec = toy.project(tmp_path, data={"train": "*.csv", "eval": "test.csv"})
    toy.write_csv(tmp_path / "test.csv", toy.rows(5))
    assert "test.csv is also in data.train" in weft(tmp_path, "check", spec).stderr


@pytest.mark.parametrize("arguments", [["--help"], ["check", "toy.yaml"], ["init", "train.csv"]])
def test_quick_commands_import_neither_tensorflow_nor_beam(tmp_path, arguments):
    toy.project(tmp_path)
    result = weft(tmp_path, *arguments, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert not imported & {"tensorflow", "apache_beam", "tfx", "keras"}


def test_init_asks_for_the_texts_of_judgments_and_then_reads_all_three(tmp_path):
    (tmp_path / "judged.csv").write_text("Query ID;Doc ID;Relevance\n1;7;1\n2;7;1\n2;8;0\n")
    (tmp_path / "my docs.csv").write_text("Doc ID;Body\n7;cats\n8;dogs\n")
    (tmp_path / "asked.csv").write_text("id,question\n1,cat\n2,pet\n")
    line = ["init", "judged.csv", "--output", "specs/pets.yaml"]
    for given in ([], ["--corpus", "my docs.csv"]):
        result = weft(tmp_path, *line, *given)
        assert (result.returncode, "--corpus FILE --queries FILE" in result.stderr) == (2, True)
    assert weft(tmp_path, *line, "--corpus=my docs.csv", "--queries=asked.csv").returncode == 0
    spec = SpecFile(str(tmp_path / "specs/pets.yaml")).validate()[0]
    assert spec.task.type == "retrieve"
    assert spec.data.tables == {
        "train": [str(tmp_path / "judged.csv")],
        "corpus": [str(tmp_path / "my docs.csv")],
        "queries": [str(tmp_path / "asked.csv")],
    }


TABLE = "Age;Net pay;town;Class\n" + "".join(f"{n};{n},5;{'AB'[n % 2]};{n % 3}\n" for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "task", "expected"),
    [
        (
            "a.csv",
            TABLE,
            None,
            {"numbers": ["Age", "Net pay"], "categories": ["town"], "targets": []},
        ),
        ("a.csv", "town,pay\nA,1.5\nB,3\n", "tabular", {"targets": ["pay"]}),
        ("a.txt", "One, two.\nThree.\n", "lstm_lm", {}),
        ("a.csv", "de,en\nja,yes indeed\nnein,not at all\n", "seq2seq", {}),
        ("a.csv", "text,label\na,x\nb,y\nc,y\n", "rnn_classify", {}),
        ("a.csv", "premise,hypothesis,label\n(a b),c,x\nd,e,y\n", "spinn", {}),
    ],
)
def test_init_drafts_the_tasks_without_an_encoder(tmp_path, name, content, task, expected):
    (tmp_path / name).write_text(content)
    init(str(tmp_path / name), str(tmp_path / "a.yaml"), "utf-8", False, task, {})
    resolved = yaml.safe_load(check(SpecFile(str(tmp_path / "a.yaml"))).resolved())
    assert resolved["task"].items() >= {"type": task or "tabular", **expected}.items()
    assert "encoder" not in resolved["model"]
    assert resolved["data"]["columns"].get("source", "de") == "de"


def test_without_the_hub_a_downloaded_encoder_will_do(tmp_path):
    toy.project(tmp_path, model={"encoder": toy.MINILM})
    pretrained.download(toy.MINILM)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        cached = weft(tmp_path, "check", "toy.yaml", **hub)
        fresh = weft(tmp_path, "check", "toy.yaml", **hub, HF_HUB_CACHE=str(tmp_path / "empty"))
    assert cached.returncode == 0, cached.stderr
    assert (fresh.returncode, "Check the name and the connection" in fresh.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("toy.yaml", "a: " + "[" * 100_000, "nested deeper"),
        ("toy.yaml", ALIASES, "more than 100,000 values"),
        ("toy.yaml", f"a: &a {'x' * 900_000}\nb: [{'*a,' * 20_000}]", "aliases expand to over"),
        ("toy.yaml", None, "over 1 MiB"),
        ("train.csv", None, "a row is over"),
    ],
    ids=["nesting", "aliases", "one large alias", "spec", "row"],
)
def test_input_past_a_limit_is_refused_under_caps_on_memory_and_time(
    tmp_path, name, content, message
):
    toy.project(tmp_path)
    with (tmp_path / name).open("w") as file:
        file.write(content) if content else file.truncate(8 << 30)
    line = ["prlimit", f"--data={1 << 30}", "--cpu=60", Path(sys.executable).with_name("weft")]
    done = subprocess.run(
        [*line, "check", "toy.yaml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
