"""The training step and the validation pass of one network on all its replicas."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import joblib
import keras
import numpy as np
import tensorflow as tf

from schemas.errors import InputError, Problem, counted
from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from trainer.encoders.weights import read_optimizer_state
from trainer.io.batches import Batch
from trainer.layers.core import computing_in
from trainer.layers.draws import deferring
from trainer.layers.noise import PART_SHIFT, Noise
from trainer.layers.placement import spread_over
from trainer.tasks.base import Outputs, Task
from trainer.tasks.protocols import (
    CountsWords,
    PreparesTraining,
    SizesValidationBatches,
    implements,
)
from trainer.training.distribution.devices import open_devices
from trainer.training.distribution.feed import BatchSplitter, WorkerBatch
from trainer.training.gradients import Found, Gradients, Kept, added
from trainer.training.optimization.compiling import repays_compiling, repays_fusing
from trainer.training.optimization.optimizer import Optimizer, densified
from trainer.training.optimization.parts import settings_of
from trainer.training.optimization.precision import resolve_precision
from trainer.training.recurrent_state import RecurrentState, state_size

Scalars = dict[str, tf.Tensor]
ANY_DEVICE = Hardware()


class Learner:
    def __init__(
        self, task: Task, train: Train, hardware: Hardware = ANY_DEVICE, steps: float = math.inf
    ) -> None:
        """`steps` is the length of the run, which decides whether compiling pays."""
        self.task, self._seed, self._strands = task, train.seed, hardware.strand_count
        # Each replica's micro-batches run in sequence (accumulate) or concurrently (strands).
        self._micro_batches = hardware.accumulate * self._strands
        self.replicas = replicas = open_devices(hardware)
        self.precision = resolve_precision(train.precision, replicas.kind)
        keras.utils.set_random_seed(train.seed)
        self.peak_rate = train.learning_rate or task.learning_rate
        with (
            replicas.strategy.scope(),
            computing_in(self.precision),
            spread_over(replicas.shard_devices),
            deferring() as deferred,
        ):
            self.network = task.network()
        self.variables = self.network.named_variables()
        # The checkpoint's arrays are freed before the optimizer's slots take up memory.
        self.warm_start = task.warm_start(self.network)
        deferred.draw(self.variables, self.warm_start.loaded)
        is_plain_cpu = replicas.kind == "CPU" and hardware.is_one_plain_device
        with replicas.strategy.scope():
            settings = settings_of(self.variables, train, task.options.parts(train))
            self.is_compiled = not is_plain_cpu or repays_compiling(self.variables.values(), steps)
            self.optimizer = Optimizer(self.variables, settings, self.peak_rate, self.is_compiled)
        self._carry = self._new_carry(train.batch_size)
        self.validation_batch_size = train.batch_size
        if implements(task, SizesValidationBatches):
            self.validation_batch_size = task.validation_batch(train.batch_size)
        if implements(task, PreparesTraining) and train.total_steps(1):
            task.prepare_training(self.optimizer.variables, self.warm_start)
        if train.load_optimizer:
            self._load_optimizer()

        self._xla = xla = hardware.xla or replicas.kind == "TPU"
        self.feed = BatchSplitter(
            replicas, self._micro_batches, task.context.model.max_length if xla else None
        )
        # XLA can compile communication between replicas only on a TPU.
        is_split = xla and replicas.count > 1 and replicas.kind != "TPU"
        self._is_whole = hardware.accumulate == 1 and not is_split
        is_fused = is_plain_cpu and repays_fusing(self.variables.values(), steps)
        self._gradients = gradients = Gradients(
            task, self.network, self.optimizer.variables, replicas, is_fused
        )
        self.whole_step = replicas.stage(self._whole_step, xla)
        self._survey = replicas.stage(gradients.survey, xla)
        self._settle = replicas.stage(gradients.settle, xla=False)
        self._backward = replicas.stage(gradients.backward, xla)
        self._add = replicas.stage(added, xla=False)
        self._finish = replicas.stage(self._update, xla=False)
        self._infer = replicas.stage(self._outputs, xla)

    @property
    def devices(self) -> str:
        """The devices in words, such as "2 CPU cores"."""
        replicas = self.replicas
        if replicas.kind != "CPU" or replicas.count > 1 or replicas.shard_devices:
            return str(replicas)
        # With one thread for each operation, each micro-batch keeps one core busy.
        threads, cores = tf.config.threading.get_intra_op_parallelism_threads(), joblib.cpu_count()
        used = counted(min(threads * self._strands or cores, cores), "CPU core")
        return used + f" ({self._strands} concurrent micro-batches)" * (self._strands > 1)

    @property
    def state(self) -> dict[str, tf.Variable]:
        """All variables that a training step changes."""
        carried = {"carried": self._carry.state} if self._carry else {}
        return self.variables | self.optimizer.state | carried

    def learn(
        self, share: WorkerBatch, step: int, rate: float, scale: float = 1.0
    ) -> dict[str, float]:
        """Makes one update, unless its gradient is not finite. Returns the losses and its norm."""
        parts = self._carry.into(share) if self._carry else share.parts
        groups = self._by_micro_batch(parts)
        numbers = range(
            self.replicas.first * self._micro_batches, self.replicas.count * self._micro_batches
        )
        seeds = self._by_micro_batch(
            [
                tf.constant([self._seed, step + (number << PART_SHIFT)], tf.int64)
                for number in numbers[: len(parts)]
            ]
        )
        rates, scales = ([tf.constant(x, tf.float32)] * self.replicas.local for x in (rate, scale))
        scalars: Sequence[Scalars]
        if self._is_whole:
            done = self.whole_step(_transposed(groups), _transposed(seeds), rates, scales)
            scalars, own = _transposed(done)
            kept = _transposed(own)
        else:
            surveys = list(map(self._survey, groups, seeds))
            plans = self._settle(_transposed(groups), _transposed(surveys), scales)
            found: Sequence[Found] | None = None
            kept = []
            for group, seed, plan in zip(groups, seeds, _transposed(plans), strict=True):
                more, own = _transposed(self._backward(group, seed, plan, scales))
                # A stage is traced once, so its argument must be a list each time.
                found = more if found is None else list(self._add(found, more))
                kept.append(own)
            scalars = self._finish(found, rates, scales)
        if self._carry:
            self._carry.keep(share, [own["carried"] for own in _flattened(kept)])
        return {name: float(value) for name, value in scalars[0].items()} | self._words(parts)

    def measure(self, shares: Iterable[WorkerBatch]) -> dict[str, float]:
        """Returns the validation metrics, and leaves what they were computed from in `observed`."""
        own = [observations for batch in self._observe(shares) for observations, _ in batch]
        self.observed = self.replicas.joined(np.concatenate(own, dtype=float))
        values = self.task.metrics.measure(self.task.metrics.of_units(self.observed))
        return {name: values[name] for name in self.task.validated}

    def predict(self, shares: Iterable[WorkerBatch], output: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the observations and one output of all rows, in their order, on every worker."""
        joined, observed, values = self.replicas.joined, [], []
        for batch in self._observe(shares):
            observed.append(joined(np.concatenate([rows for rows, _ in batch], dtype=float)))
            values.append(joined(np.concatenate([own[output][: len(rows)] for rows, own in batch])))
        return np.concatenate(observed), np.concatenate(values)

    def _observe(self, shares: Iterable[WorkerBatch]) -> Iterator[list[tuple[np.ndarray, Outputs]]]:
        """Yields for each batch the observations and the outputs of this worker's micro-batches."""
        carry = self._new_carry(self.validation_batch_size)
        for share in shares:
            parts = carry.into(share) if carry else share.parts
            groups = self._by_micro_batch(parts)
            together = [groups] if self._strands > 1 else [[group] for group in groups]
            answered = (_transposed(self._infer(_transposed(own))) for own in together)
            outputs = _flattened([group for own in answered for group in own])
            if carry:
                carry.keep(share, [own["carried"] for own in outputs])
            observations = []
            for part, own, count in zip(parts, outputs, share.rows, strict=True):
                arrays = tf.nest.map_structure(np.asarray, (part, self.task.answers(own)))
                observations.append((self.task.metrics.observe(*arrays)[:count], own))
            yield observations

    def _words(self, parts: Sequence[Batch]) -> dict[str, float]:
        if not implements(self.task, CountsWords):
            return {}
        own = np.array([self.task.count_words(part) for part in parts], float)
        return {"words": float(self.replicas.joined(own).sum())}

    def _new_carry(self, batch_size: int) -> RecurrentState | None:
        size = state_size(self.task)
        return RecurrentState(batch_size, size, self.replicas) if size else None

    def _by_micro_batch(self, parts: Sequence[Any]) -> list[list[Any]]:
        return [list(parts[group :: self._micro_batches]) for group in range(self._micro_batches)]

    def _whole_step(
        self, parts: Sequence[Batch], seeds: Sequence[tf.Tensor], rate: tf.Tensor, scale: tf.Tensor
    ) -> tuple[Scalars, list[Kept]]:
        (shares, gradients), kept = self._gradients.at_once(parts, seeds, scale)
        # A sparse gradient has no fixed size, and its size differs between replicas.
        is_dense = self._xla or self.replicas.count > 1
        found = shares, densified(gradients) if is_dense else gradients
        return self._update(found, rate, scale), kept

    def _update(self, found: Found, rate: tf.Tensor, scale: tf.Tensor) -> Scalars:
        shares, gradients = self.replicas.total(found)
        norm = self.optimizer.apply(gradients, rate, scale)
        named = {f"loss/{name}": value for name, value in shares.items()}
        return {"loss": tf.add_n(list(shares.values())), "gradient_norm": norm, **named}

    def _outputs(self, parts: Sequence[Batch]) -> list[Outputs]:
        return [self.task.forward(self.network, part, Noise()) for part in parts]

    def _load_optimizer(self) -> None:
        """Loads Adam's moments from the encoder's checkpoint. New variables keep zero moments."""
        state = read_optimizer_state(self.task.context.encoder.weight_files)
        if state is None:
            message = "the encoder's checkpoint holds no adam_m and adam_v. Remove this key."
            raise InputError(Problem(message, key=("train", "load_optimizer")))
        # A head's classes may have been reordered since, so its moments start anew.
        loaded = [name for name in self.warm_start.loaded if not name.startswith("head/")]
        slots = {name: own for name, own in self.optimizer.slots.items() if "adam_m" in own}
        names = [name for name in loaded if name in state.moments and name in slots]
        for name in names:
            for moment, values in zip(slots[name].values(), state.moments[name], strict=True):
                moment.assign(values)
        self.optimizer.steps.assign(state.step)
        self.warm_start.moments, self.warm_start.step = len(names), state.step


def _transposed(table: Sequence[Sequence[Any]]) -> list[list[Any]]:
    return [list(column) for column in zip(*table, strict=True)]


def _flattened(groups: Sequence[Sequence[Any]]) -> list[Any]:
    return [own for replica in _transposed(groups) for own in replica]
