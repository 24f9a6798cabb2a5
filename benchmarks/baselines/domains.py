"""`domain_adapt` against the same spec with `alpha: 0`, on pairs of Amazon's product domains."""

import gzip
import json
import os
import random
import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.baselines.trials import Trial, compared, kept
from trainer.io import record_io
from trainer.io.graphs import unoptimised
from trainer.training import checkpoints
from trainer.training.inputs import Records
from trainer.training.loop import Training
from trainer.training.self_training import SelfTraining
from trainer.training.step import Learner

DOMAINS = ["books", "dvd", "electronics", "kitchen"]
SEEDS = 3
TRAINED, JUDGED = slice(0, 800), slice(1400, 2000)


def reviews(domain: str) -> list[dict[str, str]]:
    with gzip.open(Path(os.environ["WEFT_DATA"], f"amazon_multidomain/{domain}.jsonl.gz")) as file:
        rows = [{role: str(own) for role, own in json.loads(line).items()} for line in file]
    random.Random(0).shuffle(rows)
    return rows


class Pairs:
    """Trains on one labelled domain, and adapts that model to each of the others.

    Self-training begins with the training that `alpha: 0` ends at, so that is done only once.
    """

    def __init__(self, settings: list[str], judged: slice = JUDGED) -> None:
        rows = {domain: reviews(domain) for domain in DOMAINS}
        self._trial = trial = Trial("amazon_domains", settings, [*chain(*rows.values())])
        self._labelled = {name: trial.records(own[TRAINED]) for name, own in rows.items()}
        self._unlabelled = {
            name: trial.records([row | {"label": ""} for row in own[TRAINED]])
            for name, own in rows.items()
        }
        self._judged = {name: trial.records(own[judged]) for name, own in rows.items()}

    def run(self, source: str, targets: list[str], seed: int) -> np.ndarray:
        """Returns whether each row is right [targets, (with `alpha: 0`, adapted), rows]."""
        train = self._trial.config.train.model_copy(update={"seed": seed, "precision": "float32"})
        config = self._trial.config.model_copy(update={"train": train})
        learner, found = Learner(self._trial.task, train), []
        with tempfile.TemporaryDirectory() as folder, unoptimised(not learner.is_compiled):
            for target in targets:
                rows = np.concatenate([self._labelled[source], self._unlabelled[target]])
                stored = self._stored(rows, folder)
                adapting = SelfTraining(learner, learner.task.guessing, config, stored, folder)
                if not found:
                    adapting.learn_labelled(None, None)
                    checkpoints.save(f"{folder}/plain", learner.state, 0)
                checkpoints.restore(f"{folder}/plain", learner.state)
                plain = self._is_right(learner, target, folder)
                Training(learner, *adapting.with_guesses(), None, folder).run()
                found.append([plain, self._is_right(learner, target, folder)])
        return np.array(found)

    def _is_right(self, learner: Learner, target: str, folder: str) -> np.ndarray:
        batches = self._stored(self._judged[target], folder).in_order(32, learner.feed.cut)
        observed, logits = learner.predict(learner.feed.reader(batches)(batches), "logits")
        return observed[:, 0] == logits.argmax(1)

    def _stored(self, records: np.ndarray, folder: str) -> Records:
        record_io.write_shard(folder, "given", "0.gz", records)
        return Records([f"{folder}/Split-given/0.gz"], len(records), self._trial.task.layout)


def script(source: str, target: str) -> float:
    """Returns the accuracy of logistic regression on the TF-IDF of the whole texts' n-grams."""
    model = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), LogisticRegression(C=10)
    )
    learned, judged = (
        ([row["text"] for row in rows], [row["label"] for row in rows])
        for rows in (reviews(source)[TRAINED], reviews(target)[JUDGED])
    )
    return model.fit(*learned).score(*judged)


def measure(folder: Path, settings: list[str], targets: dict[str, list[str]], seeds: int) -> None:
    pairs, found = Pairs(settings), {}
    for seed in range(seeds):
        for source, own in targets.items():
            path = folder / f"{source}-{seed}.npy"
            runs = kept(path, pairs.run, source, own, seed)
            for target, run in zip(own, runs, strict=True):
                found.setdefault((source, target), []).append(run)
    for (source, target), runs in found.items():
        plain, adapted = np.swapaxes(runs, 0, 1)
        print(f"{source} to {target}: {compared(adapted, plain)}; {script(source, target):.3f}")
    # The pairs with one target share its rows, so those are resampled together.
    by_target = [
        np.mean([runs for pair, runs in found.items() if pair[1] == target], 0)
        for target in dict.fromkeys(target for _, target in found)
    ]
    plain, adapted = np.swapaxes(np.concatenate(by_target, 2), 0, 1)
    print(f"mean: {compared(adapted, plain)}; {np.mean([script(*pair) for pair in found]):.3f}")


def domain_adapt(folder: Path) -> None:
    """Measures all twelve pairs, with the example's small encoder."""
    targets = {source: [own for own in DOMAINS if own != source] for source in DOMAINS}
    measure(folder / "domain_adapt", [], targets, SEEDS)


def domain_adapt_default_encoder(folder: Path) -> None:
    """Measures one pair and one seed, with the default encoder on shorter texts."""
    settings = ["model.encoder=null", "model.pooling=null", "model.max_length=64", "train.epochs=3"]
    measure(folder / "domain_adapt_default_encoder", settings, {"books": ["kitchen"]}, 1)
