"""Whole runs on data that are valid but unusual."""

import json

import pytest

from pipeline.local.run import run_spec
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import toy


@pytest.mark.slow
def test_few_rows_an_empty_text_a_huge_cell_and_a_new_label_in_an_odd_folder(tmp_path):
    folder = tmp_path / "données [2026] (final)"
    spec = toy.project(
        folder, data={"train": "train.csv", "eval": "test.csv"}, train={"batch_size": 64}
    )
    odd = [{"id": "a", "text": "", "label": "food"}, {"id": "b", "label": "animal"}]
    odd[1]["text"] = "cat " * 2_500_000
    toy.write_csv(folder / "train.csv", [*toy.rows(9), *odd])
    toy.write_csv(folder / "test.csv", [*toy.rows(4, 1), *odd, {"text": "oak", "label": "tree"}])

    outcome = run_spec(SpecFile(str(spec), [f"push.to={tmp_path}/out"]), str(tmp_path / "work"))
    assert (outcome.examples.read, outcome.examples.rejected) == (18, 0)
    assert outcome.evaluation.rows == 7
    assert any("no training row has: tree" in warning for warning in outcome.warnings)
    assert outcome.push.version == f"{tmp_path}/out/1"
    assert json.dumps(outcome.as_json())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "row", "message"),
    [
        ("rnn_classify", lambda n: {"text": f"w{n}", "label": n % 2}, "no word occurs 2 times"),
        ("seq2seq", lambda n: {"id": n, "source": "", "target": ""}, "every text is empty"),
        (
            {"type": "classify", "multi_label": True},
            lambda n: {"text": f"cat {n}", "label": []},
            "no row has a label",
        ),
    ],
)
def test_rows_that_give_an_empty_vocabulary_are_refused(tmp_path, task, row, message):
    sections = {} if isinstance(task, dict) else {"model": {}}
    data = {"train": "rows.jsonl", "eval": "test.jsonl"}
    spec = toy.project(tmp_path, task=task, data=data, **sections)
    toy.write_jsonl(tmp_path / "rows.jsonl", list(map(row, range(40))))
    toy.write_jsonl(tmp_path / "test.jsonl", list(map(row, range(40, 50))))
    with pytest.raises(InputError, match=message):
        run_spec(SpecFile(str(spec)), str(tmp_path / "work"))
