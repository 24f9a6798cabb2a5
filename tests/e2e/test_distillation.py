"""A teacher is pushed, and a smaller student learns from it what its own labels do not say."""

import json

import pytest

from pipeline.local.run import run_spec
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import toy

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    return run_spec(SpecFile(str(toy.project(tmp_path_factory.mktemp("teacher"))))).push.version


def student(folder, teacher, rows):
    folder.mkdir(exist_ok=True)
    toy.write_csv(folder / "few.csv", rows)
    toy.write_csv(folder / "test.csv", toy.rows(200, 2))
    (folder / "more.txt").write_text("\n".join(row["text"] for row in toy.rows(600, 1)))
    encoder = {"layers": 1, "hidden": 32, "heads": 2, "vocabulary": "./vocab.txt"}
    path = toy.project(
        folder,
        data={"train": "few.csv", "unlabelled": "more.txt", "eval": "test.csv", "validation": 0},
        model={"encoder": encoder, "max_length": 16, "pooling": "mean", "explain": False},
        train={"teacher": teacher, "epochs": 6, "batch_size": 16, "learning_rate": 3e-3},
    )
    return SpecFile(str(path))


def test_a_student_learns_from_unlabelled_text(tmp_path, teacher):
    few = [{"text": words[0], "label": label} for label, words in toy.TOPICS.items()]
    outcome = run_spec(student(tmp_path, teacher, few))
    assert outcome.examples.rows == {"train": 3, "unlabelled": 600, "eval": 200}
    assert outcome.training.examples == 6 * 603
    assert outcome.evaluation.metrics["accuracy"] > 0.95
    assert json.dumps(outcome.as_json())


def test_a_teacher_must_know_every_label(tmp_path, teacher):
    rows = [*toy.rows(20), {"id": "x", "text": "oak", "label": "tree"}]
    with pytest.raises(
        InputError, match=r"toy\.yaml:\d+: train\.teacher: does not know the labels tree"
    ):
        run_spec(student(tmp_path, teacher, rows))
