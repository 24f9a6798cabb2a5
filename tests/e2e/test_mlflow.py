"""Whole runs that log to a real MLflow server."""

import json

import pytest

import weft
from tests import mlflow_server, toy
from tests.e2e.test_other_runners import by_tfx_command, step_by_step

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with mlflow_server.running(tmp_path_factory.mktemp("mlflow")) as server:
        yield server


def test_a_run_outlives_its_tracker_and_is_logged_later(tmp_path, server):
    spec = toy.project(tmp_path, name="later", runtime={"mlflow": "${TRACKER}"})

    def run(url, *words):
        done = toy.command("weft", *words, cwd=tmp_path, TRACKER=url)
        assert done.returncode == 0, done.stderr
        return done

    down = mlflow_server.unused_url()
    first = run(down, "run", spec, "--json")
    assert "not logged to MLflow" in first.stderr
    assert json.loads(first.stdout)["pushed"] == str(tmp_path / "serving/later/1")
    assert "not logged to MLflow" in run(down, "run", spec).stderr

    promoted = run(server.url, "promote", "1")
    [logged] = server.runs("later")
    assert logged["run_id"] in promoted.stderr
    assert logged["metrics"]["accuracy"] == json.loads(first.stdout)["metrics"]["accuracy"]

    strict = {"runtime.mlflow": server.url, "gate": [{"metric": "accuracy", "at_most": 0.1}]}
    refused = weft.run(spec, set=strict, quiet=True)
    weft.shutdown()
    logged = server.runs("later")[1]
    assert refused.details["steps"]["Trainer"]["cached"]
    assert refused.details["mlflow"].endswith(logged["run_id"])
    assert logged["tags"]["weft.verdict"] == "refused"
    assert server.artifact(logged, "report.html") == refused.report.html


@pytest.mark.parametrize("runner", [by_tfx_command, step_by_step])
def test_the_other_runners_log_too(tmp_path, server, runner, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", runner.__name__)

    def write_spec(runtime=None):
        return toy.project(tmp_path, runtime=(runtime or {}) | {"mlflow": server.url})

    runner(tmp_path, write_spec)
    [logged] = server.runs(runner.__name__)
    assert logged["tags"]["weft.pushed"] == str(tmp_path / "serving/toy/1")
