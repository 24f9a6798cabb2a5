"""How `classify`'s defaults do on a few rows a label, beside frozen vectors and SetFit.

    WEFT_DATA=... .venv/bin/python benchmarks/few_rows.py FOLDER banking77:10:0 xsid:5:0 ...

A case is a data set, the rows a label and the seed of their draw. `--set` changes the spec. With
`--held-out N`, every Nth label is left out of training, and with `--set task.abstain=0.97` its
rows and the other sets' sentences are then asked as strangers. `--setfit ITERATIONS` runs SetFit
instead of Weft, and needs `make peers && .venv-peers/bin/pip install -r benchmarks/peers/few.txt`.
"""

import argparse
import csv
import json
import os
import re
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
from runs import ROOT, WEFT
from sklearn.linear_model import LogisticRegression

Rows = list[tuple[str, str]]
STRANGERS = 500


def banking77(split: str) -> Rows:
    with open(Path(os.environ["WEFT_DATA"], f"banking77/{split}.csv"), newline="") as file:
        return [(row["text"], row["category"]) for row in csv.DictReader(file)]


def xsid(split: str) -> Rows:
    name = "valid" if split == "train" else split
    text = Path(os.environ["WEFT_DATA"], f"xsid/en.{name}.conll").read_text()
    columns = (re.findall(rf"(?m)^# {key} ?[=:] (.*)", text) for key in ("text", "intent"))
    return list(zip(*columns, strict=True))


def sst2(split: str) -> Rows:
    name = "dev" if split == "test" else split
    lines = Path(os.environ["WEFT_DATA"], f"sst2/{name}.tsv").read_text().splitlines()
    cells = (line.split("\t") for line in lines)
    return [(text, ("negative", "positive")[int(label)]) for text, label in cells]


SETS = {read.__name__: read for read in (banking77, xsid, sst2)}


def drawn(rows: Rows, each: int, seed: int) -> Rows:
    """Returns `each` random rows of every label, or all of a label that has fewer."""
    draw, labels = np.random.default_rng(seed), np.array([label for _, label in rows])
    members = (draw.permutation(np.flatnonzero(labels == name)) for name in np.unique(labels))
    return [rows[number] for own in members for number in own[:each]]


def write(path: Path, rows: Rows) -> None:
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])


def timed(*line: str | Path) -> tuple[dict, str]:
    """Returns the JSON on a command's last lines, and what the command cost."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, before = time.monotonic(), used()
    done = subprocess.run(line, stdout=subprocess.PIPE)
    if done.returncode not in (0, 3):
        raise SystemExit(done.returncode)
    cost = f"{time.monotonic() - started:.0f} s, {used() - before:.0f} CPU s"
    return json.loads(done.stdout), cost


def frozen(cache: Path, train: Rows, test: Rows) -> float:
    """Returns the accuracy of the usual script: logistic regression on frozen unit vectors."""
    from components.labelling.vector_cache import cached_vectors
    from schemas.sections.model import DEFAULT_ENCODER
    from trainer.encoders import pretrained

    (texts, labels), (asked, truth) = (zip(*rows, strict=True) for rows in (train, test))
    encoder = pretrained.find(DEFAULT_ENCODER)
    known, new = (
        cached_vectors(encoder, own, 128, str(cache / split))
        for split, own in (("train", texts), ("test", asked))
    )
    return LogisticRegression(C=100, max_iter=1000).fit(known, labels).score(new, truth)


def declined(version: str, strangers: dict[str, Rows]) -> str:
    from trainer.io.exported import Exported, batches

    export, shares = Exported(version), []
    for name, rows in strangers.items():
        texts = [text for text, _ in rows[:: max(len(rows) // STRANGERS, 1)]]
        answers = [export.answer({"text": batch})["abstained"] for batch in batches(texts)]
        shares.append(f"{np.concatenate(answers).mean():.3f} of {name}")
    return ", ".join(shares)


def run_case(case: str, options: argparse.Namespace) -> None:
    name, each, seed = case.split(":")
    folder = options.folder.resolve() / f"{name}-{each}-{seed}-{options.held_out}"
    folder.mkdir(parents=True, exist_ok=True)
    train, test = drawn(SETS[name]("train"), int(each), int(seed)), SETS[name]("test")
    unknown = sorted({label for _, label in train})[:: options.held_out] if options.held_out else []
    strangers = {other: read("test") for other, read in SETS.items() if other != name}
    if unknown:
        strangers[f"{len(unknown)} held-out labels"] = [row for row in test if row[1] in unknown]
    train, test = ([row for row in rows if row[1] not in unknown] for rows in (train, test))
    write(folder / "train.csv", train)
    write(folder / "test.csv", test)
    if options.setfit:
        python, script = ROOT / ".venv-peers/bin/python", ROOT / "benchmarks/peers/setfit_script.py"
        result, cost = timed(python, script, folder, str(options.setfit))
        print(f"{case}: SetFit {result}; {cost}", flush=True)
        return

    (folder / "spec.yaml").write_text(
        "name: few\ntask: classify\ndata: {train: train.csv, eval: test.csv}\n"
    )
    changes = [word for change in options.set for word in ("--set", change)]
    result, cost = timed(WEFT, "run", folder / "spec.yaml", "--json", "--no-push", *changes)
    names = ("accuracy", "ece", "coverage", "answered_accuracy")
    figures = [f"{own} {result['metrics'][own]:.4f}" for own in names if own in result["metrics"]]
    print(f"{case}: {', '.join(figures)}; {cost}, the Trainer {result['steps']['Trainer']}")
    print(f"  cross-validated {result['cross_validation']}\n  {result['calibration']}", flush=True)
    if "coverage" in result["metrics"]:
        print(f"  declines {declined(result['artifacts']['model'] + '/Format-Serving', strangers)}")
    print(
        f"  frozen vectors {frozen(folder.parent / 'vectors' / name, train, test):.4f}", flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+", help=f"SET:ROWS:SEED, of: {', '.join(SETS)}")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--held-out", type=int, default=0)
    parser.add_argument("--setfit", type=int, default=0)
    arguments = parser.parse_args()
    for own in arguments.cases:
        run_case(own, arguments)
