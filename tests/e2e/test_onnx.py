"""`export.onnx` through the whole pipeline, and the engine onnx through each command."""

import json
import pathlib
import re
import shutil
import signal

import numpy as np
import pyarrow.parquet as pq
import pytest

import weft
from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile
from tests import served, toy
from tests.task_cases import CASES
from tests.trainer.stand_ins import stored_encoder

pytestmark = pytest.mark.slow
TEXTS = ["my old cat", "crème is here !", "", "a saw , " * 30]


def run(path, *overrides):
    return run_spec(SpecFile(str(path), overrides))


def without_tensorflow(folder):
    """Returns an environment in which importing TensorFlow leaves a file behind."""
    (folder / "watch").mkdir(exist_ok=True)
    (folder / "watch/sitecustomize.py").write_text(
        "import sys\n"
        "sys.addaudithook(lambda event, details: event == 'import' and "
        f"details[0] == 'tensorflow.python' and open({str(folder / 'imported')!r}, 'w'))\n"
    )
    return {"PYTHONPATH": f"{folder / 'watch'}:{toy.ROOT}"}


def test_a_classifier_gains_an_int8_model_without_training_again(tmp_path):
    path = toy.project(tmp_path)
    first, outcome = run(path), run(path, "export.onnx=int8")
    assert "OnnxScorer" not in first.steps
    assert outcome.steps["Trainer"].cached
    assert outcome.push.version == str(tmp_path / "serving/toy/2"), outcome.verdict
    assert any("as int8 ONNX, accuracy" in check.reason for check in outcome.verdict.checks)
    onnx = outcome.as_json()["onnx"]
    assert onnx["comparisons"]["accuracy"]["baseline"] == first.evaluation.metrics["accuracy"]
    assert 0 < abs(onnx["comparisons"]["log_loss"]["change"]["value"]) < 0.01
    assert outcome.evaluation.costs["size_mb"] == pytest.approx(
        first.evaluation.costs["size_mb"], 0.01
    )
    assert "The ONNX model, in int8" in pathlib.Path(outcome.report).read_text()

    toy.write_jsonl(tmp_path / "new.jsonl", [{"text": text} for text in TEXTS])
    watched = without_tensorflow(tmp_path)

    def predicted(*flags):
        done = toy.command(
            "weft", "predict", "serving/toy", "new.jsonl", *flags, cwd=tmp_path, **watched
        )
        assert not done.returncode, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    ours = predicted("--engine", "onnx")
    flags = ["--engine", "ONNX", "--rest-port", 0, "--grpc-port", 0]
    with toy.started("weft", "serve", "serving/toy", *flags, cwd=tmp_path, **watched) as server:
        url = next(
            found[0] for line in server.stdout if (found := re.search(r"http://\S+/toy", line))
        )
        predictions = served.curl(f"{url}:predict", {"instances": TEXTS})[1]["predictions"]
        body = {"signature_name": "classify", "examples": [{"text": TEXTS[0]}]}
        [classes] = served.curl(f"{url}:classify", body)[1]["results"]
        server.send_signal(signal.SIGTERM)
    assert not (tmp_path / "imported").exists()
    theirs = predicted()
    assert (tmp_path / "imported").exists()
    labels = [row["label"] for row in theirs]
    assert [list(row) for row in ours] == [list(row) for row in theirs]
    assert [row["label"] for row in ours] == [row["label"] for row in predictions] == labels
    assert max(classes, key=lambda pair: pair[1])[0] == labels[0]

    model = weft.load(tmp_path / "serving/toy", engine="onnx")
    assert model.predict(TEXTS) == ours
    with pytest.raises(weft.InputError, match="has no ONNX model"):
        weft.load(tmp_path / "serving/toy/1", engine="onnx")

    shutil.rmtree(tmp_path / "serving")
    floor = (
        outcome.evaluation.metrics["log_loss"]
        + onnx["comparisons"]["log_loss"]["candidate"]["value"]
    ) / 2
    kind = "at_most" if onnx["comparisons"]["log_loss"]["change"]["value"] > 0 else "at_least"
    strict = run(path, "export.onnx=int8", f"gate=[{{metric: log_loss, {kind}: {floor:.12f}}}]")
    [refusal] = (check.reason for check in strict.verdict.checks if not check.passed)
    assert refusal.startswith("as int8 ONNX, log_loss is")
    assert strict.push.version is None


def test_a_dual_encoder_is_gated_and_embeds_without_tensorflow(tmp_path):
    toy.write_jsonl(tmp_path / "rows.jsonl", toy.search_rows(40))
    path = toy.project(
        tmp_path,
        task={"type": "retrieve", "max_windows": 2},
        data={"train": "rows.jsonl", "eval": 0.5, "validation": 0},
        model={"encoder": stored_encoder(tmp_path), "max_length": 16},
        train={"epochs": 0},
        export={"onnx": "float32"},
    )
    outcome = run(path)
    assert outcome.push.version, outcome.verdict
    toy.write_jsonl(tmp_path / "corpus.jsonl", [{"text": text} for text in TEXTS])
    flags = ["corpus.jsonl", "--output", "out.parquet", "--engine", "onnx"]
    done = toy.command(
        "weft", "embed", "serving/toy", *flags, cwd=tmp_path, **without_tensorflow(tmp_path)
    )
    assert not done.returncode, done.stderr
    assert not (tmp_path / "imported").exists()
    expected = weft.load(outcome.push.version).embed_windows(TEXTS[:3])
    found = pq.read_table(tmp_path / "out.parquet")["vector"].to_pylist()[: len(expected)]
    np.testing.assert_allclose(found, [row["vector"] for row in expected], atol=1e-5)
    with pytest.raises(weft.InputError, match="has no signature explain"):
        weft.load(outcome.push.version, engine="onnx").explain({"query": "a", "document": "cat"})


@pytest.mark.parametrize("name", ["multi_label", "regress", "rerank", "tag", "answer"])
def test_each_task_passes_the_gate_and_serving_check_in_int8(name, tmp_path):
    toy.write_jsonl(tmp_path / "rows.jsonl", CASES[name].rows)
    path = toy.project(
        tmp_path,
        task=CASES[name].task,
        data={"train": "rows.jsonl", "eval": 0.4, "validation": 0},
        model={"encoder": stored_encoder(tmp_path), "max_length": 16, "explain": False},
        train={"steps": 3, "precision": "float32"},
        export={"onnx": "int8", "max_drop": 10},
    )
    outcome = run(path)
    assert outcome.push.version, outcome.verdict
    assert outcome.evaluation.onnx.comparisons.keys() == outcome.evaluation.metrics.keys()
    ours, theirs = (
        weft.load(outcome.push.version, engine=engine).predict(CASES[name].rows[0])
        for engine in ("onnx", "tensorflow")
    )
    assert list(ours) == list(theirs)
