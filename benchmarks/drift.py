"""Measures the false alarms and the power of `weft drift` on a BANKING77 classifier.

    WEFT_DATA=... .venv/bin/python -m benchmarks.drift FOLDER [--rows 1000]

It trains in FOLDER with the defaults, on some random rows of the training file. Unchanged traffic
is drawn from rows of that file that the model never saw. The model answers each pool of rows once,
and the command's own comparison then judges many samples of it.
"""

import argparse
import csv
import os
import random
import sys
from pathlib import Path

from benchmarks.speed.rounds import command
from components.base.exports import load_export
from components.drift.comparison import compare
from components.drift.reference import Reference
from components.drift.sample import Answers, Sample, answered
from components.versions.store import find_export

DATA = Path(os.environ["WEFT_DATA"])
SIZES, HELD_OUT_FROM = (30, 100, 300, 1000), 5000
SPEC = "{name: drift, task: classify, data: {train: train.csv, columns: {label: category}}}"


def voice_requests(language: str) -> list[str]:
    lines = (DATA / f"xsid/{language}.test.conll").read_text(encoding="utf-8").splitlines()
    return [line.partition("= ")[2] for line in lines if line.startswith("# text =")]


def with_typos(text: str, draw: random.Random) -> str:
    """Drops a letter from about every tenth word."""
    return " ".join(
        word[:1] + word[2:] if len(word) > 3 and draw.random() < 0.2 else word
        for word in text.split()
    )


def trained(folder: Path, rows: list[dict[str, str]]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "train.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["text", "category"])
        writer.writeheader()
        writer.writerows(rows)
    (folder / "drift.yaml").write_text(SPEC)
    command(Path(sys.executable).with_name("weft"), "run", folder / "drift.yaml")
    return folder / "serving/drift"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="for the work")
    parser.add_argument("--rows", type=int, default=1000, help="to train on, at most 5,000")
    parser.add_argument("--model", help="a version that was trained on those rows already")
    parser.add_argument("--trials", type=int, default=100, help="of unchanged data, for each size")
    options, draw = parser.parse_args(), random.Random(0)
    with open(DATA / "banking77/train.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    draw.shuffle(rows)
    model = options.model or trained(options.folder, rows[: min(options.rows, HELD_OUT_FROM)])
    folder, manifest = find_export(str(model))
    reference, export, held_out = (
        Reference.stored(folder),
        load_export(folder),
        rows[HELD_OUT_FROM:],
    )

    def pool(texts: list[str]) -> list[tuple]:
        inputs = [{"text": text} for text in texts]
        answers = answered(export, inputs)
        return list(zip(inputs, answers.labels, answers.confidences, strict=True))

    ordinary = pool([row["text"] for row in held_out])
    of_cards = [
        own for own, row in zip(ordinary, held_out, strict=True) if "card" in row["category"]
    ]
    lost = [own for own, row in zip(ordinary, held_out, strict=True) if "not_" in row["category"]]
    voice = pool(voice_requests("en"))
    shifts = {
        "None": (ordinary, 0),
        "10% voice-assistant requests": (voice, 0.1),
        "25% voice-assistant requests": (voice, 0.25),
        "10% German": (pool(voice_requests("de")), 0.1),
        '30% more from the intents with "not" in their names': (lost, 0.3),
        "Only the intents about cards": (of_cards, 1),
        "Typing errors": (pool([with_typos(row["text"], draw) for row in held_out[:1000]]), 1),
    }
    print("| Shift | " + " | ".join(f"{size:,} rows" for size in SIZES) + " |")
    print("|---" * (len(SIZES) + 1) + "|")
    for name, (others, share) in shifts.items():
        trials, rates = options.trials if name == "None" else options.trials // 5, []
        for size in SIZES:
            alarms, count = 0, round(size * share)
            for _ in range(trials):
                drawn = draw.sample(others, count) + draw.sample(ordinary, size - count)
                inputs, labels, confidences = zip(*drawn, strict=True)
                sample = Sample(list(inputs), size, Answers(labels, confidences))
                alarms += any(own.drifted for own in compare(reference, sample, manifest.inputs))
            rates.append(f"{alarms} of {trials}")
        print(f"| {name} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
