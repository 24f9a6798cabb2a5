"""Exercises the gate on BANKING77 with a live endpoint, and in a simulation.

    WEFT_DATA=... .venv/bin/python benchmarks/release.py banking77 FOLDER
    .venv/bin/python benchmarks/release.py simulate

`banking77` pushes examples/banking77.yaml, serves it, and then offers a model trained on shuffled
labels to the default gate, while a client keeps sending requests. `simulate` counts how often
`{min_gain: 0, confidence: 0.95}` claims a gain between two equally good models.
"""

import argparse
import collections
import csv
import json
import os
import random
import select
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np

WEFT = Path(sys.executable).with_name("weft")
SPEC = Path(__file__).resolve().parent.parent / "examples/banking77.yaml"
TRIALS = 2000


def start_run(folder: Path, *overrides: str) -> subprocess.Popen:
    line = [WEFT, "run", SPEC, "--workdir", folder / "work", "--json"]
    for override in (f"push.to={folder / 'banking77'}", *overrides):
        line += ["--set", override]
    return subprocess.Popen(line, stdout=subprocess.PIPE)


def finish_run(title: str, run: subprocess.Popen) -> None:
    result = json.loads(run.communicate()[0])
    print(f"{title}: accuracy {result['metrics']['accuracy']:.4f}, exit {run.returncode}")
    print(f"  pushed {result['pushed']}\n  report {result['report']}", flush=True)


def write_shuffled(path: Path) -> None:
    with open(Path(os.environ["WEFT_DATA"], "banking77/train.csv"), newline="") as file:
        header, *rows = csv.reader(file)
    texts, labels = zip(*rows, strict=True)
    with path.open("w", newline="") as file:
        shuffled = zip(texts, random.Random(0).sample(labels, len(labels)), strict=True)
        csv.writer(file).writerows([header, *shuffled])


def banking77(folder: Path) -> None:
    finish_run("true labels", start_run(folder))
    write_shuffled(folder / "shuffled.csv")
    line = [WEFT, "serve", folder / "banking77", "--rest-port=0", "--grpc-port=0"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    body, answers = json.dumps({"instances": ["My card has not come"]}), collections.Counter()
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(text.split()[1] for text in server.stdout if text.startswith("REST"))
            overrides = [f"data.train={folder / 'shuffled.csv'}", "train.epochs=1", "gate=[]"]
            run = start_run(folder, *overrides)
            # Wait for output, not for an exit: the run would block if its JSON filled the pipe.
            while not select.select([run.stdout], [], [], 0.2)[0]:
                with opener.open(f"{url}/versions/1:predict", body.encode()) as response:
                    answers[json.load(response)["predictions"][0]["label"]] += 1
            finish_run("shuffled labels", run)
        finally:
            server.terminate()
    print(f"meanwhile version 1 answered every request: {dict(answers)}")


def simulate() -> None:
    from components.evaluation.gate.bootstrap import Sample
    from components.evaluation.gate.rules import Gate
    from schemas.sections.gate import Rule
    from trainer.metrics.classification import ClassificationMetrics

    draw, metrics = np.random.default_rng(0), ClassificationMetrics(["accuracy", "log_loss"])
    directions = {"accuracy": "higher", "log_loss": "lower"}

    def claims(rows: int) -> list[bool]:
        # The two models share each row's difficulty, and each adds independent noise.
        chances = 1 / (1 + np.exp(-draw.normal(2, 1.5, rows) - draw.normal(0, 1, (2, rows))))
        sample = Sample(metrics, *(np.column_stack([0 * p, p, 1 - p]) for p in chances))
        rules = [Rule(metric=name, min_gain=0, confidence=0.95) for name in directions]
        return [check.passed for check in Gate(sample, {}, directions, {}, "it").judge(rules)]

    print(f"False gains in {TRIALS:,} trials\n rows  accuracy  log_loss")
    for rows in (50, 500):
        accuracy, log_loss = np.mean([claims(rows) for _ in range(TRIALS)], 0)
        print(f"{rows:5}  {accuracy:8.1%}  {log_loss:8.1%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("banking77").add_argument("folder", type=Path)
    parts.add_parser("simulate")
    options = parser.parse_args()
    if options.part == "simulate":
        simulate()
    else:
        banking77(options.folder.resolve())


if __name__ == "__main__":
    main()
