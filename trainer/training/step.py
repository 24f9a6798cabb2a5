"""The compiled steps of one network: learn from a batch, and answer for one."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from schemas.errors import InputError, Problem
from schemas.spec import Train
from trainer.batches import Batch
from trainer.bert.weights import read_optimizer_state
from trainer.layers import computing_in
from trainer.noise import Noise
from trainer.tasks.base import Outputs, Task
from trainer.training.adam import Adam
from trainer.training.precision import resolve_precision


class Learner:
    def __init__(self, task: Task, train: Train, batch_spec: Any) -> None:
        """`batch_spec` describes all batches, so that each step is traced only once."""
        self.task = task
        self.precision = resolve_precision(train.precision)
        self._seed = train.seed
        keras.utils.set_random_seed(train.seed)
        with computing_in(self.precision):
            self.network = task.network()
        self.variables = self.network.named_variables()
        self.warm_start = task.warm_start(self.network)
        self.optimizer = Adam(self.variables, train)
        if train.load_optimizer:
            self._load_optimizer()
        rate = tf.TensorSpec([], tf.float32)
        self.learn = tf.function(self._learn, [batch_spec, rate], autograph=False)
        self._answer = tf.function(self._answers, [batch_spec], autograph=False)

    def measure(self, batches: tf.data.Dataset) -> dict[str, float]:
        metrics = self.task.metrics
        observations = [
            metrics.observe(*tf.nest.map_structure(np.asarray, (batch, self._answer(batch))))
            for batch in batches
        ]
        return metrics.measure(np.concatenate(observations))

    def _load_optimizer(self) -> None:
        """A variable that starts new keeps moments of zero."""
        state = read_optimizer_state(self.task.context.encoder.weight_files)
        if state is None:
            message = "the encoder's checkpoint holds no adam_m and adam_v. Remove this key."
            raise InputError(Problem(message, key=("train", "load_optimizer")))
        # A head's classes may have been reordered since, so its moments start anew.
        loaded = [name for name in self.warm_start.loaded if not name.startswith("head/")]
        names = [name for name in loaded if name in state.moments]
        for name in names:
            for moment, values in zip(
                self.optimizer.moments[name], state.moments[name], strict=True
            ):
                moment.assign(values)
        self.optimizer.steps.assign(state.step)
        self.warm_start.moments, self.warm_start.step = len(names), state.step

    def _learn(self, batch: Batch, rate: tf.Tensor) -> dict[str, tf.Tensor]:
        """Makes one update. Gives the loss, its parts and the gradient norm."""
        noise = Noise(tf.stack([tf.constant(self._seed, tf.int64), self.optimizer.steps]))
        with tf.GradientTape() as tape:
            outputs = self.task.forward(self.network, batch, noise)
            parts = {name: part.reduce() for name, part in self.task.losses(batch, outputs).items()}
            loss = tf.add_n(list(parts.values()))
        norm = self.optimizer.apply(tape.gradient(loss, self.variables), rate)
        named = {f"loss/{name}": value for name, value in parts.items()}
        return {"loss": loss, "gradient_norm": norm, **named}

    def _answers(self, batch: Batch) -> Outputs:
        return self.task.answers(self.task.forward(self.network, batch, Noise()))
