"""The training loop: steps, logs, validation, the best checkpoint and early stopping."""

import collections
import math
import os
import statistics
import time
from collections.abc import Mapping

import tensorflow as tf

from schemas.errors import RunError
from schemas.manifests import TrainingManifest
from schemas.spec import Train
from trainer import progress
from trainer.tasks.base import Task
from trainer.training import checkpoints
from trainer.training.inputs import Records
from trainer.training.schedule import rate_at
from trainer.training.step import Learner

_CURVE_POINTS = 300


def best_checkpoint(folder: str) -> str:
    return os.path.join(folder, "checkpoints", "best")


class Best:
    """Tracks the best validation so far. The task's other metrics break a tie, in their order."""

    def __init__(self, directions: Mapping[str, str], monitor: str | None) -> None:
        self.monitor = monitor or next(iter(directions))
        signs = {name: 1 if better == "higher" else -1 for name, better in directions.items()}
        self._signs = {self.monitor: signs[self.monitor], **signs}
        self.step = 0
        self.metrics: dict[str, float] = {}
        self.misses = 0

    def consider(self, step: int, metrics: dict[str, float]) -> bool:
        gained = not self.metrics or self._rank(metrics) > self._rank(self.metrics)
        self.misses = 0 if gained else self.misses + 1
        if gained:
            self.step, self.metrics = step, metrics
        return gained

    def _rank(self, metrics: dict[str, float]) -> list[float]:
        scores = (sign * metrics[name] for name, sign in self._signs.items())
        return [-math.inf if math.isnan(score) else score for score in scores]


def train_task(
    task: Task, train: Train, records: Records, validation: Records | None, folder: str
) -> TrainingManifest:
    """Trains, and leaves the TensorBoard logs and the weights to export in `folder`."""
    per_epoch = records.steps_per_epoch(train.batch_size)
    total = train.epochs * per_epoch if train.steps is None else train.steps
    peak = train.learning_rate or task.learning_rate
    batches = records.shuffled(train.batch_size, train.seed, vary=task.vary)
    learner = Learner(task, train, batches.element_spec)
    held_out = validation.in_order(task.validation_batch(train.batch_size)) if validation else None
    best = Best(task.directions, train.monitor)
    logs = {name: _writer(folder, name) for name in ("train", "validation")}
    recent: collections.deque[float] = collections.deque(maxlen=20)
    step, examples, seconds = 0, 0, 0.0
    curves: dict[str, list[tuple[int, float]]] = collections.defaultdict(list)

    stream = iter(batches)
    while step < total and not 0 < train.patience <= best.misses:
        started = time.perf_counter()
        batch, rate = next(stream), rate_at(step, total, peak, train)
        scalars = {name: float(value) for name, value in learner.learn(batch, rate.value).items()}
        seconds += time.perf_counter() - started
        step, examples = step + 1, examples + len(batch["weight"])
        if not all(map(math.isfinite, scalars.values())):
            raise RunError(
                f"Training diverged at step {step}: the loss is {scalars['loss']} and the gradient "
                f"norm {scalars['gradient_norm']}. Lower train.learning_rate (it was {peak:g})."
            )
        rates = {f"learning_rate/{part}": value for part, value in rate._asdict().items()}
        _log(logs["train"], step, scalars | rates)
        recent.append(scalars["loss"])
        progress.report(progress.Advanced(step, total, statistics.fmean(recent)))
        if step % math.ceil(total / _CURVE_POINTS) == 0:
            curves["training loss"].append((step, statistics.fmean(recent)))

        is_due = step % (train.validate_every or per_epoch) == 0 or step == total
        if held_out is not None and is_due:
            metrics = learner.measure(held_out)
            _log(logs["validation"], step, metrics)
            curves[f"validation {best.monitor}"].append((step, metrics[best.monitor]))
            if gained := best.consider(step, metrics):
                checkpoints.save(best_checkpoint(folder), learner.variables, step)
            progress.report(progress.Validated(step, best.monitor, metrics[best.monitor], gained))

    if not best.metrics:
        best.step = step
        checkpoints.save(best_checkpoint(folder), learner.variables, step)
    for writer in logs.values():
        writer.close()
    return TrainingManifest(
        steps=step,
        planned_steps=total,
        best_step=best.step,
        examples=examples,
        seconds=seconds,
        precision=learner.precision,
        learning_rate=peak,
        validation=best.metrics,
        warm_start=learner.warm_start,
        curves=curves,
    )


def _writer(folder: str, name: str) -> tf.summary.SummaryWriter:
    return tf.summary.create_file_writer(os.path.join(folder, name), max_queue=1000)


def _log(writer: tf.summary.SummaryWriter, step: int, scalars: Mapping[str, float]) -> None:
    with writer.as_default(step):
        for name, value in scalars.items():
            tf.summary.scalar(name, value)
