"""Writes the stored sample of today's formats: `python -m tests.stored.write_sample`."""

import json
import shutil
import tarfile
import tempfile
from pathlib import Path

from schemas.artifacts.formats import VERSIONS
from tests import toy

OUTPUTS = "encoder examples profile transform_graph records model_run probes scores evaluation"
OUTPUTS += " blessing pushed_model"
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
push: {{to: serving}}
"""


def main():
    target = Path(__file__).with_name(f"version-{max(VERSIONS.values())}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(target, "x:xz") as archive:
        folder = Path(scratch)
        toy.write_csv(folder / "rows.csv", toy.rows(200))
        (folder / "vocab.txt").write_text("\n".join(toy.PIECES), encoding="utf-8")
        (folder / "spec.yaml").write_text(SPEC.format(version=VERSIONS["spec"]))
        done = toy.command("weft", "run", "spec.yaml", "--json", cwd=folder)
        assert done.returncode == 0, done.stderr
        for name in OUTPUTS.split():
            shutil.copytree(json.loads(done.stdout)["artifacts"][name], folder / name)
        # TensorBoard's files are named after the machine.
        for name in (".weft", "model_run/train", "model_run/validation"):
            shutil.rmtree(folder / name)
        archive.add(folder, ".")


if __name__ == "__main__":
    main()
