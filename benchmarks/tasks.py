"""Measures the quality of four tasks against their baselines, with the specs in examples/.

    WEFT_DATA=... .venv/bin/python examples/prepare.py
    WEFT_DATA=... .venv/bin/python benchmarks/tasks.py FOLDER [TASK ...]

FOLDER keeps the work, so a second call repeats no finished step.
"""

import csv
import json
import os
import subprocess
from pathlib import Path

import numpy as np
from runs import ROOT, WEFT, estimate, main, run
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

DATA = Path(os.environ["WEFT_DATA"])


def answered(result: dict, name: str) -> dict[str, np.ndarray]:
    """Returns a prepared file's columns together with `weft predict`'s outputs for it."""
    path = ROOT / "examples/data" / name
    lines = subprocess.check_output([WEFT, "predict", result["pushed"], path]).splitlines()
    with open(path, newline="", encoding="utf-8") as file:
        pairs = zip(csv.DictReader(file), map(json.loads, lines), strict=True)
        rows = [{**answer, "answer": answer.get("label"), **row} for row, answer in pairs]
    return {column: np.array([row[column] for row in rows]) for column in rows[0]}


def regress(folder: Path) -> None:
    def overlap(*texts: str) -> float:
        first, second = (set(text.lower().split()) for text in texts)
        return len(first & second) / len(first | second)

    with open(DATA / "stsb/stsb-en-test.csv", newline="", encoding="utf-8") as file:
        pairs = [(overlap(*texts), float(score)) for *texts, score in csv.reader(file)]
    result = run(folder, "stsb", "stsb")
    print(f"regress: {estimate(result, 'spearman')}; shared words {spearmanr(pairs)[0]:.4f}")


def confidence(folder: Path) -> None:
    result = run(folder, "noisy", "noisy_sentences")
    rows = answered(result, "noisy_test.csv")
    is_real = rows["is_noise"] == "0"
    print(
        f"confidence: AUC {roc_auc_score(is_real, rows['confidence']):.4f}, against "
        f"{roc_auc_score(is_real, rows['probabilities'].max(1)):.4f} for the top probability; "
        f"{estimate(result, 'accuracy')}; {estimate(result, 'confident_accuracy')}"
    )


def two_factor(folder: Path) -> None:
    rows = answered(run(folder, "both", "both_positive"), "both_test.csv")
    for label in ("phone_label", "restaurant_label", "label"):
        scores = ("score1", "score2", "probability")
        areas = (f"{name} {roc_auc_score(rows[label] == '1', rows[name]):.4f}" for name in scores)
        print(f"two_factor: AUC for {label}: {', '.join(areas)}")


def multimodal(folder: Path) -> None:
    runs = [("kdd_products",), ("kdd_products", "train.epochs=0"), ("generated_products",)]
    for number, settings in enumerate(runs):
        result = run(folder, f"products-{number}", *settings)
        print(f"multimodal, {' '.join(settings)}: {estimate(result, 'ndcg@5')}.", *result["notes"])


if __name__ == "__main__":
    main(__doc__, regress, confidence, two_factor, multimodal)
