"""A search through the real pipeline: on this machine, after a kill, and as on Kubeflow."""

import json
import os
import time

import pytest

from components.versions.store import find_export, read_release
from pipeline.experiments.listing import list_runs
from pipeline.experiments.project import Project
from pipeline.experiments.promotion import promote
from pipeline.local.run import run_spec
from schemas.artifacts.manifests import TrainingManifest
from schemas.artifacts.tuning import Tuning
from schemas.spec.file import SpecFile
from tests import launcher, toy
from tests.partial_runs import run_until
from trainer.encoders import pretrained
from trainer.io import storage

pytestmark = pytest.mark.slow


def test_the_winner_of_a_killed_and_resumed_search_is_what_meets_the_gate(tmp_path):
    # The first trial cannot learn, so every later step must take up another trial's settings.
    space = {"model.max_length": [5, 14], "model.encoder.hidden": [2, 24]}
    spec = toy.project(tmp_path, tune={"space": space})
    with toy.started("weft", "run", spec, cwd=tmp_path) as first:
        while not list(tmp_path.glob(".weft/toy/steps/searches/*/2.json")):
            assert first.poll() is None, first.stderr.read()
            time.sleep(0.1)
    before = {path: path.read_text() for path in tmp_path.glob(".weft/toy/steps/searches/*/?.json")}

    outcome = run_spec(SpecFile(str(spec), ["push.enabled=false"]))
    assert all(path.read_text() == text for path, text in before.items())
    best = {"model.max_length": 14, "model.encoder.hidden": 24}
    assert (len(outcome.tuning.trials), outcome.tuning.winner.settings) == (4, best)
    assert outcome.training.validation == pytest.approx(outcome.tuning.winner.metrics, abs=1e-4)
    assert outcome.evaluation.metrics["accuracy"] > 0.9
    with open(outcome.report) as report:
        assert "Validation accuracy by model.max_length" in report.read()

    strict = ['gate=[{"metric": "accuracy", "at_least": 0.8}]', "push.enabled=false"]
    steps = run_spec(SpecFile(str(spec), strict)).steps
    assert (steps["Tuner"].cached, steps["Trainer"].cached) == (True, True)
    project = Project.of(SpecFile(str(spec)), None)
    version = promote(project, 1).push.version
    encoder = pretrained.find(version)
    assert (encoder.config.hidden_size, encoder.usage.max_length) == (24, 14)
    assert read_release(version).spec["model"]["max_length"] == 14
    assert len(list_runs(project)) == 2


def test_the_compiled_definition_tunes(tmp_path):
    volume = tmp_path / "volume"
    runtime = {"image": "weft", "volume": {"claim": "weft", "mount": str(volume)}}
    spec = toy.project(volume, tune={"space": {"model.max_length": [5, 14]}}, runtime=runtime)
    done = toy.command(
        "weft", "compile", spec, "--target=kubeflow", "--output=p.yaml", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    store, _ = launcher.execute(tmp_path / "p.yaml", tmp_path / "pod")
    [stored] = store["tuner", "tuning"].files.values()
    assert json.loads(stored)["best"] == 2
    version, _ = find_export(str(volume / "serving/toy"))
    assert pretrained.find(version).usage.max_length == 14


def test_a_search_task_hands_on_the_winners_candidates_and_records(tmp_path):
    tune = {"space": {"model.max_length": [12, 24]}}
    spec = toy.project(tmp_path, task="retrieve", tune=tune, train={"steps": 2, "batch_size": 4})
    toy.write_csv(tmp_path / "train.csv", toy.search_rows(60))
    steps = run_until(spec, "Trainer")
    tuning = storage.read_manifest(steps["Tuner"].outputs["tuning"], Tuning)
    assert [own.state for own in tuning.trials] == ["finished", "finished"]
    trained = storage.read_manifest(steps["Trainer"].outputs["model_run"], TrainingManifest)
    assert trained.validation == pytest.approx(tuning.winner.metrics, abs=1e-4)
    assert os.listdir(steps["Tuner"].outputs["best_queries"])
