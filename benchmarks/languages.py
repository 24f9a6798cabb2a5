"""Trains on xSID's English intents only, and judges on German and Chinese.

    WEFT_DATA=... .venv/bin/python -m benchmarks.languages FOLDER [recipe pytorch defaults english]

It also prints each run's peak memory: the sum of the proportional set sizes of its processes.
"""

import contextlib
import csv
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.runs import WEFT, main
from benchmarks.speed.rounds import PEER_PYTHON, PEERS
from schemas.sections.model import DEFAULT_ENCODER

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LANGUAGES = ("en", "de", "zh")
RECIPE = {"epochs": 10, "batch_size": 32, "learning_rate": 2e-4, "precision": "bfloat16"}


def write_tables(folder: Path) -> list[Path]:
    """Writes the English training table, and one table with every language's test rows."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = {"train.csv": ["en.valid"], "test.csv": [f"{own}.test" for own in LANGUAGES]}
    for table, names in sources.items():
        with (folder / table).open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["text", "label", "language"])
            for name in names:
                text = Path(os.environ["WEFT_DATA"], f"xsid/{name}.conll").read_text("utf-8")
                fields = (re.findall(rf"^# {key} = (.*)", text, re.M) for key in ("text", "intent"))
                writer.writerows((*row, name[:2]) for row in zip(*fields, strict=True))
    return [folder / table for table in sources]


def watched(*line: object) -> tuple[str, str]:
    """Runs a command. Returns what it printed, and its time and peak memory in words."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as printed:
        process = psutil.Popen(list(map(str, line)), stdout=printed)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(own.memory_full_info().pss for own in tree))
            time.sleep(0.25)
        if process.returncode:
            raise SystemExit(process.returncode)
        printed.seek(0)
        return printed.read(), f"{time.perf_counter() - started:.0f} s, {peak / 1e6:,.0f} MB"


def report(name: str, test: Path, labels: list[str], cost: str) -> None:
    with test.open(newline="", encoding="utf-8") as file:
        rows = list(zip(csv.DictReader(file), labels, strict=True))
    for language in LANGUAGES:
        hits = [row["label"] == label for row, label in rows if row["language"] == language]
        name += f", {language} {sum(hits) / len(hits):.3f}"
    print(f"{name}; {cost}", flush=True)


def by_weft(folder: Path, name: str, **sections: dict) -> None:
    _, test = write_tables(folder)
    data = {"train": "train.csv", "eval": "test.csv"} | sections.pop("data", {})
    spec = folder / f"{name}.yaml"
    spec.write_text(json.dumps({"name": name, "task": "classify", "data": data, **sections}))
    printed, cost = watched(WEFT, "run", spec, "--json")
    answers = folder / f"{name}.jsonl"
    line = [WEFT, "predict", json.loads(printed)["pushed"], test, "--output", answers]
    subprocess.run(line, check=True)
    labels = [json.loads(row)["label"] for row in answers.read_text().splitlines()]
    report(f"Weft, {name}", test, labels, cost)


def recipe(folder: Path) -> None:
    """Plain fine-tuning with mean pooling, on all 300 rows."""
    model = {"encoder": MULTILINGUAL, "pooling": "mean"}
    by_weft(folder, "recipe", model=model, train=RECIPE, data={"validation": 0})


def pytorch(folder: Path) -> None:
    """The same recipe in `transformers`."""
    train, test = write_tables(folder)
    script = PEERS / "cross_lingual.py"
    printed, cost = watched(PEER_PYTHON, script, MULTILINGUAL, train, test, json.dumps(RECIPE))
    report("PyTorch", test, json.loads(printed), cost)


def defaults(folder: Path) -> None:
    """The default recipe, with a validation split in place of its cross-validation."""
    by_weft(folder, "defaults", model={"encoder": MULTILINGUAL}, train={"folds": 0})


def english(folder: Path) -> None:
    by_weft(folder, "english", model={"encoder": DEFAULT_ENCODER})


if __name__ == "__main__":
    main(__doc__, recipe, pytorch, defaults, english)
