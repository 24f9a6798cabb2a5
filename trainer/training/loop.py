"""The training loop: steps, logs, validation, early stopping and checkpoints."""

import functools
import math
import os
import statistics
import threading
import time
from collections.abc import Iterable, Iterator, Mapping

import tensorflow as tf

from schemas.artifacts.manifests import TrainingManifest
from schemas.errors import DivergedError, RunError
from schemas.sections.train import Train
from schemas.tasks import own
from trainer import progress
from trainer.io.batches import Features
from trainer.io.held_out import HeldOut
from trainer.tasks.labelled import Labelled
from trainer.tasks.protocols import VariesBatches, implements
from trainer.training import checkpoints
from trainer.training.checkpoints import best_checkpoint
from trainer.training.distribution.feed import WorkerBatch
from trainer.training.inputs import Records
from trainer.training.optimization.precision import next_scale
from trainer.training.optimization.schedule import rate_at
from trainer.training.resume import Resumable, discard
from trainer.training.signals import on_stop
from trainer.training.step import Learner
from trainer.training.validation import BestCheckpointTracker

_CURVE_POINTS = 300
_RECENT_STEPS = 20


class _Stopped(Exception):
    """Unwinds a running validation before saving, since validation may use averaged weights."""


class Training:
    """Runs the loop, and writes the TensorBoard logs and the best checkpoint to `folder`."""

    def __init__(
        self,
        learner: Learner,
        train: Train,
        records: Records,
        validation: Records | None,
        folder: str,
        saves: str | None = None,
        save_seconds: float = math.inf,
    ) -> None:
        """`saves` is the folder of the checkpoints that it resumes from."""
        self._learner, self._train, self._records, self._folder = learner, train, records, folder
        self._per_epoch = records.steps_per_epoch(train.batch_size)
        self._total = train.total_steps(self._per_epoch)
        self._peak = learner.peak_rate
        self._tracker = BestCheckpointTracker(learner.task.validated, train.monitor)
        self._validation = validation
        self._saves, self._save_seconds = saves, save_seconds
        self._resumable = Resumable(saves, folder, learner.state, learner.replicas)
        self._now = self._resumable.restore()
        self._now.precision = {learner.replicas.kind: learner.precision}
        self._logs = {name: _writer(folder, name) for name in ("train", "validation")}
        self._stop = threading.Event()

    def run(self) -> TrainingManifest:
        learner, now, first_step = self._learner, self._now, self._now.step
        if first_step:
            progress.report(progress.Noted(f"resuming after step {first_step:,}"))
        try:
            with on_stop(self._stop.set):
                self._loop()
        except _Stopped:
            self._save()
            sequel = "Run again to go on from there." if self._saves else "Nothing was saved."
            message = f"A signal stopped training after step {now.step:,}. {sequel}"
            raise RunError(message) from None
        finally:
            for writer in self._logs.values():
                writer.close()
        if not now.validations.best:
            with learner.optimizer.averaged():
                checkpoints.save(best_checkpoint(self._folder), learner.variables, now.step)
        return TrainingManifest(
            steps=now.step,
            planned_steps=self._total,
            best_step=now.validations.best_step or now.step,
            resumed_after=first_step,
            examples=now.examples,
            words=now.words,
            seconds=now.seconds,
            devices=learner.devices,
            precision=learner.precision,
            learning_rate=self._peak,
            validation=now.validations.best,
            warm_start=learner.warm_start,
            curves=now.curves,
        )

    def _loop(self) -> None:
        train, now, saved_at = self._train, self._now, time.monotonic()
        shares = self._unless_stopped(self._training_batches())
        while True:
            every = train.validate_every or self._per_epoch
            is_due = now.step % every == 0 or now.step == self._total
            if self._validation and is_due and now.step > now.validations.last_step:
                with self._learner.optimizer.averaged():
                    self._validate()
            if now.step == self._total or 0 < train.patience <= now.validations.misses:
                return
            if time.monotonic() - saved_at >= self._save_seconds:
                self._save()
                saved_at = time.monotonic()
            self._step(shares)

    def _vary(self, features: Features, seed: tf.Tensor) -> Features:
        task, done = self._learner.task, seed[1] / self._total
        varied = features
        if implements(task, VariesBatches):
            # A user's own code may branch on tensors, which takes AutoGraph.
            vary = tf.function(task.vary) if own.is_own(task.options.type) else task.vary
            varied = vary(features, seed)
        return {**varied, "progress": tf.zeros_like(varied["weight"]) + tf.cast(done, tf.float32)}

    def _training_batches(self) -> Iterator[WorkerBatch]:
        train, feed = self._train, self._learner.feed
        stream = functools.partial(
            self._records.shuffled, train.batch_size, train.seed, self._vary, feed.cut
        )
        batches = stream(self._now.step)
        # Sampling from step 0 keeps the shapes and the dropout masks the same after a resume.
        sample = stream(0) if self._now.step else batches
        yield from feed.reader(sample.take(self._total))(batches)

    def _step(self, shares: Iterator[WorkerBatch]) -> None:
        now, size, is_scaled = (
            self._now,
            self._train.batch_size,
            self._learner.precision == "float16",
        )
        started = time.perf_counter()
        rate = rate_at(now.step, self._total, self._peak, self._train)
        scale = now.scale.factor if is_scaled else 1.0
        scalars = self._learner.learn(next(shares), now.step, rate.value, scale)
        seconds = time.perf_counter() - started
        now.seconds += seconds
        if words := round(scalars.pop("words", 0)):
            now.words, scalars["words_per_second"] = now.words + words, words / seconds
        now.examples += min(size, self._records.count - now.step % self._per_epoch * size)
        now.step += 1

        overflowed = not math.isfinite(scalars["gradient_norm"])
        if not math.isfinite(scalars["loss"]) or (overflowed and scale <= 1):
            discard(self._saves)
            raise DivergedError(
                f"Training diverged at step {now.step}: the loss is {scalars['loss']} and the "
                f"gradient norm {scalars['gradient_norm']}. Lower train.learning_rate (it was "
                f"{self._peak:g}){', or do not use float16' if is_scaled else ''}."
            )
        if is_scaled:
            now.scale, scalars["loss_scale"] = next_scale(now.scale, overflowed), scale
        rates = {f"learning_rate/{part}": value for part, value in rate._asdict().items()}
        _log(self._logs["train"], now.step, scalars | rates)
        now.recent_losses = [*now.recent_losses, scalars["loss"]][-_RECENT_STEPS:]
        loss = statistics.fmean(now.recent_losses)
        progress.report(progress.Advanced(now.step, self._total, loss))
        if now.step % math.ceil(self._total / _CURVE_POINTS) == 0:
            now.curves.setdefault("training loss", []).append((now.step, loss))

    def _validate(self) -> None:
        now, monitor = self._now, self._tracker.monitor
        metrics = self._learner.measure(self._unless_stopped(self._held_out()))
        _log(self._logs["validation"], now.step, metrics)
        now.curves.setdefault(f"validation {monitor}", []).append((now.step, metrics[monitor]))
        now.validations = self._tracker.after(now.validations, now.step, metrics)
        if is_best := now.validations.best_step == now.step:
            checkpoints.save(best_checkpoint(self._folder), self._learner.variables, now.step)
            if isinstance(task := self._learner.task, Labelled) and task.can_calibrate:
                HeldOut("validation", self._learner.observed).write(self._folder)
        progress.report(progress.Validated(now.step, monitor, metrics[monitor], is_best))

    @functools.cached_property
    def _held_out(self) -> "functools.partial[Iterator[WorkerBatch]]":
        assert self._validation
        feed = self._learner.feed
        batches = self._validation.in_order(self._learner.validation_batch_size, feed.cut)
        return functools.partial(feed.reader(batches), batches)

    def _unless_stopped(self, shares: Iterable[WorkerBatch]) -> Iterator[WorkerBatch]:
        """Yields batches until any worker gets a signal, so that all stop at the same batch."""
        for share in shares:
            if self._learner.replicas.any(self._stop.is_set()):
                raise _Stopped
            yield share

    def _save(self) -> None:
        for writer in self._logs.values():
            writer.flush()
        self._resumable.save(self._now)


def _writer(folder: str, name: str) -> tf.summary.SummaryWriter:
    return tf.summary.create_file_writer(os.path.join(folder, name), max_queue=1000)


def _log(writer: tf.summary.SummaryWriter, step: int, scalars: Mapping[str, float]) -> None:
    with writer.as_default(step):
        for name, value in scalars.items():
            tf.summary.scalar(name, value)
