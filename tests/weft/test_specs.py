"""Specs as dicts, Python values in `set`, and DataFrames as tables. Nothing trains."""

import json
import pathlib

import numpy as np
import pandas as pd
import pytest
import yaml

import weft
from components.readers.table import Table
from schemas import roles
from schemas.sections.data import FileLayout
from tests import toy
from tests.pipeline.cluster.test_definitions import SPEC
from weft.tables import frame_table
from weft.worker import frames


@pytest.fixture(autouse=True)
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return json.loads(toy.project(tmp_path).read_text())


def test_a_dict_means_what_the_file_means_and_is_left_unchanged(spec):
    before = json.dumps(spec)
    assert weft.check(spec, set={"train.seed": 3}) == weft.check("toy.yaml", set={"train.seed": 3})
    assert json.dumps(spec) == before


def test_set_takes_python_values():
    values = {
        "train.epochs": np.int64(2),
        "train.learning_rate": 1e-5,
        "model.explain": True,
        "model.pooling": None,
        "data.relabel": {1: "no", "a: b": "null"},
        "evaluate.slices": ("id",),
        "push.to": pathlib.Path("out"),
        "gate": [{"metric": "accuracy", "at_least": 0.5}],
        "gate.0.at_least": np.float32(0.7),
    }
    found = weft.check(pathlib.Path("toy.yaml"), set=values).spec
    assert (found["train"]["epochs"], found["train"]["learning_rate"]) == (2, 1e-5)
    assert (found["model"]["explain"], found["model"]["pooling"]) == (True, None)
    assert found["data"]["relabel"] == {"1": "no", "a: b": "null"}
    assert (found["evaluate"]["slices"], found["gate"][0]["at_least"]) == (["id"], 0.7)
    assert found["push"]["to"] == str(pathlib.Path("out").resolve())


ROWS = pd.DataFrame({"text": ["a", "b", "c"], "label": [1, None, 2]}, index=["x", "y", "z"])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"data.train": ROWS}, "^the DataFrame in data.train, index 'y': \"label\" is empty"),
        ({"data.eval": [ROWS.dropna(), ROWS]}, "^the DataFrame in data.eval.1, index 'y': "),
        ({"data.train": ROWS[["text"]]}, 'the DataFrame in data.train has no column "label"'),
        ({"data.train": ROWS[:0]}, "^the DataFrame in data.train: is empty"),
        ({"data.train": ROWS.assign(text="\udc80")}, "index 'x': \"text\" is not valid utf-8"),
        ({"data.train": ROWS, "data.format": "csv"}, "data.format: does not apply to a DataFrame"),
        ({"model.encoder": ROWS}, "^model.encoder: cannot be a DataFrame"),
        ({"data.train": ROWS["text"]}, "^data.train: should be a string.* type Series"),
        ({"train.epochs": True}, "train.epochs: should be a valid"),
        (["train.epochs=1"], "^set: should be a dict"),
    ],
)
def test_a_bad_value_is_named(spec, overrides, message):
    with pytest.raises(weft.InputError, match=message):
        weft.check(spec, set=overrides)


def test_a_dicts_problem_is_named_by_its_key(spec):
    with pytest.raises(weft.InputError, match=r"^name: is required"):
        weft.run({"task": "classify", "data": {"train": ROWS}})


def test_checking_a_dataframe_leaves_no_copy_of_it(spec, tmp_path):
    checked = weft.check(spec, set={"data.train": ROWS.dropna()})
    assert checked.spec["data"]["train"] == ["<DataFrame>"]
    assert not (tmp_path / ".weft").exists()


def stored(frame, folder):
    return frames.store(frame_table(frame, "the DataFrame in data.train"), str(folder))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([0, 10], ["0", "10"]),
        ([3, np.nan], ["3", ""]),
        (pd.array([2**60 + 1, None], "Int64"), [str(2**60 + 1), ""]),
        (pd.array(["a", None], "string"), ["a", ""]),
        (pd.Categorical([7, None]), ["7", ""]),
        (pd.to_datetime(["2020-01-02", None]), ["2020-01-02 00:00:00", ""]),
        ([True, False], ["true", "false"]),
        ([1, "a"], ["1", "a"]),
        ([2**70, 1], [str(2**70), "1"]),
    ],
)
def test_a_stored_cell_reads_as_it_would_in_a_file(tmp_path, cells, expected):
    frame = pd.DataFrame({"kind": cells, 5: [object(), {"a": 1}]}).set_axis([9, 9])
    table = Table(stored(frame, tmp_path), FileLayout(), [roles.Role("kind", "nominal")])
    assert [row.values["kind"] for row in table.rows()] == expected


def test_lists_arrays_and_a_named_index_are_stored(tmp_path):
    frame = pd.DataFrame(
        {"label": [{"b", "a"}, "c"], "boxes": [np.ones((3, 2)), np.zeros((1, 2))], "id": [4, 5]}
    ).set_index("id")
    wanted = [roles.Role("label", "categories"), roles.Role("boxes", "array", shape=(2,)), roles.ID]
    first, second = (
        row.values for row in Table(stored(frame, tmp_path), FileLayout(), wanted).rows()
    )
    assert (first["label"], first["boxes"].tolist(), first["id"]) == ("a\nb", [[1, 1]] * 3, "4")
    assert (second["label"], second["boxes"].tolist()) == ("c", [[0, 0]])


def test_the_stored_file_is_named_by_content(tmp_path):
    path = stored(ROWS, tmp_path)
    assert stored(ROWS.reset_index(drop=True).astype({"text": "category"}), tmp_path) == path
    assert stored(ROWS.replace("c", "d"), tmp_path) != path


def test_init_writes_a_spec_that_the_other_functions_take(tmp_path):
    written = weft.init(tmp_path / "train.csv", output="specs/first.yaml")
    assert (written.task, written.spec) == ("classify", str(tmp_path / "specs/first.yaml"))
    small = {"layers": 1, "hidden": 8, "heads": 1, "vocabulary": "../vocab.txt"}
    assert weft.check(written, set={"model.encoder": small}).spec["name"] == "first"
    with pytest.raises(weft.InputError, match="exists already"):
        weft.init("train.csv", output="specs/first.yaml")


def test_compile_takes_a_dict_but_no_dataframe(tmp_path):
    spec = yaml.safe_load(SPEC)
    path = pathlib.Path(weft.compile(spec, "kubeflow"))
    assert path == tmp_path / f"{spec['name']}.kubeflow.yaml"
    assert "trainer" in map(
        str.lower, next(yaml.safe_load_all(path.read_text()))["root"]["dag"]["tasks"]
    )
    with pytest.raises(weft.InputError, match="a cluster cannot read it"):
        weft.compile(spec, "kubeflow", set={"data.train": ROWS})
    with pytest.raises(weft.InputError, match="write a URL"):
        weft.submit(spec, "nowhere")


def test_check_passes_on_the_warnings(spec):
    assert weft.check(spec).warnings == []
    [warning] = weft.check(spec, set={"gate": [{"metric": "accuracy", "max_drop": 2}]}).warnings
    assert "gate.0" in warning
