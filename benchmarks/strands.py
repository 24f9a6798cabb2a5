"""Measures whether concurrent micro-batches cost accuracy, on a fifth of BANKING77's training rows.

WEFT_DATA=... .venv/bin/python benchmarks/strands.py FOLDER
"""

import statistics
from pathlib import Path

from runs import main, run


def accuracy(folder: Path) -> None:
    given = ["data.eval=0.2", "gate=[]", "model.explain=false", "train.epochs=1"]
    given += ["train.fit_head=false"]
    for strands in (1, 2):
        scores = []
        for seed in range(3):
            keys = "runtime.device=cpu", f"runtime.strands={strands}", f"train.seed={seed}"
            result = run(folder, f"{strands}-{seed}", "banking77", *given, *keys)
            scores.append(result["metrics"]["accuracy"])
        each = ", ".join(f"{score:.4f}" for score in scores)
        print(f"strands: {strands}  mean {statistics.fmean(scores):.4f} of {each}", flush=True)


if __name__ == "__main__":
    main(__doc__, accuracy)
