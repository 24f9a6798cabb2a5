"""From `weft compile` to a pushed model, step by step as on a cluster."""

import json

import pytest

from components.versions.store import find_export
from tests import launcher, toy
from trainer.io.exported import Exported

LIKE_PLACEHOLDERS = "{{$.inputs}} $(HOME) {{channel:task=a;name=b;type=c;}}.csv"
OWN_TASK = """
from schemas.tasks import ClassifyOptions
from trainer.tasks.classify import Classifier

class Options(ClassifyOptions):
    mark: str = ""

class Marked(Classifier[Options]):
    def answers(self, outputs):
        answers = super().answers(outputs)
        return {**answers, "marked": answers["label"] + self.options.mark}
"""


@pytest.mark.slow
def test_the_compiled_definition_trains_gates_and_pushes_a_users_own_task(tmp_path):
    volume = tmp_path / "volume"
    gate, data = [{"metric": "accuracy", "at_least": 0.9}], {"train": LIKE_PLACEHOLDERS}
    runtime = {"image": "weft", "volume": {"claim": "weft", "mount": str(volume)}}
    task = {"type": "marking:Marked", "mark": "!"}
    spec = toy.project(volume, task=task, data=data, gate=gate, runtime=runtime)
    (volume / "marking.py").write_text(OWN_TASK)
    result = toy.command(
        "weft", "compile", spec, "--target=kubeflow", "--output=p.yaml", cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    (volume / "train.csv").rename(volume / LIKE_PLACEHOLDERS)  # compiling read no data

    store, printed = launcher.execute(tmp_path / "p.yaml", tmp_path / "pod")

    assert "In service" in printed["report"], printed["report"]
    version, _ = find_export(str(volume / "serving/toy"))
    assert Exported(version).answer({"text": ["my old dog"]})["marked"].tolist() == [b"animal!"]
    release = json.loads((volume / "serving/toy/1/assets.extra/release.json").read_text())

    metrics, page = store["report", "metrics"], store["report", "page"]
    assert metrics.artefact.type.schema_title == "system.Metrics"
    assert metrics.metadata["accuracy"] == release["metrics"]["accuracy"] >= 0.9
    assert (metrics.metadata["blessed"], metrics.metadata["version"]) == (1, 1)
    assert page.artefact.type.schema_title == "system.HTML"
    [html] = page.files.values()
    assert b"accuracy" in html
