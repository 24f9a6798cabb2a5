"""`evidence` and `multimodal` are explained by the command and in the report."""

import json
import pathlib

import pytest

from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile
from tests import toy
from tests.task_cases import CASES
from tests.trainer.stand_ins import stored_encoder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "role", "texts"),
    [("evidence", "evidence", ["the", "cat"]), ("multimodal", "class_labels", ["0", "1", "2"])],
)
def test_a_pushed_version_explains_a_file_and_its_worst_rows(tmp_path, name, role, texts):
    case = CASES[name]
    toy.write_jsonl(tmp_path / "train.jsonl", case.rows)
    path = toy.project(
        tmp_path,
        task=case.task,
        data={"train": "train.jsonl", "eval": 0.2},
        model={"encoder": stored_encoder(tmp_path), "max_length": 16, "explain": True},
        train={"steps": 3},
    )
    outcome = run_spec(SpecFile(str(path)))
    assert 'style="--strength: ' in pathlib.Path(outcome.report).read_text()

    toy.write_jsonl(tmp_path / "new.jsonl", [case.rows[2] | {"evidences": ["the", "cat"]}])
    result = toy.command(
        "weft", "explain", outcome.push.version, "new.jsonl", "--json", cwd=tmp_path
    )
    tokens = [own for own in json.loads(result.stdout)["tokens"] if own["role"] == role]
    assert [own["text"] for own in tokens] == texts
    assert all(own["saliency"] for own in tokens)
