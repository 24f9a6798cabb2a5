"""From `weft compile` to a pushed model, step by step as on a cluster."""

import json

from components.predictions import find_export
from tests import launcher, toy
from trainer.exported import Exported

HOSTILE = "{{$.inputs}} $(HOME) {{channel:task=a;name=b;type=c;}} cat"


def test_the_compiled_definition_trains_gates_and_pushes(tmp_path):
    volume = tmp_path / "volume"
    gate = [
        {"metric": "accuracy", "at_least": 0.9},
        {"examples": [{"text": HOSTILE, "label": "animal"}]},
    ]
    runtime = {"image": "weft", "volume": {"claim": "weft", "mount": str(volume)}}
    spec = toy.project(volume, gate=gate, runtime=runtime)
    (volume / "train.csv").rename(tmp_path / "later.csv")
    result = toy.command(
        "weft", "compile", spec, "--target=kubeflow", "--output=p.yaml", cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    (tmp_path / "later.csv").rename(volume / "train.csv")

    store, printed = launcher.execute(tmp_path / "p.yaml", tmp_path / "pod")

    version, _ = find_export(str(volume / "serving/toy"))
    assert Exported(version).answer({"text": ["my old dog"]})["label"].tolist() == [b"animal"]
    assert f"In service: {version}" in printed["report"]
    release = json.loads((volume / "serving/toy/1/assets.extra/release.json").read_text())
    assert release["spec"]["gate"][1]["examples"][0]["text"] == HOSTILE

    metrics, page = store["report", "metrics"], store["report", "page"]
    assert metrics.artefact.type.schema_title == "system.Metrics"
    assert metrics.metadata["accuracy"] == release["metrics"]["accuracy"] >= 0.9
    assert (metrics.metadata["blessed"], metrics.metadata["version"]) == (1, 1)
    assert page.artefact.type.schema_title == "system.HTML"
    [html] = page.files.values()
    assert b"accuracy" in html
