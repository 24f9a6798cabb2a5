"""Whole runs in this process: what is cached, and what stops a run."""

import os

import pytest

from components.base import step
from pipeline.local import run_cache
from pipeline.local.run import run_spec
from pipeline.local.workdir import Workdir
from schemas.errors import InputError, RunError
from schemas.spec.file import SpecFile
from tests import toy

DATA_STEPS = {
    "ExampleGen",
    "Profiler",
    "StatisticsGen",
    "SchemaGen",
    "ExampleValidator",
    "Transform",
}
LAST_STEPS = {"Pusher", "Report"}
MODEL_STEPS = LAST_STEPS | {"Trainer", "Scorer", "BaselineScorer", "Evaluator", "ServingCheck"}


def run(spec, *overrides):
    return run_spec(SpecFile(str(spec), ["train.steps=0", *overrides]))


def rerun(outcome):
    return {name for name, run in outcome.steps.items() if not run.cached}


@pytest.mark.slow
def test_steps_are_cached_by_the_content_of_data_spec_and_code(tmp_path, monkeypatch):
    spec, data = toy.project(tmp_path), tmp_path / "train.csv"
    first = run(spec)
    everything = DATA_STEPS | MODEL_STEPS | {"EncoderImport", "RecordGen"}
    assert rerun(first) == everything

    os.utime(data, (0, 0))
    assert rerun(run(spec)) == set()
    (tmp_path / ".weft/toy/last-run.json").unlink()
    same = run(spec)
    assert (rerun(same), same.push.version, same.push.is_new) == (
        LAST_STEPS,
        first.push.version,
        False,
    )
    assert rerun(run(spec, "evaluate.slices=[id]")) == LAST_STEPS | {"Evaluator"}
    assert rerun(run(spec, "train.learning_rate=0.5")) == MODEL_STEPS

    data.write_bytes(data.read_bytes().replace(b"cat", b"bat", 1))
    os.utime(data, (0, 0))
    assert rerun(run(spec)) == everything - {"EncoderImport"}

    (tmp_path / "vocab.txt").write_text("\n".join([*toy.PIECES, "bat"]), encoding="utf-8")
    assert rerun(run(spec)) == everything - DATA_STEPS

    for module in (step, run_cache):
        monkeypatch.setattr(module, "code_digest", lambda: "edited")
    assert rerun(run(spec)) == everything


def test_a_blocking_anomaly_stops_the_run_before_training(tmp_path):
    spec = toy.project(tmp_path, data={"train": "train.csv", "eval": "test.csv"})
    toy.write_csv(tmp_path / "test.csv", ({**row, "text_pair": "x"} for row in toy.rows(9)))
    with pytest.raises(InputError, match=r"toy\.yaml:\d+: data\.eval: text_pair is not as in"):
        run(spec)
    assert not (tmp_path / ".weft/toy/steps/Trainer").exists()


def test_a_work_folder_takes_one_run_at_a_time(tmp_path):
    spec = toy.project(tmp_path)
    held = Workdir.choose(None, str(tmp_path), "toy").entered()
    with held, pytest.raises(RunError, match="Another run is using"):
        run(spec)
