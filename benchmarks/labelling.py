"""How well `weft audit` and `weft suggest` do on BANKING77, and how an audit's time grows.

    make peers && .venv-peers/bin/pip install -r benchmarks/peers/labelling.txt
    WEFT_DATA=... .venv/bin/python benchmarks/labelling.py FOLDER [audit] [growth] [suggest]

FOLDER keeps the frozen vectors, so only the first call embeds. For the times, set
OPENBLAS_NUM_THREADS=1. On a CPU with AVX-512 also set OPENBLAS_CORETYPE=SkylakeX, as `weft` does.
"""

import collections
import csv
import json
import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from runs import ROOT, main

from components.labelling import selection, wrong_labels
from components.labelling.audit import Audit
from components.labelling.labelled_rows import LabelledRow
from components.labelling.vector_cache import cached_vectors
from schemas import roles
from schemas.sections.model import DEFAULT_ENCODER
from trainer.encoders import pretrained
from trainer.tasks import linear_probe

INTENTS = 77


class Split(NamedTuple):
    texts: list[str]
    labels: np.ndarray
    vectors: np.ndarray


def banking77(folder: Path, split: str) -> Split:
    with open(Path(os.environ["WEFT_DATA"], f"banking77/{split}.csv"), newline="") as file:
        texts, names = zip(*list(csv.reader(file))[1:], strict=True)
    encoder = pretrained.find(DEFAULT_ENCODER)
    vectors = cached_vectors(encoder, texts, 128, str(folder / "vectors" / split))
    return Split(list(texts), np.unique(names, return_inverse=True)[1], vectors)


def spoiled(labels: np.ndarray, draw: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Returns the labels with a tenth replaced by other ones, and the numbers of those rows."""
    wrong, given = draw.choice(len(labels), len(labels) // 10, replace=False), labels.copy()
    given[wrong] = (given[wrong] + draw.integers(1, INTENTS, len(wrong))) % INTENTS
    return given, wrong


def audit(folder: Path) -> None:
    """With 20 rows a label and 154 wrong ones, how many of the top 154 are those?"""
    train, shares = banking77(folder, "train"), collections.defaultdict(list)
    for seed in range(5):
        draw = np.random.default_rng(seed)
        members = (np.flatnonzero(train.labels == label) for label in range(INTENTS))
        rows = np.concatenate([draw.choice(own, 20, replace=False) for own in members])
        vectors, (labels, wrong) = train.vectors[rows], spoiled(train.labels[rows], draw)
        np.savez(path := folder / "spoiled.npz", vectors=vectors, labels=labels)
        peer = [ROOT / ".venv-peers/bin/python", ROOT / "benchmarks/peers/cleanlab_ranking.py"]
        theirs = json.loads(subprocess.check_output([*peer, path]))
        orders = {f"cleanlab, {method}": order for method, order in theirs.items()}
        orders["Weft"] = np.argsort(-wrong_labels.of_single_labels(vectors, labels, INTENTS).scores)
        for name, order in orders.items():
            shares[name].append(np.isin(order[: len(wrong)], wrong).mean())
    for name, values in shares.items():
        print(f"{name}: {np.mean(values):.3f}, by draw {np.round(values, 3).tolist()}")


def growth(folder: Path) -> None:
    """Times all of an audit after the embedding. Each row blends two real rows of one intent."""
    train, draw = banking77(folder, "train"), np.random.default_rng(0)
    members = [np.flatnonzero(train.labels == label) for label in range(INTENTS)]
    for count in (3_000, 10_000, 30_000, 100_000):
        firsts = draw.integers(len(train.texts), size=count)
        seconds = np.array([draw.choice(members[label]) for label in train.labels[firsts]])
        vectors = linear_probe.unit_length(train.vectors[firsts] + train.vectors[seconds])
        labels, wrong = spoiled(train.labels[firsts], draw)
        splits = draw.choice(["train", "validation", "eval"], count, p=[0.8, 0.1, 0.1]).tolist()
        texts = [f"{train.texts[a]} {train.texts[b]}" for a, b in zip(firsts, seconds, strict=True)]
        rows = [
            LabelledRow(str(at), "rows.csv", at, splits[at], {"text": text}, str(labels[at]))
            for at, text in enumerate(texts)
        ]
        started = time.process_time()
        ranked = Audit(rows, roles.LABEL).findings(vectors)["rows"]
        took = time.process_time() - started
        found = np.isin([row["line"] for row in ranked[: len(wrong)]], wrong).mean()
        print(f"{count:,} rows: {took:.0f} CPU seconds; {found:.3f} of the top tenth are wrong")


def suggest(folder: Path) -> None:
    """Labels 100 rows a round after 300 random ones. The model is a probe on frozen vectors."""
    train, test = banking77(folder, "train"), banking77(folder, "test")

    def fitted(rows: np.ndarray) -> tuple[linear_probe.LinearProbe, float]:
        probe = linear_probe.fit(train.vectors[rows], train.labels[rows], INTENTS)
        return probe, (probe.logits(test.vectors).argmax(1) == test.labels).mean()

    random, suggested = collections.defaultdict(list), collections.defaultdict(list)
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(train.texts))
        for count in (500, 1000, 1500, 2000):
            random[count].append(fitted(order[:count])[1])
        labelled = order[:300]
        while len(labelled) <= 1500:
            probe, accuracy = fitted(labelled)
            suggested[len(labelled)].append(accuracy)
            pool = np.setdiff1d(order, labelled)
            doubts = selection.uncertainty(probe.probabilities(train.vectors[pool]))
            unsure = np.argsort(-doubts)[: 100 * selection.SHORTLIST_FACTOR]
            chosen = selection.varied(train.vectors[pool[unsure]], doubts[unsure], 100)
            labelled = np.append(labelled, pool[unsure[chosen]])
    for name, results in {"random": random, "suggested": suggested}.items():
        print(name, ", ".join(f"{count}: {np.mean(own):.4f}" for count, own in results.items()))


if __name__ == "__main__":
    main(__doc__, audit, growth, suggest)
