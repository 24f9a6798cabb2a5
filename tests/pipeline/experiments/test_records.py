"""What `weft runs`, `weft versions` and `weft promote` make of stored records."""

import json

import pytest
from typer.testing import CliRunner

from components.versions.eval_sets import eval_set, letters
from pipeline.cli import app
from pipeline.experiments.listing import list_runs
from pipeline.experiments.project import Project, find_spec
from pipeline.experiments.promotion import release_spec
from pipeline.local import history
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import toy

STRICT = json.dumps([{"metric": "accuracy", "at_least": 0.99}])


@pytest.fixture
def spec(tmp_path):
    (tmp_path / ".weft/toy").mkdir(parents=True)
    return toy.project(tmp_path)


def project(spec, *overrides):
    return Project.of(SpecFile(str(spec), overrides), None)


def store(spec, number, *overrides, digest="a" * 64):
    own = project(spec, *overrides)
    run = history.PastRun(
        number=number,
        finished_at=f"2030-01-0{number}T00:00:00",
        spec=own.spec.model_dump(mode="json"),
        overridden=own.file.overridden,
        code="",
        data={own.spec.data.train[0]: digest},
        rows={"eval": 40},
        metrics={"accuracy": 0.5},
        blessed=True,
        pushed=None,
        steps={},
        folders=dict.fromkeys(["model", "report"], str(spec.parent / "gone")),
    )
    history.write(run, own.work)
    return run


def test_runs_show_what_differs_and_mark_other_eval_data(spec, monkeypatch):
    store(spec, 1, "push.enabled=false", "runtime.beam_options=[--secret=1]")
    store(spec, 2, "train.seed=1")
    store(spec, 3, "train.seed=1", digest="b" * 64)
    content = f"content of {spec.with_name('train.csv')}"
    assert [(own["eval_set"], own["settings"]) for own in list_runs(project(spec))] == [
        ("A", {"train.seed": 0, content: "aaaaaaa"}),
        ("A", {"train.seed": 1, content: "aaaaaaa"}),
        ("B", {"train.seed": 1, content: "bbbbbbb"}),
    ]
    monkeypatch.chdir(spec.parent)
    printed = CliRunner().invoke(app, ["runs"]).stdout
    assert all(part in printed for part in ("40 (set B)", "not comparable", "passed; cleaned"))


def test_runs_tell_an_empty_text_from_an_empty_list(spec):
    store(spec, 1)
    store(spec, 2, 'data.no_label=[""]')
    printed = CliRunner().invoke(app, ["runs", str(spec)]).stdout
    assert all(part in printed for part in ("data.no_label: none", 'data.no_label: ""'))


def test_an_eval_file_stays_comparable_when_only_the_training_data_change():
    def key(train="1", held_out="2", **data):
        data = {"train": ["/d/train-*.csv"], "eval": ["/d/test.csv"], **data}
        files = {"/d/train-1.csv": train, "/d/test.csv": held_out}
        return eval_set({"data": data}, files, {"eval": 9})

    keys = [key(), key(train="3"), None, key(held_out="3"), key(relabel={"a": "b"}), key()]
    assert letters(keys) == ["A", "A", None, "B", "C", "A"]
    assert letters(list(map(str, range(28))))[-3:] == ["Z", "A2", "B2"]


def test_a_promotion_takes_todays_gate_unless_the_run_set_its_own(spec):
    plain, own = store(spec, 1, "train.seed=7", "push.enabled=false"), store(spec, 2, "gate=[]")
    toy.project(spec.parent, gate=json.loads(STRICT))
    promoted, renewed = release_spec(plain, project(spec))
    assert (promoted.train.seed, promoted.push.enabled, renewed) == (7, True, ["gate"])
    assert promoted.gate[0].at_least == 0.99
    assert release_spec(own, project(spec))[0].gate == []
    assert release_spec(own, project(spec, f"gate={STRICT}"))[0].gate == promoted.gate
    with pytest.raises(InputError, match=r"train\.seed: cannot change in a promotion"):
        release_spec(plain, project(spec, "train.seed=1"))


def test_a_promotion_holds_an_onnx_model_to_todays_limit(spec):
    plain = store(spec, 1)
    toy.project(spec.parent, export={"onnx": "int8", "max_drop": 0.5})
    lenient = store(spec, 2)
    toy.project(spec.parent, export={"onnx": "float32", "max_drop": 0.001})
    promoted, renewed = release_spec(lenient, project(spec))
    assert promoted.export.model_dump() == {"onnx": "int8", "max_drop": 0.001}
    assert renewed == ["export.max_drop"]
    assert release_spec(lenient, project(spec, "export.max_drop=0.2"))[0].export.max_drop == 0.2
    assert release_spec(plain, project(spec))[1] == []
    with pytest.raises(InputError, match="export: cannot change in a promotion"):
        release_spec(plain, project(spec, "export={onnx: int8}"))


def test_what_cannot_be_found_is_named(spec, monkeypatch):
    with pytest.raises(InputError, match="holds no finished run"):
        project(spec).run(None)
    store(spec, 1)
    with pytest.raises(InputError, match="there is no run 2"):
        project(spec).run(2)
    (spec.parent / ".weft/toy/runs/1.json").write_text("{")
    with pytest.raises(InputError, match=r"1\.json: is no record"):
        project(spec).runs()

    monkeypatch.chdir(spec.parent)
    spec.with_name("compose.yaml").write_text("services: {}")
    assert find_spec(None).path == "toy.yaml"
    spec.with_name("other.yml").write_text(spec.read_text())
    with pytest.raises(InputError, match=r"several specs: other\.yml, toy\.yaml"):
        find_spec(None)
