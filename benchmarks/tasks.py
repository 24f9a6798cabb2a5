"""Measures the quality of six tasks against their baselines, with the specs in examples/.

    WEFT_DATA=... .venv/bin/python examples/prepare.py
    WEFT_DATA=... .venv/bin/python benchmarks/tasks.py FOLDER [TASK ...]

FOLDER keeps the work, so a second call repeats no finished step.
"""

import csv
import gzip
import json
import os
import subprocess
from pathlib import Path

import numpy as np
from runs import ROOT, WEFT, estimate, main, run
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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


def probe(version: str, domains: list[str]) -> float:
    """Returns the accuracy of a linear domain classifier on the model's pooled features."""
    import tensorflow as tf

    from trainer.encoders import pretrained, weights
    from trainer.encoders.chunks import in_chunks
    from trainer.encoders.pooling import PooledEncoder
    from trainer.layers.noise import Noise
    from trainer.tokenizers import sequences
    from trainer.tokenizers.tokenizer import Tokenizer

    files = (
        gzip.decompress((DATA / f"amazon_multidomain/{d}.jsonl.gz").read_bytes()) for d in domains
    )
    rows = [json.loads(line) for file in files for line in file.splitlines()[::2]]
    encoder = pretrained.find(version)
    network, tokenizer = PooledEncoder(encoder.config, "mean"), Tokenizer(encoder.vocabulary)
    weights.warm_start(network.named_variables(), weights.read_weights(encoder.weight_files), [])
    ids = tokenizer(tf.constant([row["text"] for row in rows])).ids
    inputs = sequences.join(tokenizer, [ids], encoder.usage.max_length)
    vectors = in_chunks(
        lambda part: network(part, noise=Noise()), inputs, encoder.config.hidden_size
    )
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
    return cross_val_score(model, vectors.numpy(), [row["domain"] for row in rows]).mean()


def domain_adapt(folder: Path) -> None:
    for seed in range(3):
        for name, alpha in (("plain", ["task.alpha=0"]), ("adapted", [])):
            settings = [f"train.seed={seed}", "model.explain=false", *alpha]
            result = run(folder, f"{name}-{seed}", "amazon_domains", *settings)
            slices = {s["value"]: (s["rows"], s["metrics"]["accuracy"]) for s in result["slices"]}
            found = probe(result["pushed"], list(slices))
            print(f"domain_adapt {name}, seed {seed}: {slices}; probe {found:.4f}", flush=True)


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


def evidence(folder: Path) -> None:
    alone = [
        "task.type=classify",
        "data.columns.text=claim",
        "model.pooling=mean",
        "train.epochs=5",
    ]
    for name, overrides in (("evidence", []), ("claim", alone)):
        result = run(folder, name, "climate_fever", *overrides)
        print(f"evidence, {name}: {estimate(result, 'f1_macro')}, {result['rows']['eval']} claims")


def multimodal(folder: Path) -> None:
    runs = [("kdd_products",), ("kdd_products", "train.epochs=0"), ("generated_products",)]
    for number, settings in enumerate(runs):
        result = run(folder, f"products-{number}", *settings)
        print(f"multimodal, {' '.join(settings)}: {estimate(result, 'ndcg@5')}.", *result["notes"])


if __name__ == "__main__":
    main(__doc__, regress, domain_adapt, confidence, two_factor, evidence, multimodal)
