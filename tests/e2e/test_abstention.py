"""A few rows and no settings, through the whole pipeline, to a version that can abstain."""

import csv
import json
import pathlib

import pytest

from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile
from tests import toy
from tests.trainer.stand_ins import stored_encoder

pytestmark = pytest.mark.slow
STRANGER = "plum " * 12


def test_the_defaults_train_on_every_row_and_export_a_model_that_abstains(tmp_path):
    path = toy.project(
        tmp_path,
        task={"type": "classify", "abstain": 0.8},
        model={"encoder": stored_encoder(tmp_path), "max_length": 16, "explain": False},
        train={},
        gate=[
            {"metric": "coverage", "at_least": 0.5},
            {"examples": [{"text": STRANGER, "abstained": True}]},
        ],
    )
    rows = [
        {"text": f"{first} {word} {word} {last}", "label": label}
        for label, words in toy.TOPICS.items()
        for word in words[:2]
        for first in toy.FILLER[:3]
        for last in toy.FILLER
    ]
    toy.write_csv(tmp_path / "train.csv", rows)

    outcome = run_spec(SpecFile(str(path)))
    counts, evaluation = outcome.examples.rows, outcome.evaluation
    assert outcome.push.version, outcome.verdict
    assert counts.keys() == {"train", "eval"}
    assert evaluation.cross_validation.rows == evaluation.calibration.rows == counts["train"]
    assert evaluation.cross_validation.estimate.low > 0.8
    page = pathlib.Path(outcome.report).read_text()
    assert all(part in page for part in ("Reliability diagram", "This export", "Cross-validated"))

    (tmp_path / "new.txt").write_text(f"the cat cat old\n{STRANGER}\n")
    toy.command("weft", "predict", "serving/toy", "new.txt", "--output", "out.csv", cwd=tmp_path)
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        assert [json.loads(row["abstained"]) for row in csv.DictReader(file)] == [False, True]

    strict = run_spec(SpecFile(str(path), ["task.abstain=0.999"]))
    assert strict.steps["Trainer"].cached
    assert strict.push.version is None
    assert any("0.999 cannot be had" in check.reason for check in strict.verdict.checks)

    # The same weights again answer the same probabilities, though nothing is held out.
    keys = ["task=classify", "gate=[]", "train.epochs=0", f"model.encoder={outcome.push.version}"]
    again = run_spec(SpecFile(str(path), keys)).evaluation
    assert again.metrics["log_loss"] == pytest.approx(evaluation.metrics["log_loss"], abs=1e-6)
