"""A table of a few categories is split by row, and any other by its inputs."""

import collections
import random
import uuid

import pytest
from tfx.types import standard_artifacts

from components.data.example_gen import component, shards, splits
from components.readers.tables import open_data
from schemas.artifacts.release import SplitManifest
from schemas.sections.data import Data
from schemas.steps.data import ExampleGenConfig
from schemas.tasks import ClassifyOptions, TabularOptions
from tests import toy
from trainer.io import record_io, storage

CATEGORIES = TabularOptions(categories=["a", "b"]).chosen_roles
NUMBERS = TabularOptions(numbers=["a", "b"]).chosen_roles


def table(count, values=3):
    draw = random.Random(0)
    cells = ({"a": draw.randrange(values), "b": draw.randrange(values)} for _ in range(count))
    return [{**row, "id": f"r{n}", "label": draw.choice("xy")} for n, row in enumerate(cells)]


@pytest.fixture
def split(tmp_path):
    def run(rows, **data):
        examples = standard_artifacts.Examples()
        examples.uri = folder = str(tmp_path / uuid.uuid4().hex)
        data = Data(train=str(toy.write_csv(tmp_path / "train.csv", rows)), **data)
        options = ["--runner=FnApiRunner", "--sdk_container_image=unused", "--direct_num_workers=1"]
        executor = component.Executor(component.Executor.Context(beam_pipeline_args=options))
        executor.run(ExampleGenConfig(roles=CATEGORIES, data=data), examples)
        places = {
            row["id"]: name
            for name in ("train", "validation", "eval")
            for path in record_io.list_shards(record_io.split_folder(folder, name))
            for row in record_io.read_rows(path)
        }
        return storage.read_manifest(folder, SplitManifest).by, places

    return run


def contents(rows, places):
    return collections.Counter(
        (places[row["id"]], row["a"], row["b"], row["label"]) for row in rows
    )


def test_a_few_categories_are_split_by_row_and_no_row_moves(split, monkeypatch):
    rows = table(2000)
    by, places = split(rows)
    assert by == "row"
    expected = {"train": 1600, "validation": 200, "eval": 200}
    assert collections.Counter(places.values()) == pytest.approx(expected, rel=0.2)
    assert len({(row["a"], row["b"]) for row in rows if places[row["id"]] == "eval"}) == 9

    assert split(rows[:1200])[1].items() < places.items()
    assert split(rows, relabel={"x": "z"})[1] == places
    shuffled = random.Random(1).sample(rows, len(rows))
    assert contents(rows, split(shuffled)[1]) == contents(rows, places)
    monkeypatch.setattr(shards, "SPAN_ROWS", 700)
    assert split(rows)[1] == places


def test_mostly_distinct_rows_are_split_by_their_inputs(split):
    rows, shares = table(300, values=40), {"eval": 0.1, "validation": 0.1}
    expected = {row["id"]: splits.choose_split([row["a"], row["b"]], shares) for row in rows}
    assert split(rows) == ("inputs", expected)


@pytest.mark.parametrize(
    ("rows", "roles", "expected"),
    [
        (table(200), NUMBERS, "row"),
        ([{**row, "b": row["a"]} for row in table(500, values=90)], CATEGORIES, "row"),
        (table(300, values=1000) * 3, CATEGORIES, "inputs"),
        ([{**row, "b": 0} for row in table(300, values=10**6)] * 3, NUMBERS, "inputs"),
        ([{"text": row["a"], **row} for row in table(200)], ClassifyOptions.roles, "inputs"),
        (table(1000) + table(5000, values=1000), CATEGORIES, "row"),
    ],
    ids=["small numbers", "twin columns", "copies", "copied measurements", "texts", "long tail"],
)
def test_only_repeats_by_chance_in_the_first_rows_count(
    tmp_path, monkeypatch, rows, roles, expected
):
    monkeypatch.setattr(splits, "HEAD_ROWS", 1000)
    data = Data(train=str(toy.write_csv(tmp_path / "train.csv", rows)))
    assert splits.split_by(open_data(data, "train", roles), roles) == expected
