"""Carries out `classify`'s recipe before the final training: the head's fit and the folds."""

import math
import os
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from schemas.errors import counted
from schemas.steps.training import FEW_ROWS
from trainer import progress
from trainer.calibration import novelty
from trainer.io import record_io
from trainer.io.held_out import HeldOut
from trainer.tasks import linear_probe
from trainer.tasks.bert import BertTask
from trainer.tasks.labelled import Labelled
from trainer.training import checkpoints, recipe
from trainer.training.inputs import Records
from trainer.training.loop import Training
from trainer.training.step import Learner

_MOST_ROWS_TO_FIT = 10_000
_MOST_LABELS = 2000
"""With more, the fit would take gigabytes, and is left out unless the spec asks for it."""
_SOFTENING = 0.4
"""Scales the fitted head. At full size it answers every row so surely that no gradient is left."""
_HEAD = ("head/kernel", "head/bias")


class _Rows(NamedTuple):
    """Training rows, with what the starting encoder makes of them."""

    records: np.ndarray  # [rows], serialised
    vectors: np.ndarray  # [rows, size]
    truth: np.ndarray  # [rows, labels]

    def take(self, chosen: np.ndarray) -> "_Rows":
        return _Rows(*(part[chosen] for part in self))

    def plus(self, other: "_Rows | None") -> "_Rows":
        return _Rows(*map(np.concatenate, zip(self, other, strict=True))) if other else self


class Preparation:
    """Every worker must make one and call the same methods.

    Args:
        learner: Holds the starting weights.
        plan: The epochs and folds.
        records: The training split.
        fits_head: Whether to fit the head, unless it is loaded or frozen.
        scratch: A local folder that lasts until training ends.
    """

    def __init__(
        self, learner: Learner, plan: recipe.Plan, records: Records, fits_head: bool, scratch: str
    ) -> None:
        assert isinstance(learner.task, Labelled)
        assert isinstance(learner.task, BertTask)
        self._learner, self._task, self._plan = learner, learner.task, plan
        self._given, self._scratch = records, scratch
        is_free = all(
            n in learner.warm_start.new and n in learner.optimizer.variables for n in _HEAD
        )
        is_cheap = len(self._task.labels) <= _MOST_LABELS
        self._fits_head = fits_head and is_free and (is_cheap or bool(plan.train.fit_head))
        self._names: _Rows | None = None
        if self._fits_head or plan.folds:
            stride = 1 if plan.folds else math.ceil(records.count / _MOST_ROWS_TO_FIT)
            batches = record_io.read_shards(records.shards).shard(stride, 0).batch(1024)
            self._rows = self._encoded(np.concatenate(list(batches.as_numpy_iterator())))
        if self._fits_head and records.count < FEW_ROWS:
            self._names = self._fitting_names()

    @property
    def summary(self) -> str:
        """The choices, in words."""
        train, parts = self._plan.train, []
        if self._fits_head:
            parts.append(f"head fitted to frozen vectors ({self._task.pooling} pooling)")
        if self._names:
            parts.append("label names as extra rows")
        length = counted(train.total_steps(1), "epoch" if train.steps is None else "step")
        parts.append(f"{length} of fine-tuning at {self._learner.peak_rate:g}")
        if self._plan.folds:
            parts.append(f"{self._plan.folds}-fold cross-validation")
        return f"for {counted(self._given.count, 'row')}: {', '.join(parts)}"

    def cross_validate(self) -> HeldOut | None:
        """Trains a model without each fold, and returns its predictions for the fold's rows.

        The learner ends with the weights and the optimizer state that it began with.
        """
        if not self._plan.folds:
            return None
        folds, rows, state = self._folds(), self._rows, self._learner.state
        start = os.path.join(self._scratch, "start")
        checkpoints.save(start, state, 0)
        observed, similarities = [], []
        for number, is_held in enumerate(folds, 1):
            progress.report(progress.Noted(f"cross-validation, fold {number} of {len(folds)}"))
            self._train_on(rows.take(~is_held).plus(self._names), f"steps of fold {number}")
            observations, vectors = self._predict(rows.records)
            checkpoints.restore(start, state)
            prototypes = novelty.fit_prototypes(vectors[~is_held], rows.truth[~is_held].argmax(1))
            observed.append(observations[is_held])
            similarities.append(novelty.similarities(vectors[is_held], prototypes))
        if not observed:
            return None
        return HeldOut("out-of-fold", np.concatenate(observed), np.concatenate(similarities))

    def start(self) -> Records:
        """Fits the head to all rows, and returns the records that the final model trains on."""
        if self._fits_head:
            self._fit_head(self._rows.plus(self._names))
        return self._stored(self._rows.plus(self._names).records) if self._names else self._given

    def _folds(self) -> list[np.ndarray]:
        """Returns a mask of each fold's rows. Rows with equal tokens share a fold."""
        tokens = record_io.parse_records(self._rows.records, self._task.layout)["input"].ids
        texts = np.array([row.tobytes().hex() for row in tokens.numpy()], object)
        truth = self._rows.truth
        rarest = (truth / np.maximum(truth.sum(0), 1)).argmax(1)
        assigned = linear_probe.assign_folds(rarest, self._plan.folds, self._plan.train.seed, texts)
        folds: list[np.ndarray] = []
        for is_held in linear_probe.held_out(assigned):
            if not self._plan.stops_early or np.sum(folds) < recipe.ENOUGH_HELD_OUT:
                folds.append(is_held)
        return folds

    def _train_on(self, rows: _Rows, unit: str) -> None:
        def as_count(event: progress.Event) -> progress.Event:
            if isinstance(event, progress.Advanced):
                return progress.Counted(event.step, event.total, unit)
            return event

        if self._fits_head:
            self._fit_head(rows)
        folder = os.path.join(self._scratch, "fold")
        with progress.intercepted(as_count):
            Training(
                self._learner, self._plan.train, self._stored(rows.records), None, folder
            ).run()

    def _fit_head(self, rows: _Rows) -> None:
        rows = rows.take(
            np.arange(0, len(rows.truth), math.ceil(len(rows.truth) / _MOST_ROWS_TO_FIT))
        )
        task, truth = self._task, rows.truth
        weights = record_io.parse_records(rows.records, {})["weight"].numpy()[:, None]
        if task.is_multi_label:
            weights = weights * np.where(truth > 0, task.class_weights, 1)
        else:
            weights = weights[:, 0] * (truth @ task.class_weights)
        head = linear_probe.fit_head(rows.vectors, truth, weights, task.is_multi_label)
        for name, values in zip(_HEAD, head, strict=True):
            agreed = self._learner.replicas.chiefs(values * np.float32(_SOFTENING))
            self._learner.variables[name].assign(agreed.reshape(values.shape))

    def _fitting_names(self) -> _Rows | None:
        """Returns a row for each label whose text is its name, if the names describe the rows."""
        task = self._task
        words = [recipe.as_words(label) for label in task.labels]
        if task.texts != ["text"] or not recipe.are_words(words):
            return None
        usual = np.median(record_io.parse_records(self._rows.records, {})["weight"])
        common = {"id": tf.constant(task.labels), "weight": tf.fill([len(words)], usual)}
        columns = {"text": tf.constant(words), "label": tf.constant(task.labels)}
        features = common | dict(task.records(columns | common, tf.zeros([2], tf.int64)))
        names = self._encoded(record_io.serialise_records(features, task.layout).numpy())
        fit = recipe.names_fit(names.vectors, self._rows.vectors, self._rows.truth)
        return names if self._learner.replicas.any(fit) else None

    def _encoded(self, records: np.ndarray) -> _Rows:
        observations, vectors = self._predict(records)
        return _Rows(records, vectors, self._task.scores(observations)[1].astype(np.float32))

    def _predict(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        learner = self._learner
        batches = self._stored(records).in_order(learner.validation_batch_size, learner.feed.cut)
        return learner.predict(learner.feed.reader(batches)(batches), "vectors")

    def _stored(self, records: np.ndarray) -> Records:
        """Writes the records as the one scratch shard, which replaces the previous one."""
        record_io.write_shard(self._scratch, "train", "rows.gz", records)
        shards = record_io.list_shards(record_io.split_folder(self._scratch, "train"))
        return Records(shards, len(records), self._task.layout)
