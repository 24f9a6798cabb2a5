"""Writes the stored sample of today's formats: `python -m tests.stored.write_sample`."""

import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import boto3

from schemas.artifacts.formats import VERSIONS
from tests import fake_versions, indexed, stores, toy
from tests.killed_pushes import killed_before
from tests.task_cases import CASES
from tests.trainer import stand_ins
from tests.trainer.tasks.spans.test_learning import answer_rows, tag_rows
from trainer.io import folders
from trainer.io.exported import Exported

OUTPUTS = "encoder examples profile transform_graph records model_run probes scores evaluation"
OUTPUTS += " blessing pushed_model report"
SPEC = """\
version: {version}
name: toy
task: {{type: classify, class_weights: balanced}}
data: {{train: rows.csv, eval: 0.2, validation: 0.1, retired: [plant], no_label: [unknown]}}
model:
  encoder: {{layers: 1, hidden: 8, heads: 1, vocabulary: ./vocab.txt}}
  max_length: 16
  pooling: mean
  explain: false
train: {{epochs: 5, batch_size: 16, learning_rate: 1e-2, precision: float32}}
evaluate: {{slices: [label]}}
gate:
  - {{metric: accuracy, max_drop: 0.1}}
  - {{metric: recall, label: each, max_drop: 0.2}}
export: {{onnx: int8, max_drop: 0.2}}
push: {{to: serving}}
runtime:
  env: {{TOY_SETTING: "1"}}
  secrets: {{AWS_ACCESS_KEY_ID: {{name: store, key: id}}}}
  mlflow: {tracker}
"""
ASKED = {
    "tag": ("serving_default", {"text": ["my cat is here, the rice too", "here"]}),
    "answer": ("serving_default", {"question": ["here"], "context": ["the a old dogs is here"]}),
    "docs": ("search", {"query": ["zebra", "東京", "my old cat"]}),
    "evidence": ("serving_default", {"claim": ["my cat"], "evidence": ["the cat\na saw"]}),
}


def run(spec, *overrides):
    settings = [part for own in overrides for part in ("--set", own)]
    done = toy.command("weft", "run", spec.name, "--json", *settings, cwd=spec.parent)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["artifacts"]


def other_spec(name, folder):
    if name == "docs":
        indexed.write_folder(folder / "docs")
        return indexed.write_spec(folder, stand_ins.stored_encoder(folder))
    if name == "evidence":
        toy.write_jsonl(folder / "rows.jsonl", CASES[name].rows)
        model = {"encoder": stand_ins.stored_encoder(folder), "max_length": 16}
        data, train = {"train": "rows.jsonl", "eval": 0.2}, {"steps": 3}
        return toy.project(folder, task=name, data=data, model=model, train=train, gate=[])
    encoder = {"layers": 1, "hidden": 16, "heads": 1, "vocabulary": "./vocab.txt"}
    spec = toy.project(
        folder,
        task=name,
        data={"train": "rows.jsonl"},
        model={"encoder": encoder, "max_length": 16},
        train={"steps": 150, "batch_size": 16, "learning_rate": 1e-2, "precision": "float32"},
    )
    toy.write_jsonl(folder / "rows.jsonl", (tag_rows if name == "tag" else answer_rows)(300, 0))
    return spec


def write_other(name, target):
    """Writes the version of another kind of model, with a request and its answer."""
    with tempfile.TemporaryDirectory() as scratch:
        run(other_spec(name, Path(scratch)), f"push.to={target}")
    signature, columns = ASKED[name]
    answers = Exported(str(target / "1")).answer(columns, signature)
    answers = {key: values.tolist() for key, values in answers.items()}
    stored = {"signature": signature, "columns": columns, "answers": answers}
    (target / "asked.json").write_text(json.dumps(stored, default=bytes.decode))


def write_bucket(target):
    """Writes what a bucket holds after one whole push, and one that was killed during its copy."""
    with tempfile.TemporaryDirectory() as scratch:
        server, base = stores.minio_server(Path(scratch)), "s3://sample/toy"
        server.start()
        try:
            os.environ["AWS_ENDPOINT_URL"] = server.url
            boto3.client("s3").create_bucket(Bucket="sample")
            fake_versions.push(fake_versions.export(f"{scratch}/first", 1), base)
            with killed_before("copied", "saved_model.pb"):
                fake_versions.push(fake_versions.export(f"{scratch}/second", 2), base)
            folders.copy(base, str(target))
        finally:
            server.kill()


def write_definition(folder):
    settings = ["runtime.image=weft", f"runtime.volume={{claim: weft, mount: {folder}}}"]
    line = ["compile", "spec.yaml", "--target=kubeflow", "--output=kubeflow.yaml"]
    done = toy.command("weft", *line, *(f"--set={own}" for own in settings), cwd=folder)
    assert done.returncode == 0, done.stderr


def main():
    stores.keep_off_the_cloud()
    target = Path(__file__).with_name(f"version-{max(VERSIONS.values())}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(target, "x:xz") as archive:
        folder = Path(scratch)
        toy.write_csv(folder / "rows.csv", toy.rows(200))
        (folder / "vocab.txt").write_text("\n".join(toy.PIECES), encoding="utf-8")
        spec = SPEC.format(version=VERSIONS["spec"], tracker=stores.closed_url())
        (folder / "spec.yaml").write_text(spec)
        artifacts = run(folder / "spec.yaml")
        for name in OUTPUTS.split():
            shutil.copytree(artifacts[name], folder / name)
        # TensorBoard's files are named after the machine.
        for name in (".weft", "model_run/train", "model_run/validation"):
            shutil.rmtree(folder / name)
        for name in ASKED:
            write_other(name, folder / "others" / name)
        write_definition(folder)
        write_bucket(folder / "bucket")
        archive.add(folder, ".")


if __name__ == "__main__":
    main()
