"""Times a run of 1,000 rows and one step, which is nearly all fixed cost."""

import csv
import itertools
import json
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub

import weft
from benchmarks.runs import ROOT, WEFT
from benchmarks.speed.inputs import MINILM, banking77
from benchmarks.speed.rounds import PEERS, Row, alternate, clocked, command, compared, in_seconds

RELEASED = "89cf05b"


def projects(folder: Path) -> Iterator[Path]:
    """Yields the specs of equal projects, in which nothing has run yet."""
    first = folder / "project"
    (first / "data").mkdir(parents=True)
    with (first / "data/rows.csv").open("w", newline="") as file:
        # CsvExampleGen reads line by line, so remove the line breaks inside texts.
        rows = [(" ".join(row["text"].split()), row["label"]) for row in banking77(1000)]
        csv.writer(file).writerows([("text", "label"), *rows])
    files = ["config.json", "vocab.txt", "model.safetensors"]
    huggingface_hub.snapshot_download(MINILM, local_dir=first / "encoder", allow_patterns=files)
    spec = {"name": "small", "task": "classify", "model": {"encoder": "./encoder"}}
    spec |= {"data": {"train": "data/rows.csv", "validation": 0}, "train": {"steps": 1}}
    (first / "spec.yaml").write_text(json.dumps(spec))
    for number in itertools.count():
        yield shutil.copytree(first, folder / f"copy-{number}") / "spec.yaml"


def small_run(folder: Path) -> list[Row]:
    """Times a cold command, and a second `weft.run` in a process, beside the first release."""
    specs, released = iter(list(itertools.islice(projects(folder), 7))), folder / RELEASED
    command("git", "-C", ROOT, "archive", "--output", archive := folder / "old.tar", RELEASED)
    shutil.unpack_archive(archive, released)
    command(sys.executable, "-m", "compileall", "-q", released)
    weft.run(ran := next(specs), quiet=True)
    sides = {
        "cold": clocked(lambda: command(WEFT, "run", next(specs))),
        "second": clocked(lambda: weft.run(next(specs), quiet=True)),
        f"commit {RELEASED}, cold": clocked(
            lambda: command(WEFT, "run", next(specs), PYTHONPATH=str(released))
        ),
    }
    cold, second, old = alternate(sides, 2, warm_up=False).items()
    weft.shutdown()
    for line in (["run", ran], ["check", ran], ["--help"]):
        seconds = [clocked(lambda line=line: command(WEFT, *line))() for _ in range(3)]
        print(f"weft {line[0]}: {in_seconds(statistics.median(seconds))}", file=sys.stderr)
    return [
        *compared("1,000 rows, one step", dict([cold, old]), in_seconds),
        *compared("The same as a second `weft.run`", dict([second, old]), in_seconds),
    ]


def stock_tfx(folder: Path) -> list[Row]:
    specs = iter(list(itertools.islice(projects(folder), 4)))
    sides = {
        "Weft": clocked(lambda: command(WEFT, "run", next(specs))),
        "stock TFX": clocked(
            lambda: command(sys.executable, PEERS / "stock_tfx.py", next(specs).parent)
        ),
    }
    return compared("1,000 rows, one step", alternate(sides, 2, warm_up=False), in_seconds)
