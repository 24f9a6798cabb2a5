"""Self-training, which learns the labelled rows, guesses the others' labels, and learns both."""

import math
import os
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from schemas.errors import counted
from schemas.sections.train import Train
from schemas.steps.training import TrainerConfig
from trainer import progress
from trainer.io import record_io
from trainer.metrics.classification import NO_LABEL
from trainer.tasks.protocols import Guessing
from trainer.training import checkpoints, pseudo_labels, recipe
from trainer.training.inputs import Records
from trainer.training.loop import Training
from trainer.training.step import Learner

MOST_ROWS = 50_000
"""Of more unlabelled rows, an even sample is guessed. N-grams are counted in as many labelled."""
_LEAST_A_LABEL = 10
"""A domain with fewer unlabelled rows than this for each label shows no clusters to follow."""
_EPOCHS = 1
_ROWS_A_SHARD = 2000


class SelfTraining:
    """Every worker must make one and call the same methods.

    Args:
        learner: Holds the task's starting weights.
        guessing: What the task says of its labels and domains.
        config: The Trainer's configuration.
        records: The training split.
        scratch: A local folder that lasts until training ends.
    """

    def __init__(
        self,
        learner: Learner,
        guessing: Guessing,
        config: TrainerConfig,
        records: Records,
        scratch: str,
    ) -> None:
        self._guessing, self._layout = guessing, learner.task.layout
        self._learner, self._scratch = learner, scratch
        self.labelled = self._stored("labelled", self._filtered(records, True))
        self._save_seconds = config.hardware.checkpoint_seconds
        # An epoch is a pass over the labelled rows.
        self.train = recipe.plan(config.recipe, config.train, self.labelled.count, 0, 0).train
        self._first_steps = self.train.total_steps(
            self.labelled.steps_per_epoch(self.train.batch_size)
        )
        unlabelled = _sample(self._filtered(records, False), records.count - self.labelled.count)
        domains = self._parsed(unlabelled)["domain"].numpy()
        least = _LEAST_A_LABEL * len(guessing.labels)
        sizes = np.bincount(domains if guessing.is_enabled else domains[:0])
        self._domains = {n: unlabelled[domains == n] for n, x in enumerate(sizes) if x >= least}
        self.warnings = [
            f"Self-training left out the {counted(size, 'unlabelled row')} of the domain "
            f"{guessing.domains[number]}, since it needs {least} or more. Add rows of it."
            for number, size in enumerate(sizes)
            if 0 < size < least
        ]
        self.summary = f"for {counted(self.labelled.count, 'labelled row')}: no other row is used"

    @property
    def has_rows_to_guess(self) -> bool:
        return bool(self._domains and self._first_steps)

    def learn_labelled(self, validation: Records | None, saves: str | None) -> None:
        """Trains on the labelled rows, and leaves the learner with the best weights."""

        def as_count(event: progress.Event) -> progress.Event:
            if isinstance(event, progress.Advanced):
                return progress.Counted(event.step, event.total, "steps on the labelled rows")
            return event

        folder, saves = os.path.join(self._scratch, "run"), saves and os.path.join(saves, "first")
        with progress.intercepted(as_count):
            Training(
                self._learner,
                self.train,
                self.labelled,
                validation,
                folder,
                saves,
                self._save_seconds,
            ).run()
        checkpoints.restore(checkpoints.best_checkpoint(folder), self._learner.variables)

    def with_guesses(self) -> tuple[Train, Records]:
        """Returns the settings and the records of the second training."""
        known = self._parsed(_sample(self._filtered(self.labelled, True), self.labelled.count))
        labels, guessed, notes = known["label"].numpy(), [], []
        count, same_shares = len(self._guessing.labels), self._guessing.same_shares
        shares = np.bincount(labels, minlength=count) / len(labels) if same_shares else None
        for number, records in self._domains.items():
            features = self._parsed(records)
            texts = [*known["input"].ids.numpy(), *features["input"].ids.numpy()]
            marks, logits = pseudo_labels.ngrams(texts, count), self._logits(records)
            found = pseudo_labels.guess(
                logits, marks[len(labels) :], marks[: len(labels)], labels, shares
            )
            features["label"] = tf.constant(found.labels, tf.int64)
            rewritten = record_io.serialise_records(features, self._layout).numpy()
            guessed.append(rewritten[found.is_trusted])
            notes.append(self._described(self._guessing.domains[number], found))
        self.summary = (
            f"for {counted(self.labelled.count, 'labelled row')}: "
            f"{counted(self._first_steps, 'step')}"
            f" on those, then self-training with guessed labels for {'; '.join(notes)}"
        )
        added = self._stored("guessed", _batched(np.concatenate(guessed)))
        shards = [*self.labelled.shards, *added.shards]
        records = Records(shards, self.labelled.count + added.count, self._layout)
        return self.train.model_copy(update={"steps": self._second_steps()}), records

    def _second_steps(self) -> int:
        # The length must not depend on the guesses, which a resumed run makes again.
        rows = self.labelled.count + pseudo_labels.SHARES[-1] * sum(
            map(len, self._domains.values())
        )
        steps = _EPOCHS * math.ceil(rows / self.train.batch_size)
        return min(steps, self.train.steps or steps)

    def _described(self, domain: str, found: pseudo_labels.Guesses) -> str:
        counts = np.bincount(found.labels)
        commonest = (
            f"{counts.max() / counts.sum():.0%} {self._guessing.labels[int(counts.argmax())]}"
        )
        return f"{found.is_trusted.sum():,} of {counts.sum():,} rows of {domain} ({commonest})"

    def _logits(self, records: np.ndarray) -> np.ndarray:
        learner, stored = self._learner, self._stored("asked", [records])
        batches = stored.in_order(learner.validation_batch_size, learner.feed.cut)
        return learner.predict(learner.feed.reader(batches)(batches), "logits")[1]

    def _filtered(self, records: Records, has_label: bool) -> Iterable[np.ndarray]:
        for batch in record_io.read_shards(records.shards).batch(_ROWS_A_SHARD):
            is_labelled = self._parsed(batch)["label"].numpy() != NO_LABEL
            yield batch.numpy()[is_labelled == has_label]

    def _parsed(self, records: np.ndarray) -> dict:
        return dict(record_io.parse_records(tf.constant(records, tf.string), self._layout))

    def _stored(self, name: str, batches: Iterable[np.ndarray]) -> Records:
        """Writes a shard for each batch, so that training can mix rows from all over the files."""
        shards, count = [], 0
        for number, batch in enumerate(filter(len, batches)):
            record_io.write_shard(self._scratch, name, f"{number}.gz", batch)
            shards.append(os.path.join(record_io.split_folder(self._scratch, name), f"{number}.gz"))
            count += len(batch)
        return Records(shards, count, self._layout)


def _sample(batches: Iterable[np.ndarray], count: int) -> np.ndarray:
    """Returns at most about `MOST_ROWS` of the batches' `count` records."""
    draw = np.random.default_rng(0)
    return np.concatenate([own[draw.random(len(own)) * count < MOST_ROWS] for own in batches])


def _batched(records: np.ndarray) -> list[np.ndarray]:
    return np.array_split(records, math.ceil(len(records) / _ROWS_A_SHARD))
