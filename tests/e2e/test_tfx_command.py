"""The entry file that `weft init` writes, under TFX's own command."""

import json

import pytest

from tests import toy
from tests.pipeline.cluster.test_definitions import SPEC


@pytest.mark.parametrize(
    ("engine", "logged"),
    [("local", "Component Trainer is running"), ("beam", "node Trainer is running")],
    ids=["local", "beam"],
)
@pytest.mark.slow
def test_create_and_run(tmp_path, engine, logged):
    # Python reads this variable only as it starts.
    spec = toy.project(tmp_path, runtime={"env": {"PYTHONPROFILEIMPORTTIME": 1}})
    small = spec.read_text()
    toy.command("weft", "init", "train.csv", "--output", "toy.yaml", "--force", cwd=tmp_path)
    spec.write_text(small)
    (tmp_path / "pipeline.py").write_text("raise SystemExit('the user has this name too')")

    def tfx(*arguments):
        homes = {f"{engine.upper()}_HOME": str(tmp_path / "registry")}
        result = toy.command("tfx", *arguments, f"--engine={engine}", cwd=tmp_path, **homes)
        assert result.returncode == 0, result.stdout + result.stderr

    tfx("pipeline", "create", f"--pipeline-path={tmp_path}/toy_tfx.py")
    assert not (tmp_path / "serving").exists()
    tfx("run", "create", "--pipeline-name=toy")

    assert (tmp_path / "serving/toy/1/saved_model.pb").exists()
    [log] = (tmp_path / ".weft/toy/logs").iterdir()
    assert logged in log.read_text()
    said = log.read_text().lower().splitlines()
    assert any(line.startswith("import time:") for line in said)
    assert not [line for line in said if "prism" in line and not line.startswith("import time:")]


@pytest.mark.slow
def test_compile_for_vertex(tmp_path):
    toy.project(tmp_path)
    toy.command("weft", "init", "train.csv", "--output", "toy.yaml", "--force", cwd=tmp_path)
    (tmp_path / "toy.yaml").write_text(SPEC)
    arguments = ["pipeline", "compile", "--engine=vertex", "--pipeline-path=toy_tfx.py"]
    result = toy.command("tfx", *arguments, cwd=tmp_path, VERTEX_HOME=str(tmp_path / "registry"))
    assert "my-model compiled successfully" in result.stdout, result.stderr
    job = json.loads((tmp_path / "pipeline.json").read_text())
    assert {"ExampleGen", "Trainer", "Pusher"} < set(job["pipelineSpec"]["root"]["dag"]["tasks"])
