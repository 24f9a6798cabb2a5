"""A project folder that the first release wrote still runs.

`project-1.tar.xz` holds a user's own task with its spec, the entry file from `weft init`, a
compiled Kubeflow definition, and the work folder and pushed version of one run, without its log.
The task imports old module paths, and overrides hooks that were never documented.
"""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np

from components.evaluation.scorer.baseline import obstacle
from components.versions.store import find_export
from tests import launcher, toy
from trainer.io.exported import Exported

WRITTEN_IN = "/tmp/project"
TEXTS = {"text": ["my old DOG", "the soup is here", "a small axe"]}


def unpack(folder):
    """Unpacks the project, and points the paths that a run follows at its new place."""
    shutil.unpack_archive(Path(__file__).with_name("project-1.tar.xz"), folder)
    for name in ("pipeline.yaml", ".weft/toy/last-run.json"):
        (folder / name).write_text((folder / name).read_text().replace(WRITTEN_IN, str(folder)))
    with contextlib.closing(sqlite3.connect(folder / ".weft/toy/metadata.sqlite")) as store, store:
        store.execute("UPDATE Artifact SET uri = replace(uri, ?, ?)", (WRITTEN_IN, str(folder)))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def answers(versions):
    return Exported(find_export(str(versions))[0]).answer(TEXTS)


def test_the_entry_file_and_the_compiled_definition_each_train_and_push(tmp_path):
    project = tmp_path / "project"
    unpack(project)
    first, steps = project / "serving/toy/1", project / ".weft/toy/steps"
    stored, then = contents(first) | contents(steps / "Trainer/model/9"), answers(first)
    assert then["marked"].tolist() == [b"animal!", b"food!", b"tool!"]

    result = toy.command("python", "toy_tfx.py", cwd=project)
    assert result.returncode == 0, result.stderr
    assert "32 of 290 rows mention a cat." in result.stderr
    assert "words a second" in result.stderr
    folders = json.loads((project / ".weft/toy/last-run.json").read_text())["folders"]
    assert Path(folders["model"]).is_relative_to(steps / "Exporter")
    # Whether training repeats the stored weights to the last bit depends on the CPU.
    assert obstacle(str(first), f"{folders['model']}/Format-Serving") is None
    assert stored.items() <= (contents(first) | contents(steps / "Trainer")).items()

    outputs, printed = launcher.execute(project / "pipeline.yaml", tmp_path / "pod")
    assert "exporter" not in printed
    assert outputs["report", "metrics"].metadata["version"] == 1, printed["report"]

    from_entry_file, from_definition = (
        answers(project / "serving" / n) for n in ("toy", "cluster")
    )
    for now in (from_entry_file, from_definition):
        np.testing.assert_array_equal(now["marked"], then["marked"])
