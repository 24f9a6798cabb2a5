"""Training speed on BANKING77 beside `transformers`, in alternating rounds of one run.

    make peers
    WEFT_DATA=... .venv/bin/python benchmarks/fine_tuning.py [--precision bfloat16]

Both sides train the same encoder on the same rows, with dropout, clipping and AdamW. Weft's clock
also covers reading, shuffling and packing its records. A first round, to warm up, is not counted.
"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pipeline.run import run_spec
from schemas.spec_file import SpecFile

ROOT = Path(__file__).resolve().parent.parent
JOB = {
    "encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "batch_size": 32,
    "max_length": 128,
    "rate": 2e-4,
}
ROWS = 1600
"""Fifty batches: one whole group of the peer's length-grouped sampler."""


def weft_round(rows: list[dict], folder: Path, train: dict) -> Callable[[], float]:
    """Has the pipeline build the records, and gives a function that trains on them once."""
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "eval.jsonl").write_text(json.dumps(rows[0]))
    data = {"train": "rows.jsonl", "eval": "eval.jsonl", "validation": 0}
    given = {
        "name": "benchmark",
        "task": "classify",
        "data": {**data, "columns": {"label": "category"}},
        "model": {"encoder": JOB["encoder"], "max_length": JOB["max_length"]},
        "train": {**train, "batch_size": JOB["batch_size"], "epochs": 0},
    }
    (folder / "spec.yaml").write_text(json.dumps(given))
    file = SpecFile(str(folder / "spec.yaml"))
    outputs, spec = run_spec(file).folders, file.validate()[0]

    from schemas.steps import TaskConfig
    from trainer.record_io import list_shards, split_folder
    from trainer.tasks.base import load_task
    from trainer.training.inputs import Records
    from trainer.training.step import Learner

    config = TaskConfig(task=spec.task, model=spec.model)
    task = load_task(config, outputs["transform_graph"], outputs["encoder"])
    records = Records(
        list_shards(split_folder(outputs["records"], "train")), len(rows), task.layout
    )
    learner = Learner(task, spec.train)
    batches = records.shuffled(JOB["batch_size"], seed=0, lay_out=learner.feed.cut)
    stream = enumerate(learner.feed.reader(batches)(batches))

    def train_once() -> float:
        started = time.perf_counter()
        for _ in range(records.steps_per_epoch(JOB["batch_size"])):
            step, share = next(stream)
            learner.learn(share, step, JOB["rate"])
        return time.perf_counter() - started

    return train_once


def peer_round(rows: list[dict], precision: str) -> Callable[[], float]:
    command = [ROOT / ".venv-peers/bin/python", ROOT / "benchmarks/peers/fine_tune.py"]
    peer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    texts, labels = [row["text"] for row in rows], [row["category"] for row in rows]
    job = {**JOB, "texts": texts, "labels": labels, "precision": precision}
    print(json.dumps(job), file=peer.stdin, flush=True)

    def train_once() -> float:
        print(file=peer.stdin, flush=True)
        return float(peer.stdout.readline())

    return train_once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--optimizer", choices=["lazy_adamw", "adamw"], default="lazy_adamw")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with open(Path(os.environ["WEFT_DATA"], "banking77/train.csv"), newline="") as file:
        rows = random.Random(0).sample(list(csv.DictReader(file)), ROWS)

    with tempfile.TemporaryDirectory() as folder:
        train = {"precision": options.precision, "optimizer": options.optimizer}
        ours, theirs = weft_round(rows, Path(folder), train), peer_round(rows, options.precision)
        ours(), theirs()
        print(f"\nExamples a second in {options.precision}\nround    Weft  transformers  ratio")
        ratios = []
        for number in range(1, options.rounds + 1):
            weft, peer = ROWS / ours(), ROWS / theirs()
            ratios.append(weft / peer)
            print(f"{number:>5}  {weft:6.1f}  {peer:12.1f}  {ratios[-1]:5.2f}", flush=True)
    print(
        f"median ratio {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"
    )


if __name__ == "__main__":
    main()
