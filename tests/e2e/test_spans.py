"""`tag` and `answer` through the whole pipeline, the gate, `weft predict` and the server."""

import csv
import json
import pathlib

import pytest

import weft
from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile
from tests import served, toy
from tests.trainer.tasks.spans.test_learning import answer_rows, tag_rows

pytestmark = pytest.mark.slow
TRAIN = {"steps": 150, "batch_size": 16, "learning_rate": 4e-3, "precision": "float32"}
CAT = {"label": "animal", "start": 5, "end": 8, "text": "cat"}


def run(folder, rows, *overrides, **sections):
    path = toy.project(folder, train=TRAIN, **sections)
    toy.write_jsonl(folder / "train.jsonl", rows)
    usual = ["data.train=train.jsonl", "model.pooling=", "model.dropout=0"]
    return run_spec(SpecFile(str(path), [*usual, *overrides]))


def test_a_tagger_is_gated_by_label_and_serves_any_number_of_entities(tmp_path):
    rows = [*tag_rows(300, 0), {"text": "my cat", "label": [[3, 60, "animal"]]}]
    gate = [
        {"metric": "recall", "label": "each", "at_least": 0.9},
        {"examples": [{"text": "the cat is here", "entities": {"cat": "animal"}}]},
    ]
    first = run(tmp_path, rows, task="tag", gate=gate)
    assert first.push.version, first.verdict
    assert any("train.jsonl:301: the span from 3 to 60" in own for own in first.examples.warnings)

    texts = ["😀 my cat", "here", *["my cat the rice " * (n % 9) for n in range(98)]]
    (tmp_path / "new.txt").write_text("\n".join(texts[:2]))
    toy.command("weft", "predict", "serving/toy", "new.txt", "--output", "out.csv", cwd=tmp_path)
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        [[entity], none] = [json.loads(row["entities"]) for row in csv.DictReader(file)]
    assert (entity, none) == (CAT | {"score": pytest.approx(1, abs=0.1)}, [])
    expected = weft.load(tmp_path / "serving/toy").predict(texts)
    assert expected[0]["entities"] == [pytest.approx(entity)]
    with served.running(tmp_path / "serving/toy") as server:
        status, answer = served.curl(f"{server.url}:predict", {"instances": texts})
    assert status == 200, answer
    found = [own["texts"][: own["entity_count"]] for own in answer["predictions"]]
    assert found == [[entity["text"] for entity in own["entities"]] for own in expected]

    # An untrained model under another label's name is compared with the first, and refused.
    gate[0] = {"metric": "f1", "label": "pet", "max_drop": 0.1}
    second = run(tmp_path, rows, "train.steps=0", "data.relabel.animal=pet", task="tag", gate=gate)
    reasons = " ".join(check.reason for check in second.verdict.checks if not check.passed)
    assert 'f1 of "pet"' in reasons
    assert 'missed "cat" (animal)' in reasons
    assert second.evaluation.baseline_metrics == pytest.approx(first.evaluation.metrics)
    page = pathlib.Path(second.report).read_text()
    assert all(f'<mark class="{own}" title' in page for own in ("right", "missed", "spurious"))


def test_a_reader_declines_by_a_threshold_from_validation(tmp_path):
    examples = [
        {"question": "here", "context": "the rice is here", "answer": "rice", "start": 4},
        {"question": "here", "context": "the my a is here", "answer": ""},
    ]
    gate = [{"metric": "f1", "beats_trivial": True}, {"examples": examples}]
    sections = {"task": {"type": "answer", "stride": 4}, "gate": gate}
    first = run(tmp_path, answer_rows(300, 0), **sections)
    assert first.push.version, first.verdict
    fitted = first.evaluation.calibration
    assert (fitted.source, fitted.rows) == ("validation", first.examples.rows["validation"])

    asked = {"question": "here", "context": "😀 the a " * 500 + "my old dogs is here"}
    with served.running(tmp_path / "serving/toy") as server:
        [found] = served.curl(f"{server.url}:predict", {"instances": [asked]})[1]["predictions"]
    assert found["answer"] == asked["context"][found["start"] : found["end"]] == "old dogs"

    second = run(tmp_path, answer_rows(300, 0), "task.threshold=1000", **sections)
    assert second.folders["model_run"] == first.folders["model_run"]
    assert second.evaluation.is_trivial
    assert not second.push.version
