"""Measures the time and peak memory of every step, on a table and on one with ten times the rows.

    WEFT_DATA=... .venv/bin/python benchmarks/scale.py [--rows 100000] [--joins | --index]

A row joins two BANKING77 texts and has the first one's label. A small new encoder trains for an
epoch. Each step runs in a process of its own, where the earlier ones come from the cache.
With `--joins` the rows are a corpus for `retrieve`, and only the steps before the Trainer run.
With `--index` that corpus has no queries and is indexed, and only the steps that read it are shown.
"""

import argparse
import contextlib
import csv
import json
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

import psutil

from pipeline.local import logs
from pipeline.local.engines import run_pipeline
from pipeline.local.tfx_pipeline import build_pipeline
from pipeline.local.workdir import Workdir
from schemas.spec.file import SpecFile

SPEC = {
    "name": "scale",
    "model": {
        "encoder": {"layers": 1, "hidden": 32, "heads": 1, "vocabulary": 4000},
        "max_length": 32,
    },
    "train": {"epochs": 1, "batch_size": 256, "learning_rate": 3e-3, "precision": "float32"},
}
INDEX_STEPS = ("ExampleGen", "PassageGen", "Indexer", "Exporter")


class OneStep:
    """Exits the process after the step `name`, and records its time and peak memory."""

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, path

    def started(self, step: str) -> None:
        pass

    def finished(self, step: str, run: object) -> None:
        if step == self.name:
            kinds = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
            peak = max(resource.getrusage(kind).ru_maxrss for kind in kinds) * 1024
            self.path.write_text(json.dumps([run.seconds, peak / 1e6]))
            os._exit(0)


def banking77() -> list[dict]:
    with open(Path(os.environ["WEFT_DATA"], "banking77/train.csv"), newline="") as file:
        return list(csv.DictReader(file))


def write_rows(folder: Path, count: int) -> dict:
    """Writes a table of `count` rows, and returns the spec keys that use it."""
    rows, draw = banking77(), random.Random(0)
    with (folder / "rows.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for _ in range(count):
            first, second = draw.sample(rows, 2)
            writer.writerow([f"{first['text']} {second['text']}", first["category"]])
    return {"task": "classify", "data": {"train": "rows.csv"}}


def write_search(folder: Path, count: int) -> dict:
    """Writes `count` documents of about 600 characters, with a query for every tenth one."""
    texts, draw = [row["text"] for row in banking77()], random.Random(0)
    tables = {
        "corpus": ({"_id": n, "text": " ".join(draw.sample(texts, 10))} for n in range(count)),
        "queries": ({"_id": n, "text": f"{draw.choice(texts)} {n}"} for n in range(0, count, 10)),
        "train": ({"query-id": n, "corpus-id": n, "score": 1} for n in range(0, count, 10)),
    }
    for name, rows in tables.items():
        with (folder / f"{name}.jsonl").open("w") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)
    data = {name: f"{name}.jsonl" for name in tables}
    model = {"encoder": "google/bert_uncased_L-2_H-128_A-2"}
    return {"task": "retrieve", "data": {**data, "validation": 0}, "model": model}


def write_corpus(folder: Path, count: int) -> dict:
    given = write_search(folder, count)
    model = given["model"] | {"max_length": 256, "explain": False}
    return {**given, "data": {"corpus": "corpus.jsonl"}, "model": model, "train": {"epochs": 0}}


def measure(folder: Path, rows: int, joins: bool, index: bool) -> dict[str, tuple[float, ...]]:
    """Returns each step's seconds, and the peak MB of its largest process and of all of them."""
    given = (write_corpus if index else write_search if joins else write_rows)(folder, rows)
    (folder / "spec.yaml").write_text(json.dumps(SPEC | given))
    spec, work = SpecFile(str(folder / "spec.yaml")).validate()[0], Workdir(str(folder / "work"))
    pipeline = build_pipeline(spec, work)[0]

    def run(name: str) -> None:
        with work.entered(), logs.redirected(work.new_log()):
            run_pipeline(pipeline, "local", OneStep(name, folder / name))

    measured = {}
    for node in pipeline.components:
        if joins and node.id == "Trainer":
            break
        if index and node.id not in INDEX_STEPS:
            continue
        # A fork reuses the imports, and is safe because TensorFlow's threads have not started.
        process = multiprocessing.get_context("fork").Process(target=run, args=[node.id])
        process.start()
        root, together = psutil.Process(process.pid), 0.0
        while process.is_alive():
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [root, *root.children(recursive=True)]
                together = max(together, sum(each.memory_info().rss for each in family) / 1e6)
            time.sleep(0.1)
        if process.exitcode:
            raise SystemExit(f"{node.id} failed.")
        seconds, peak = json.loads((folder / node.id).read_text())
        measured[node.id] = (seconds, peak, max(together, peak))
        print(f"{rows:,} rows, {node.id}: {seconds:.1f} s, {peak:,.0f} MB", file=sys.stderr)
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000, help="of the small table")
    parser.add_argument("--joins", action="store_true")
    parser.add_argument("--index", action="store_true")
    options = parser.parse_args()
    runs = []
    for count in (options.rows, 10 * options.rows):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(measure(Path(folder), count, options.joins, options.index))
    print(
        "| Step | Seconds | Peak MB, largest process | Peak MB, all processes |\n|---|---|---|---|"
    )
    for step, small in runs[0].items():
        pairs = zip(small, runs[1][step], (1, 0, 0), strict=True)
        cells = [f"{a:,.{digits}f} to {b:,.{digits}f} ({b / a:.1f}×)" for a, b, digits in pairs]
        print(f"| {step} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
