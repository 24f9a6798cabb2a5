"""`evidence` against the claim alone with the same encoder, cross-validated."""

import gzip
import json
import os
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks.baselines.trials import Rows, Trial, kept, resampled
from trainer.io import record_io

FOLDS, SEEDS = 5, 3
_VALIDATION = 0.1
_SENTENCES = 3


def read(name: str) -> list[dict]:
    path = Path(os.environ["WEFT_DATA"], name)
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    return list(map(json.loads, data.splitlines()))


def as_lines(texts: list[str]) -> str:
    return "\n".join(" ".join(text.split()) for text in texts)


def f1_macro(truth: np.ndarray, answers: np.ndarray) -> float:
    """Returns the mean over the seeds, given their answers as [seeds, rows]."""
    is_true, is_answered = (own[..., None] == np.unique(truth) for own in (truth, answers))
    return np.mean(2 * (is_true & is_answered).sum(1) / (is_true.sum(0) + is_answered.sum(1)))


def cross_validated(trial: Trial, records: np.ndarray, folds: np.ndarray, seed: int) -> np.ndarray:
    answers = np.zeros(len(folds), int)
    is_validating = np.random.default_rng(seed).random(len(folds)) < _VALIDATION
    for is_held in folds == np.arange(FOLDS)[:, None]:
        train, validation = (records[~is_held & own] for own in (~is_validating, is_validating))
        answers[is_held] = trial.answers(seed, records[is_held], train=train, validation=validation)
    return answers


def script(vectors: np.ndarray, truth: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Returns the answers of a balanced logistic regression, with the C that suits them best."""
    models = (
        LogisticRegression(C=c, class_weight="balanced", max_iter=500) for c in (0.01, 0.1, 1)
    )
    answers = [
        np.array([cross_val_predict(own, vectors, truth, cv=PredefinedSplit(k)) for k in folds])
        for own in models
    ]
    return max(answers, key=lambda own: f1_macro(truth, own))


def measure(folder: Path, settings: list[str], rows: Rows, groups: list, parts: dict) -> None:
    """Prints the figures of each of `parts`, a slice of the rows. A group stays in one fold."""
    trial = Trial("climate_fever", settings, rows)
    truth, members = trial.truth(rows), np.unique(groups, return_inverse=True)[1]
    draws = map(np.random.default_rng, range(SEEDS))
    folds = np.array([draw.permutation(members.max() + 1)[members] % FOLDS for draw in draws])
    answers = {}
    for name, change in (("with evidence", {}), ("claim alone", {"evidence": ""})):
        changed = [{**row, **change} for row in rows]
        records = kept(folder / f"{name}.npy", trial.records, changed)
        answers[name] = np.array(
            [
                kept(folder / f"{name} {seed}.npy", cross_validated, trial, records, own, seed)
                for seed, own in enumerate(folds)
            ]
        )
    vectors = record_io.parse_records(records, trial.task.layout)["claim"].values.numpy()
    answers["script on the claim alone"] = script(vectors - vectors.mean(0), truth, folds)
    for part, chosen in parts.items():
        _report(part, truth[chosen], {name: own[:, chosen] for name, own in answers.items()})


def _report(part: str, truth: np.ndarray, answers: dict[str, np.ndarray]) -> None:
    ours = answers["with evidence"]
    for name, theirs in answers.items():

        def gain(rows: np.ndarray, theirs: np.ndarray = theirs) -> float:
            return f1_macro(truth[rows], ours[:, rows]) - f1_macro(truth[rows], theirs[:, rows])

        print(
            f"{part}, {len(truth)} claims, {name}: macro F1 {f1_macro(truth, theirs):.3f}, "
            f"accuracy {np.mean(truth == theirs):.3f}; gain in F1 {resampled(gain, len(truth))}"
        )


def scifact(folder: Path) -> None:
    """Measures the defaults. The evidence is the cited abstract's sentences most like the claim."""
    abstracts = {own["doc_id"]: own["abstract"] for own in read("scifact_claims/corpus.jsonl.gz")}
    train, dev = (read(f"scifact_claims/claims_{name}.jsonl") for name in ("train", "dev"))
    cited = [int([*own["evidence"], *own["cited_doc_ids"]][0]) for own in train + dev]
    words = TfidfVectorizer(sublinear_tf=True).fit(line for n in cited for line in abstracts[n])
    rows = []
    for given, number in zip(train + dev, cited, strict=True):
        sentences, [found, *_] = abstracts[number], given["evidence"].get(str(number), [{}])
        likeness = (words.transform(sentences) @ words.transform([given["claim"]]).T).toarray()
        nearest = [sentences[n] for n in sorted(np.argsort(-likeness[:, 0])[:_SENTENCES])]
        label = found.get("label", "NOT_ENOUGH_INFO")
        rows.append({"claim": given["claim"], "evidence": as_lines(nearest), "label": label})
    parts = {"SciFact": slice(None), "SciFact's dev file": slice(len(train), None)}
    measure(
        folder / "scifact", ["task.class_weights=null", "train.monitor=null"], rows, cited, parts
    )


def climate_fever(folder: Path) -> None:
    """Measures the example, which balances its labels."""
    rows = [
        {
            "claim": given["claim"],
            "evidence": as_lines([own["evidence"] for own in given["evidences"]]),
            "label": given["claim_label"],
        }
        for given in read("climate_fever/climate-fever.jsonl.gz")
    ]
    claims = [row["claim"] for row in rows]
    measure(folder / "climate_fever", [], rows, claims, {"CLIMATE-FEVER": slice(None)})
