"""Trains an example's task many times in one process, with the Trainer's own code.

A whole pipeline for each seed, fold and pair of domains would spend most of its time starting up.
"""

import collections
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from benchmarks.runs import ROOT
from schemas.artifacts.manifests import RecordsManifest
from schemas.spec.file import SpecFile
from schemas.steps.recipe import recipe_of
from schemas.steps.training import TrainerConfig
from trainer.encoders import pretrained
from trainer.encoders.word_vectors import WordVectors
from trainer.io import record_io, storage
from trainer.io.batches import collate
from trainer.layers.noise import Noise
from trainer.tasks.base import Context, task_class
from trainer.training import checkpoints
from trainer.training.job import Job

Rows = Sequence[Mapping[str, str]]
_RESAMPLES = 2000


class Counts:
    """Stands for Transform's output, with the categories of the training rows."""

    def __init__(self, rows: Rows, words: Sequence[str]) -> None:
        self.roles, self._rows, self._words = frozenset(rows[0]), rows, words

    def counts(self, role: str) -> dict[str, int]:
        names = self._words if role == "words" else [row[role] for row in self._rows]
        return dict(sorted(collections.Counter(filter(None, names)).items()))


class Trial:
    """An example's spec with some settings, and its task for these training rows."""

    def __init__(self, example: str, settings: list[str], rows: Rows, words: Sequence[str] = ()):
        spec = SpecFile(str(ROOT / f"examples/{example}.yaml"), settings).validate()[0]
        recipe = recipe_of(spec)
        self.config = TrainerConfig(
            task=spec.task,
            model=spec.model,
            train=spec.train,
            recipe=recipe,
            fits_head=recipe.fits_head,
        )
        start = pretrained.find(spec.model.encoder) if spec.task.has_encoder else WordVectors(None)
        context = Context(spec.model, Counts(rows, words), start, fits_head=recipe.fits_head)
        self.task = task_class(spec.task)(spec.task, context)

    def records(self, rows: Rows) -> np.ndarray:
        """Returns the serialised records that RecordGen would write."""

        @tf.function(reduce_retracing=True, autograph=False)
        def build(columns: dict[str, tf.Tensor]) -> tf.Tensor:
            ids = tf.fill(tf.shape(columns["label"]), "")
            common = {"id": ids, "weight": tf.ones_like(ids, tf.float32)}
            features = common | dict(self.task.records(columns, tf.zeros([2], tf.int64)))
            return record_io.serialise_records(features, self.task.layout)

        columns = {role: [row[role] for row in rows] for role in rows[0]}
        batches = tf.data.Dataset.from_tensor_slices(columns).batch(256)
        return np.concatenate([build(batch).numpy() for batch in batches])

    def answers(self, seed: int, asked: np.ndarray, **splits: np.ndarray) -> np.ndarray:
        """Runs the Trainer's job on the splits' records, and returns its label ids for `asked`."""
        train = self.config.train.model_copy(update={"seed": seed})
        with tempfile.TemporaryDirectory() as folder:
            for split, records in splits.items():
                record_io.write_shard(folder, split, "0.gz", records)
            rows = {split: len(records) for split, records in splits.items()}
            storage.write_manifest(folder, RecordsManifest(rows=rows, warnings=[]))
            config = self.config.model_copy(update={"train": train})
            Job(config, folder, "", None, folder).run(self.task)
            network = self.task.network()
            checkpoints.restore(checkpoints.best_checkpoint(folder), network.named_variables())
        batches = (asked[first : first + 256] for first in range(0, len(asked), 256))
        features = (record_io.parse_records(batch, self.task.layout) for batch in batches)
        outputs = (self.task.forward(network, collate(own), Noise()) for own in features)
        return np.concatenate([np.argmax(own["logits"], 1) for own in outputs])

    def truth(self, rows: Rows) -> np.ndarray:
        return np.array([self.task.labels.index(row["label"]) for row in rows])


def kept(path: Path, compute: Callable[..., np.ndarray], *arguments: object) -> np.ndarray:
    """Returns the array in `path`, which is computed first unless an earlier call did that."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, compute(*arguments))
    return np.load(path, allow_pickle=True)


def resampled(measure: Callable[[np.ndarray], float], rows: int) -> str:
    """Returns `measure` of all row numbers, with its 95% bootstrap interval, in points."""
    draws = np.random.default_rng(0).integers(rows, size=(_RESAMPLES, rows))
    low, high = 100 * np.quantile(list(map(measure, draws)), [0.025, 0.975])
    return f"{100 * measure(np.arange(rows)):+.1f} ({low:+.1f} to {high:+.1f})"


def compared(ours: np.ndarray, theirs: np.ndarray) -> str:
    """Compares two accuracies, given whether each model is right as [seeds, rows]."""
    gains = ours.mean(0) - theirs.mean(0)
    gain = resampled(lambda rows: gains[rows].mean(), len(gains))
    seeds = ", ".join(f"{100 * own:+.1f}" for own in ours.mean(1) - theirs.mean(1))
    return f"{ours.mean():.3f} against {theirs.mean():.3f}, {gain}; by seed {seeds}"
