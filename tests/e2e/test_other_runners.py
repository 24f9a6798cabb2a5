"""The optional steps of an index and of ONNX, under `tfx run create` and as on a cluster."""

import pytest

from tests import indexed, launcher, toy
from tests.trainer import stand_ins
from tests.trainer.tasks.spans.test_learning import tag_rows
from trainer.io.exported import Exported
from trainer.onnx_engine.model import OnnxModel

pytestmark = pytest.mark.slow


def succeed(folder, *arguments):
    result = toy.command(*arguments, cwd=folder, LOCAL_HOME=str(folder / "registry"))
    assert result.returncode == 0, result.stdout + result.stderr


def by_tfx_command(folder, write_spec):
    toy.write_csv(folder / "any.csv", toy.rows(100))
    spec = write_spec()
    wanted = spec.read_text()
    succeed(folder, "weft", "init", "any.csv", "--output", spec.name, "--force")
    spec.write_text(wanted)
    entry = f"--pipeline-path={folder / spec.stem}_tfx.py"
    succeed(folder, "tfx", "pipeline", "create", entry, "--engine=local")
    succeed(folder, "tfx", "run", "create", f"--pipeline-name={spec.stem}", "--engine=local")


def step_by_step(folder, write_spec):
    spec = write_spec(runtime={"image": "weft", "volume": {"claim": "weft", "mount": str(folder)}})
    succeed(folder, "weft", "compile", spec, "--target=kubeflow", "--output=p.yaml")
    launcher.execute(folder / "p.yaml", folder / "pod")


@pytest.mark.parametrize("runner", [by_tfx_command, step_by_step])
def test_an_index_is_pushed(tmp_path, runner):
    indexed.write_folder(tmp_path / "docs")
    encoder = stand_ins.stored_encoder(tmp_path)
    runner(tmp_path, lambda **sections: indexed.write_spec(tmp_path, encoder, **sections))
    hits = Exported(str(tmp_path / "serving/docs/1")).answer({"query": ["zebra"]}, "search")
    assert hits["ids"][0, 0] == b"notes/long read.txt"


@pytest.mark.parametrize("runner", [by_tfx_command, step_by_step])
def test_a_tagger_is_pushed_with_its_onnx_model(tmp_path, runner):
    toy.write_jsonl(tmp_path / "rows.jsonl", tag_rows(300, 0))
    encoder = {"layers": 1, "hidden": 16, "heads": 1, "vocabulary": "./vocab.txt"}
    tagger = {
        "task": "tag",
        "data": {"train": "rows.jsonl"},
        "model": {"encoder": encoder, "max_length": 16},
        "train": {"steps": 150, "batch_size": 16, "learning_rate": 1e-2, "precision": "float32"},
        "export": {"onnx": "float32"},
    }
    runner(tmp_path, lambda **sections: toy.project(tmp_path, **tagger, **sections))
    found = OnnxModel(str(tmp_path / "serving/toy/1")).answer({"text": ["the cat is here"]})
    assert found["texts"].tolist() == [[b"cat"]]
