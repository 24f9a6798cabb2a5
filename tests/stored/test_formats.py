"""What an earlier Weft stored still opens.

An archive holds a toy spec, the outputs of its run's steps under their names, and the pushed
version. From version 4 on it also holds versions of other tasks, with their answers, and from
version 5 on a Kubeflow definition and the contents of a bucket. When a format changes,
add an archive with `python -m tests.stored.write_sample`, and never rewrite one.
"""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from components.drift.reference import Reference
from components.versions import store, store_pushes
from pipeline.cluster.step_definition import StepDefinition
from schemas.artifacts import manifests, results
from schemas.artifacts.formats import VERSIONS
from schemas.spec.file import SpecFile
from schemas.steps.task import TaskConfig
from tests import launcher
from trainer.encoders import pretrained
from trainer.export import probes
from trainer.io import record_io, storage
from trainer.io.exported import Exported
from trainer.onnx_engine.model import OnnxModel
from trainer.tasks.base import load_task
from trainer.training import checkpoints
from trainer.training.loop import best_checkpoint

ARCHIVES = sorted(Path(__file__).parent.glob("version-*.tar.xz"))
SINCE_4 = pytest.mark.parametrize("stored", ARCHIVES[3:], ids=lambda path: path.name, indirect=True)
SINCE_5 = pytest.mark.parametrize("stored", ARCHIVES[4:], ids=lambda path: path.name, indirect=True)
MANIFESTS = {
    "examples": manifests.ExamplesManifest,
    "records": manifests.RecordsManifest,
    "model_run": manifests.TrainingManifest,
    "blessing": manifests.Verdict,
    "serving/1": manifests.ExportManifest,
    "scores": results.ScoresManifest,
    "evaluation": results.EvaluationManifest,
    "profile": results.Profile,
    "pushed_model": results.PushManifest,
}


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path_factory):
    shutil.unpack_archive(request.param, folder := tmp_path_factory.mktemp("stored"))
    return lambda name: str(folder / name)


@pytest.fixture(scope="module")
def task(stored):
    spec, problems = SpecFile(stored("spec.yaml")).validate()
    assert not problems
    config = TaskConfig(task=spec.task, model=spec.model)
    return load_task(config, stored("transform_graph"), stored("encoder"))


def test_the_newest_formats_have_a_sample():
    assert len(ARCHIVES) >= max(VERSIONS.values())


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_manifest_opens_and_a_newer_one_is_refused(stored, name):
    manifest = storage.read_manifest(stored(name), MANIFESTS[name])
    with pytest.raises(ValueError, match="Upgrade Weft"):
        MANIFESTS[name].model_validate(manifest.model_dump() | {"format_version": 99})


def test_the_records_hold_the_examples(stored, task):
    examples, records = (
        record_io.list_shards(record_io.split_folder(stored(name), "train"))[0]
        for name in ("examples", "records")
    )
    rows = list(record_io.read_rows(examples))
    features = record_io.parse_records(list(record_io.read_shards(records)), task.layout)
    assert [task.labels[label] for label in features["label"]] == [row["label"] for row in rows]
    ids = task.tokenizer(np.array([row["text"] for row in rows], object)).ids
    assert features["input"].ids[:, 1:-1].to_list() == ids.to_list()


def test_the_checkpoint_and_the_export_answer_as_they_did(stored, task, tmp_path, monkeypatch):
    network = task.network()
    checkpoints.restore(best_checkpoint(stored("model_run")), network.named_variables())
    # Before there was an Exporter, the Trainer wrote the probes.
    written = next(filter(os.path.exists, map(stored, ["probes", "model_run"])))
    asked, then = (own["serving_default"] for own in probes.read(written))
    monkeypatch.setattr(probes, "inputs", lambda roles: asked)
    probes.write(task, network, str(tmp_path))
    restored = probes.read(str(tmp_path))[1]["serving_default"]
    for now in (restored, Exported(stored("serving/1")).answer(asked)):
        np.testing.assert_allclose(now["logits"], then["logits"], 0, 1e-5)


def test_the_pushed_version_is_whole_and_starts_another_model(stored):
    version = store.in_service(stored("serving"))
    assert store.read_release(version).model_digest == store.model_digest(version)
    assert pretrained.find(version).config.hidden_size == 8


def test_the_pushed_version_is_a_reference_for_drift(stored):
    assert Reference.stored(stored("serving/1")).profile


@SINCE_4
def test_the_onnx_model_gives_the_labels_of_the_saved_model(stored):
    asked, then = (own["serving_default"] for own in probes.read(stored("probes")))
    now = OnnxModel(stored("serving/1")).answer(asked)
    np.testing.assert_allclose(now["logits"], then["logits"], 0, 0.2)
    assert now["label"].tolist() == then["label"].tolist()


@SINCE_4
@pytest.mark.parametrize("name", ["tag", "answer", "docs"])
def test_the_version_of_another_task_answers_as_it_did(stored, name):
    assert_answers_as_it_did(stored, name)
    assert pretrained.find(stored(f"others/{name}/1")).config.num_hidden_layers == 1


@SINCE_5
def test_a_linear_evidence_model_answers_as_it_did(stored):
    assert_answers_as_it_did(stored, "evidence")


@SINCE_5
def test_what_was_stored_of_tracking_opens(stored):
    assert "not logged" in storage.read_manifest(stored("report"), results.Tracking).warnings[0]


@SINCE_5
def test_the_steps_of_the_definition_open(stored):
    pipeline, _ = launcher.load(stored("kubeflow.yaml"))
    orders = [own.inputs.parameters["order"] for own in pipeline.root.dag.tasks.values()]
    steps = [
        StepDefinition.model_validate_json(own.runtime_value.constant.string_value)
        for own in orders
    ]
    assert {own.step for own in steps} >= {"ExampleGen", "Trainer", "Pusher"}
    assert all(own.secrets == ["AWS_ACCESS_KEY_ID"] for own in steps)


@SINCE_5
def test_a_push_that_was_killed_in_a_bucket_is_finished(stored, s3):
    base = s3.put_folder("toy", stored("bucket"))
    assert store.in_service(base) == f"{base}/1"
    assert store_pushes.finish_all(base) == [2]
    assert b"versions: 2" in s3.get("toy/models.config")
    assert Exported(store.in_service(base)).answer({"text": ["a"]})["score"] == [2]


def assert_answers_as_it_did(stored, name):
    then = json.loads(Path(stored(f"others/{name}/asked.json")).read_text())
    version = store.in_service(stored(f"others/{name}"))
    now = Exported(version).answer(then["columns"], then["signature"])
    assert now.keys() == then["answers"].keys()
    for key, expected in then["answers"].items():
        if now[key].dtype == object:
            np.testing.assert_array_equal(
                now[key], np.char.encode(expected, "utf-8").astype(object)
            )
        else:
            np.testing.assert_allclose(now[key], expected, 0, 1e-4)
