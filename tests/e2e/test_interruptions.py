"""`weft run` when it is stopped, killed or diverges, and on two workers."""

import json
import signal
import time

import numpy as np
import pytest
import tensorflow as tf

from pipeline.local.run import run_spec
from schemas.errors import InputError, RunError
from schemas.spec.file import SpecFile
from tests import toy
from tests.partial_runs import run_until
from trainer.io import storage
from trainer.training.loop import best_checkpoint

TRAIN = {
    "steps": 400,
    "batch_size": 15,
    "learning_rate": 1e-3,
    "precision": "float32",
    "validate_every": 70,
    "patience": 0,
    "monitor": "log_loss",
}


def weights(model_run):
    reader = tf.train.load_checkpoint(best_checkpoint(model_run))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def saved_steps(folder):
    return [int(path.parent.name) for path in folder.glob(".weft/**/checkpoints/*/*/progress.json")]


def wait_for(process, words):
    seen = []
    for line in process.stderr:
        seen.append(line)
        if words in line:
            return
    pytest.fail("".join(seen))


@pytest.mark.parametrize("strands", [1, 2])
@pytest.mark.slow
def test_a_stopped_and_then_killed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, strands):
    spec = toy.project(tmp_path, train=TRAIN, runtime={"device": "cpu", "strands": strands})
    unbroken = run_until(spec, "Trainer")["Trainer"].outputs["model_run"]
    # Any change of `runtime` runs the Trainer again, and none changes what it learns.
    rarely, always = "runtime.checkpoint_seconds=1000", "runtime.checkpoint_seconds=0"

    with toy.started("weft", "run", spec, "--set", rarely, cwd=tmp_path) as process:
        wait_for(process, "step 80/400")
        process.terminate()
        assert "Run again to go on from there" in process.stderr.read()
        assert process.wait() == 1
    [stopped] = saved_steps(tmp_path)
    assert stopped >= 80

    with toy.started("weft", "run", spec, "--set", always, cwd=tmp_path) as process:
        wait_for(process, f"resuming after step {stopped}")
        wait_for(process, "loss")
        time.sleep(0.3)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    killed = max(saved_steps(tmp_path))
    assert stopped < killed < 400

    resumed = run_spec(SpecFile(str(spec), [rarely]))
    assert resumed.training.resumed_after == killed
    assert resumed.push.version
    np.testing.assert_equal(
        weights(resumed.steps["Trainer"].outputs["model_run"]), weights(unbroken)
    )
    expected = storage.read_manifest(unbroken, type(resumed.training))
    same = {"steps", "best_step", "examples", "validation", "curves"}
    assert resumed.training.model_dump(include=same) == expected.model_dump(include=same)
    assert not saved_steps(tmp_path)


@pytest.mark.slow
def test_a_diverged_run_pushes_nothing_and_leaves_nothing_to_resume(tmp_path):
    spec = toy.project(tmp_path, train={"learning_rate": 1e30}, runtime={"checkpoint_seconds": 0})
    with pytest.raises(RunError, match="diverged at step"):
        run_spec(SpecFile(str(spec)))
    assert not (tmp_path / "serving").exists()
    assert not saved_steps(tmp_path)


def test_an_absent_device_is_named_before_any_step(tmp_path):
    spec = toy.project(tmp_path, runtime={"device": "gpu", "replicas": 200})
    with pytest.raises(InputError, match=r"toy\.yaml:\d+: runtime\.\w+: TensorFlow sees"):
        run_spec(SpecFile(str(spec)))
    assert not (tmp_path / ".weft/toy/steps").exists()


@pytest.mark.slow
def test_two_workers_train_one_model_and_the_chief_pushes_it(tmp_path):
    spec = toy.project(tmp_path, gate=[{"metric": "accuracy", "at_least": 0.9}])
    surer = ["--set=train.patience=0", "--set=model.pooling=mean"]
    first, second = toy.worker_environments(2)
    with (
        toy.started("weft", "run", spec, "--json", *surer, cwd=tmp_path, **first) as chief,
        toy.started("weft", "run", spec, *surer, cwd=tmp_path, **second) as other,
    ):
        said = other.communicate(timeout=500)[1]
        assert other.returncode == 0, said
        printed, progress = chief.communicate(timeout=500)
        assert chief.returncode == 0, progress
    assert json.loads(printed)["train"]["devices"] == "1 CPU on each of 2 workers"
    assert "Worker 1 is done" in said
    assert "Pusher" not in said
    assert sorted(path.name for path in (tmp_path / "serving/toy").iterdir()) == [
        "1",
        "models.config",
    ]
