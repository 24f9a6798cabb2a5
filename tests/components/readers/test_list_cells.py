"""Cells with several labels, texts or numbers, and roles that a row or a file may lack."""

import base64

import numpy as np
import pytest

from components.readers.tables import open_data
from components.readers.values import role_value
from schemas.errors import InputError
from schemas.sections.data import Data, FileLayout
from schemas.steps.task import TaskConfig
from tests import toy
from tests.task_cases import CASES
from tests.trainer.stand_ins import read_rows


def options(name):
    return TaskConfig(task=CASES[name].task).task


def role(case, name):
    return next(role for role in options(case).chosen_roles if role.name == name)


@pytest.mark.parametrize(
    "cell",
    [
        "b,a",
        " a ; b ;",
        "a|b|a",
        '["b", "a"]',
        "['a', 'b']",
        "['a'\n 'b']",
        "('a', 'b')",
        "[a, b]",
        '{a,"b"}',
        ["a", "b"],
    ],
)
def test_labels_as_people_write_them(cell):
    assert role_value(role("multi_label", "label"), cell, FileLayout()) == "a\nb"


@pytest.mark.parametrize(
    "cell",
    [
        [[1, 2, 3, 4]],
        [1, 2, 3, 4],
        "[[1, 2, 3, 4.0]]",
        "[[1. 2.\n  3. 4.]]",
        np.float32([1, 2, 3, 4]).tobytes(),
        base64.b64encode(np.float32([1, 2, 3, 4]).tobytes()).decode(),
    ],
)
def test_arrays_as_people_store_them(cell):
    assert role_value(role("multimodal", "boxes"), cell, FileLayout()).tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("case", "change", "message"),
    [
        (
            "multimodal",
            {"features": [0.5] * 13},
            '"features" has 13 numbers, where each item needs 6',
        ),
        (
            "multimodal",
            {"features": [0.5] * 6},
            '"features" has 1 item of 6 numbers, but boxes has 2',
        ),
        ("multimodal", {"boxes": "AAAA"}, '"boxes" has 3 bytes'),
        ("multimodal", {"boxes": "1 2 3 4"}, '"boxes" is neither a JSON list nor base64'),
        ("multimodal", {"boxes": [[1, 2], [3]]}, '"boxes" must hold only numbers'),
        ("multimodal", {"boxes": [1, 2, 3, None]}, '"boxes" holds a value that is not a finite'),
        ("multimodal", {"num_boxes": 5}, '"num_boxes" is 5, but boxes has 2'),
        ("multimodal", {"class_labels": ["cat"]}, '"class_labels" has 1 item, but boxes has 2'),
        ("stored_evidence", {"vectors": [[[1, 2]] * 5]}, '"vectors" has 1 × 5 × 2 numbers'),
        ("multi_label", {"label": [0, 1, 0]}, '"label" has a 0 or 1 for each label'),
        ("regress", {"label": "-1,500"}, '"label" is "-1,500", whose comma may mark'),
        ("two_factor", {"label": 2}, '"label" is "2". Write 1 or 0'),
        ("regress", {"label": "high"}, '"label" is "high". It must be a number'),
        ("classify", {"label": ["a", "b"]}, '"label" holds a list.*set task.multi_label'),
    ],
)
def test_a_wrong_cell_is_named_with_its_row(tmp_path, case, change, message):
    first, second, *_ = CASES[case].rows
    with pytest.raises(InputError, match=rf"rows\.jsonl:2: {message}"):
        read_rows([first, second | change], options(case), tmp_path)


@pytest.mark.parametrize(
    "cell", ["-1,234.25", "-1.234,25", "−1\u00a0234,25", "-1'234.25", "-1234,25"]
)
def test_numbers_as_spreadsheets_write_them(cell):
    assert role_value(role("regress", "label"), cell, FileLayout()) == -1234.25
    assert role_value(role("regress", "label"), "1.234", FileLayout()) == 1.234


def test_a_numpy_array_of_texts_is_parsed_item_by_item():
    cell = str(np.array(["It's 1 2.", 'Say "a" [1] -2']))
    assert (
        role_value(role("evidence", "evidence"), cell, FileLayout()) == 'It\'s 1 2.\nSay "a" [1] -2'
    )


def test_the_kdd_cups_own_rows_are_read():
    path = toy.shared("kdd2020_multimodal/train_1000_no_features.tsv")
    [table] = open_data(Data(train=str(path)), "train", options("multimodal").chosen_roles)
    rows = list(table.rows())
    assert (sum(not row.fault for row in rows), sum(len(r.values["boxes"]) for r in rows)) == (
        1000,
        3050,
    )
    assert rows[0].values["class_labels"] == "28\n28"


def test_one_file_may_lack_labels_and_the_eval_file_its_domain_but_not_all_their_labels(tmp_path):
    def file(name, **row):
        return str(toy.write_csv(tmp_path / name, [{"text": "cat", **row}]))

    source, target = file("a.csv", label="x", domain="a"), file("b.csv", domain="b")
    roles = options("domain_adapt").chosen_roles
    data = Data(train=[source, target], eval=[file("c.csv", label="y")])
    tables = [*open_data(data, "train", roles), *open_data(data, "eval", roles)]
    assert [next(table.rows()).values["label"] for table in tables] == ["x", "", "y"]
    with pytest.raises(InputError, match=r'b\.csv has no column "label"'):
        open_data(Data(train=[target]), "train", roles)
