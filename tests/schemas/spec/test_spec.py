import pytest

from schemas.errors import InputError
from schemas.spec.file import SpecFile
from schemas.spec.json_schema import json_schema
from schemas.spec.reference import reference
from schemas.spec.root import Spec
from tests import toy

LEAST = "name: x\ntask: classify\ndata: {train: a.csv}\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, *overrides):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        try:
            spec, problems = SpecFile("s.yaml", overrides).validate()
        except InputError as error:
            spec, problems = None, error.problems
        return [str(problem) for problem in problems] or spec

    return read


def test_three_keys_are_enough(read, tmp_path):
    spec = read(LEAST)
    assert spec.data.train == [str(tmp_path / "a.csv")]
    assert spec.push.to == str(tmp_path / "serving/x")
    assert spec.data.shares == {"eval": 0.1, "validation": 0.1}
    assert Spec.model_validate_json(spec.model_dump_json()) == spec


def test_a_file_from_windows_reads_the_same(read):
    assert read("\ufeff" + LEAST.replace("\n", "\r\n") + "gate:\r\ntrain:\r\n") == read(LEAST)


def test_values_take_the_type_of_their_key(read):
    spec = read(
        "name: 2024\ntask: {type: classify, class_weights: {no: 2, 1: 3}}\n"
        "data: {train: gs://b/*.csv, eval: 20%, validation: 0, columns: {label: no, text: 010}}\n"
        "train: {learning_rate: 2e-4}"
    )
    assert (spec.name, spec.train.learning_rate) == ("2024", 2e-4)
    assert spec.task.class_weights == {"no": 2, "1": 3}
    assert spec.data.columns == {"label": "no", "text": "010"}
    assert (spec.data.train, spec.data.shares) == (["gs://b/*.csv"], {"eval": 0.2, "validation": 0})


def test_all_errors_come_at_once_with_their_lines(read):
    problems = read(
        "name: x\ntask: classify\ndata:\n  train: a.csv\n  columns: {lable: y}\n"
        "train:\n  epoch: 3\n  batch_size: many\ngate:\n  - {metric: Accuracy, at_least: 1}\n"
    )
    places = [": ".join(problem.split(": ")[:2]) for problem in problems]
    assert places == [
        "s.yaml:5: data.columns.lable",
        "s.yaml:8: train.batch_size",
        "s.yaml:7: train.epoch",
        "s.yaml:10: gate.0.metric",
    ]
    assert [problem.rpartition("mean ")[2] for problem in problems if "mean " in problem] == [
        '"label"?',
        '"epochs"?',
        '"accuracy"?',
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "s.yaml: a spec has the keys"),
        ("name: x\ntask: classify\n", "s.yaml: data: is required"),
        (LEAST + "name: y", 's.yaml:4: "name" is already set on line 1'),
        (LEAST + "train:\n\tepochs: 1", "s.yaml:5: not valid YAML"),
        (LEAST + "train: 3", "s.yaml:4: train: should be a mapping"),
        (LEAST + "version: 99", "version: this spec has format version 99"),
        (LEAST + "train: {learning_rate: nan}", "train.learning_rate: should be a finite"),
        (LEAST + "gate: [{metric: auc}]", "needs `at_least`, `at_most`, `max_drop` or"),
        (LEAST + "model: {encoder: {layers: 1, hidden: 9, heads: 2}}", "must divide"),
        (LEAST + "model: {encoder: {layers: 1, hidden: 8}}", "model.encoder.heads: is required"),
        (LEAST.replace("classify", "clasify"), 'Did you mean "classify"?'),
        (LEAST.replace("name: x", "name: ../x"), "s.yaml:1: name: "),
        (LEAST.replace("a.csv", '"${NOT_SET}/a.csv"'), "NOT_SET is not set"),
        (LEAST.replace("a.csv", "a.csv, eval: 0"), "`eval` cannot be 0"),
        (LEAST.replace("a.csv", "a.csv, eval: 10"), "data.eval: a share"),
        (LEAST.replace("a.csv", "a.csv, eval: b, validation: b"), "name the same files"),
        (LEAST.replace("a.csv", "a.csv, encoding: zip"), "no text encoding"),
        (LEAST.encode() + b"# caf\xe9", "s.yaml:4: not UTF-8"),
        pytest.param("#" * (2 << 20), "over 1 MiB", id="large"),
        pytest.param("a: " + "[" * 5000, "nested deeper", id="deep"),
        ("a: &a [*a]", "nested deeper"),
        pytest.param(
            "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)),
            "more than 100,000 values",
            id="aliases",
        ),
    ],
)
def test_a_bad_spec_is_explained(read, text, message):
    [problem] = read(text)
    assert message in problem


def test_overrides(read):
    overrides = ["train.epochs=1", "gate.0.at_least=0.5", "task.class_weights=balanced"]
    spec = read(LEAST + "gate: [{metric: auc, at_least: 1}]", *overrides)
    assert (spec.train.epochs, spec.gate[0].at_least, spec.task.class_weights) == (
        1,
        0.5,
        "balanced",
    )
    assert read(LEAST, "train.epochs=-1")[0].startswith("--set: train.epochs: should be greater")
    assert "write KEY=VALUE" in read(LEAST, "epochs")[0]
    assert 'has no part "x"' in read(LEAST, "name.x=1")[0]


@pytest.mark.parametrize("path", sorted(toy.ROOT.glob("examples/*.yaml")), ids=lambda p: p.name)
def test_the_examples_are_valid(path, tmp_path, monkeypatch):
    monkeypatch.setenv("WEFT_DATA", str(tmp_path))
    (tmp_path / "kdd2020_multimodal").mkdir()
    (tmp_path / "kdd2020_multimodal/multimodal_labels.txt").write_text("id\tname\n0\tshoes")
    assert SpecFile(str(path)).validate()[1] == []


def test_the_stored_json_schema_is_current():
    assert (toy.ROOT / "schemas/spec.schema.json").read_text() == json_schema() + "\n"


def test_the_reference_is_current():
    assert (toy.ROOT / "docs/reference/keys.md").read_text(encoding="utf-8") == reference()


def test_an_unknown_key_is_printed_without_its_terminal_escapes():
    values = {"name": "m", "task": "classify", "data": {"train": "a", "\x1b[2J\x9b\u202e": "1"}}
    [problem] = SpecFile.from_values(values).validate()[1]
    assert str(problem).startswith(r"data.\u001b[2J\u009b\u202e: unknown key")
    assert str(problem).isprintable()
