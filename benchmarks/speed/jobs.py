"""Times complete commands, including start-up, each in a new process and a new folder."""

import csv
import itertools
import json
import shutil
import statistics
import sys
from pathlib import Path

import huggingface_hub

from benchmarks.runs import WEFT, run
from benchmarks.speed.inference import milliseconds, served
from benchmarks.speed.inputs import MINILM, banking77, data_path
from benchmarks.speed.rounds import PEER_PYTHON, PEERS, Row, alternate, clocked, command, compared
from trainer.encoders import pretrained
from trainer.training.optimization.precision_probe import fastest_precision


def in_seconds(seconds: float) -> str:
    return f"{seconds:,.1f} s"


def whole_job(folder: Path) -> list[Row]:
    """Times the BANKING77 example as it is written."""
    return _whole_job(folder, "float32")


def hurried_job(folder: Path) -> list[Row]:
    """Times the BANKING77 example with the settings that are fastest on this machine."""
    precision = fastest_precision(pretrained.find(MINILM).config)
    return _whole_job(folder, precision, f"train.precision={precision}", "runtime.strands=auto")


def _whole_job(folder: Path, precision: str, *overrides: str) -> list[Row]:
    """Times Weft and a `Trainer` script, in a single round because each takes so long."""
    if (folder / "banking77").exists():
        raise SystemExit(f"{folder} holds an earlier run, whose cache would count. Name another.")
    files, accuracies = [data_path(f"banking77/{name}.csv") for name in ("train", "test")], []
    script = [PEER_PYTHON, PEERS / "trainer_script.py", *files, precision, folder / "peer"]
    example = folder, "banking77", "banking77", *overrides
    sides = {
        "Weft": clocked(lambda: accuracies.append(run(*example)["metrics"]["accuracy"])),
        "a `Trainer` script": clocked(
            lambda: accuracies.append(float(command(*script).split()[-1]))
        ),
    }
    [row] = compared(f"Whole job, {precision}", alternate(sides, 1, warm_up=False), in_seconds)
    ours, theirs = (f"{value:.2%}" for value in accuracies)
    return [row._replace(ours=f"{row.ours}, {ours}", theirs=f"{row.theirs}, {theirs}")]


def student(folder: Path) -> list[Row]:
    """Distils a student, which must pass the gate against its teacher, and times both."""
    taught = run(folder, "banking77", "banking77")
    first = folder / "serving/banking77/1"
    overrides = f"model.encoder={first}", f"train.teacher={first}"
    learned = run(folder, "banking77", "banking77_student", *overrides)
    if not learned["pushed"]:
        raise SystemExit("The gate refused the student.")
    texts, rows = [row["text"] for row in banking77(512, "test")], []
    for work, batch in (("A student, one text", 1), ("A student, 32 texts", 32)):
        sides = {"Weft": served(learned["pushed"], texts, batch)}
        sides["its teacher"] = served(str(first), texts, batch)
        rows += compared(work, alternate(sides, 5), milliseconds)
    ours, theirs = (f"{result['metrics']['accuracy']:.2%}" for result in (learned, taught))
    return [
        row._replace(ours=f"{row.ours}, {ours}", theirs=f"{row.theirs}, {theirs}") for row in rows
    ]


def small_run(folder: Path) -> list[Row]:
    numbers, spec = itertools.count(), folder / "small/spec.yaml"
    (spec.parent / "data").mkdir(parents=True)
    with (spec.parent / "data/rows.csv").open("w", newline="") as file:
        # CsvExampleGen reads line by line, so remove the line breaks inside texts.
        rows = [(" ".join(row["text"].split()), row["label"]) for row in banking77(1000)]
        csv.writer(file).writerows([("text", "label"), *rows])
    files = ["config.json", "vocab.txt", "model.safetensors"]
    huggingface_hub.snapshot_download(
        MINILM, local_dir=spec.parent / "encoder", allow_patterns=files
    )
    given = {"name": "small", "task": "classify", "model": {"encoder": "./encoder"}}
    given |= {"data": {"train": "data/rows.csv", "validation": 0}}
    spec.write_text(json.dumps({**given, "train": {"steps": 1, "precision": "float32"}}))
    copies = [shutil.copytree(spec.parent, folder / f"small-{number}") for number in range(4)]
    sides = {
        "Weft": clocked(lambda: command(WEFT, "run", copies[next(numbers)] / spec.name)),
        "stock TFX": clocked(
            lambda: command(sys.executable, PEERS / "stock_tfx.py", copies[next(numbers)])
        ),
    }
    rows = compared("1,000 rows, one step", alternate(sides, 2, warm_up=False), in_seconds)
    ran = copies[0] / spec.name
    for line in (["run", ran], ["check", ran], ["--help"]):
        seconds = [clocked(lambda line=line: command(WEFT, *line))() for _ in range(3)]
        print(f"weft {line[0]}: {in_seconds(statistics.median(seconds))}", file=sys.stderr)
    return rows
