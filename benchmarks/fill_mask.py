"""Compares a BERT-Base export with `transformers`, on the top 100 logits of each mask.

make peers
.venv/bin/python benchmarks/fill_mask.py [ENCODER]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile

ROOT = Path(__file__).resolve().parent.parent
TEXTS = [
    "The capital of France is [MASK].",
    "Insulin lowers the level of [MASK] in the [MASK].",
    "[MASK] brûlée is a dessert, and 山水 is a kind of Chinese [MASK].",
    "The trial went on for years. " * 15 + "In the end the judge [MASK] the case.",
]


def main(encoder: str = "google-bert/bert-base-uncased") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for split in ("train", "eval"):
            (folder / f"{split}.txt").write_text("\n\n".join(TEXTS), encoding="utf-8")
        spec = {
            "name": "fill",
            "task": {"type": "pretrain", "top_k": 100},
            "data": {"train": "train.txt", "eval": "eval.txt", "validation": 0},
            "model": {"encoder": encoder},
            "train": {"epochs": 0},
        }
        (folder / "fill.yaml").write_text(json.dumps(spec))
        version = run_spec(SpecFile(str(folder / "fill.yaml"))).push.version
        from trainer.io.exported import Exported

        ours = Exported(version).answer({"text": TEXTS})

    line = [ROOT / ".venv-peers/bin/python", ROOT / "tests/peers/pretraining.py", encoder]
    theirs = json.loads(subprocess.check_output([*line, *[json.dumps(TEXTS)] * 2]))
    real = np.arange(ours["logits"].shape[1]) < ours["masks"][:, None]
    for best, reference in zip(ours["candidates"][real], theirs["candidates"], strict=True):
        print(f"Weft {b' '.join(best[:3]).decode():<36}transformers {' '.join(reference[:3])}")
    print(f"largest difference {np.abs(ours['logits'][real] - theirs['logits']).max():.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
