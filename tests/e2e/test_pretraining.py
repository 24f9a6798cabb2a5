"""Plain text to a pretrained encoder with a vocabulary of its own, and on to a classifier."""

import json
import math
import shutil
from unittest import mock

import pytest
from tfx.types import standard_artifacts

from components.base.runners import beam_options
from components.data import record_gen
from components.data.example_gen import shards
from components.evaluation.scorer.baseline import obstacle
from pipeline.local.run import run_spec
from schemas.artifacts.manifests import ExportManifest
from schemas.records import Scalar
from schemas.spec.file import SpecFile
from schemas.steps.data import RecordGenConfig
from tests import toy
from trainer.io import record_io, storage

pytestmark = pytest.mark.slow

WORKERS = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretraining")
    for number, text in enumerate(toy.documents(450)):
        (folder / f"{number}.md").write_text(text, "utf-8")
    encoder = {"layers": 1, "hidden": 32, "heads": 2, "vocabulary": 120}
    return toy.project(
        folder,
        task="pretrain",
        data={"train": "*.md"},
        model={"encoder": encoder, "max_length": 24},
        train={"epochs": 6, "batch_size": 16, "learning_rate": 5e-3, "precision": "float32"},
    )


@pytest.fixture(scope="module")
def pretrained(spec):
    with mock.patch.object(shards, "SPAN_SIZE", 40_000):
        return run_spec(SpecFile(str(spec)))


def test_documents_in_files_of_their_own_are_paired_with_each_other(pretrained):
    paths = record_io.list_shards(record_io.split_folder(pretrained.folders["records"], "train"))
    [records] = record_io.read_shards(paths).batch(9999)
    labels = record_io.parse_records(records, {"next_sentence_labels": Scalar("int64")})
    assert 1 < len(paths) < 9
    assert labels["next_sentence_labels"].numpy().mean() == pytest.approx(0.5, abs=0.06)


def test_it_learns_and_fills_masks_in_raw_text(spec, pretrained):
    metrics = pretrained.evaluation.metrics
    assert list(metrics) == ["masked_lm_loss", "masked_lm_accuracy", "next_sentence_accuracy"]
    assert metrics["masked_lm_loss"] < math.log(120) / 2
    (spec.parent / "asked.csv").write_text("text\nmy cat [MASK] here !\nno mask\n")
    lines = toy.command("weft", "predict", "serving/toy", "asked.csv", cwd=spec.parent).stdout
    filled, plain = (json.loads(line)["candidates"] for line in lines.splitlines())
    assert (len(filled), filled[0][0], plain) == (1, "is", [])


def test_two_workers_write_the_same_records(spec, pretrained, tmp_path):
    def records(artefact):
        paths = record_io.list_shards(record_io.split_folder(artefact, "train"))
        return list(record_io.read_shards(paths).as_numpy_iterator())

    def artefact(folder, splits=()):
        made = standard_artifacts.Examples()
        made.uri, made.split_names = folder, json.dumps(splits)
        return made

    names = ("examples", "anomalies", "transform_graph", "encoder")
    inputs = {name: artefact(pretrained.folders[name]) for name in names}
    config = RecordGenConfig(task="pretrain", model={"max_length": 24})
    context = record_gen.Executor.Context(beam_pipeline_args=beam_options(WORKERS))
    record_gen.Executor(context).run(config, records=artefact(str(tmp_path)), **inputs)
    assert records(str(tmp_path)) == records(pretrained.folders["records"])


def test_a_version_with_another_vocabulary_is_no_baseline(pretrained, tmp_path):
    other = str(shutil.copytree(pretrained.push.version, tmp_path / "1"))
    manifest = storage.read_manifest(other, ExportManifest)
    assert obstacle(other, pretrained.push.version) is None
    storage.write_manifest(other, manifest.model_copy(update={"yardstick": {"vocabulary": "0"}}))
    assert "another vocabulary" in obstacle(other, pretrained.push.version)


def test_the_pushed_version_is_another_specs_encoder(spec, pretrained):
    model = {"encoder": "../serving/toy", "max_length": 24}
    second = toy.project(spec.parent / "second", model=model, train={"steps": 0})
    tuned = run_spec(SpecFile(str(second)))
    assert sorted(tuned.training.warm_start.new) == ["head/bias", "head/kernel"]
    assert "is a pretrain model" in obstacle(pretrained.push.version, tuned.push.version)
