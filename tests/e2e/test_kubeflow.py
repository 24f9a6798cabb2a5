"""From `weft compile` to a pushed model, step by step as on a cluster."""

import json

from components.predictions import find_export
from tests import launcher, toy
from trainer.exported import Exported

LIKE_PLACEHOLDERS = "{{$.inputs}} $(HOME) {{channel:task=a;name=b;type=c;}}.csv"


def test_the_compiled_definition_trains_gates_and_pushes(tmp_path):
    volume = tmp_path / "volume"
    gate, data = [{"metric": "accuracy", "at_least": 0.9}], {"train": LIKE_PLACEHOLDERS}
    runtime = {"image": "weft", "volume": {"claim": "weft", "mount": str(volume)}}
    spec = toy.project(volume, data=data, gate=gate, runtime=runtime)
    result = toy.command(
        "weft", "compile", spec, "--target=kubeflow", "--output=p.yaml", cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    (volume / "train.csv").rename(volume / LIKE_PLACEHOLDERS)  # compiling read no data

    store, printed = launcher.execute(tmp_path / "p.yaml", tmp_path / "pod")

    assert "In service" in printed["report"], printed["report"]
    version, _ = find_export(str(volume / "serving/toy"))
    assert Exported(version).answer({"text": ["my old dog"]})["label"].tolist() == [b"animal"]
    release = json.loads((volume / "serving/toy/1/assets.extra/release.json").read_text())

    metrics, page = store["report", "metrics"], store["report", "page"]
    assert metrics.artefact.type.schema_title == "system.Metrics"
    assert metrics.metadata["accuracy"] == release["metrics"]["accuracy"] >= 0.9
    assert (metrics.metadata["blessed"], metrics.metadata["version"]) == (1, 1)
    assert page.artefact.type.schema_title == "system.HTML"
    [html] = page.files.values()
    assert b"accuracy" in html
