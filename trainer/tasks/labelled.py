"""The base class of the tasks that predict a label, whatever their network."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
import tensorflow as tf

from schemas.artifacts.calibration import Calibration
from schemas.errors import InputError, Problem, quote, unknown
from schemas.tasks.classify import LabelOptions
from trainer.io.analysis import Columns
from trainer.io.arrays import index_of
from trainer.io.batches import Batch, Features
from trainer.metrics.classification import NO_LABEL, AbstentionMetrics, ClassificationMetrics
from trainer.tasks.base import Context, Mean, Outputs, Task

Options = TypeVar("Options", bound=LabelOptions)


class Labelled(Task[Options]):
    """A subclass's `forward` must return `logits` of shape [rows, labels]."""

    measured_by = ClassificationMetrics
    fewest_labels = 2
    is_multi_label = False
    has_vectors = False
    """Whether `forward` also returns the `vectors` [rows, size] that the head reads."""
    calibration = Calibration()
    """The Exporter sets it. Until then the probabilities are those of the raw logits."""
    prototypes: np.ndarray | None = None
    """For `task.abstain`, the Exporter sets the unit vectors that stand for the training rows."""

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        counts = context.analysis.counts("label")
        self.labels = list(counts)
        if len(counts) < self.fewest_labels:
            message = "no row has a label. Check data.columns.label."
            if counts:
                message = f"every row has the label {quote(self.labels[0])}. Add rows of another."
            raise InputError(Problem(message, key=("data", "train")))
        given = options.class_weights
        self.class_weights = (
            self.balanced(counts) if given == "balanced" else _listed(given or {}, self.labels)
        )
        if abstain := options.abstention:
            if abstain.label and abstain.label not in self.labels:
                message = unknown("label", abstain.label, self.labels)
                raise InputError(Problem(message, key=("task", "abstain", "label")))
            if self.measured_by is ClassificationMetrics:
                self.metrics = AbstentionMetrics(list(self.directions))

    @property
    def stranger_id(self) -> int:
        """The id of the label that stands for text to decline, or one that no label has."""
        name = self.options.abstention and self.options.abstention.label
        return self.labels.index(name) if name else len(self.labels)

    @property
    def can_calibrate(self) -> bool:
        """Whether `scores` can read the observations, which a task's own metrics may rearrange."""
        return type(self.metrics).observe.__module__.startswith("trainer.metrics.")

    def scores(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the logits of the labelled rows, up to a shift, and their one-hot labels."""
        kept, count = observations[observations[:, 0] != NO_LABEL].astype(float), len(self.labels)
        logits = np.log(np.maximum(kept[:, 1 : count + 1], np.finfo(np.float32).tiny))
        return logits, (kept[:, :1] == np.arange(count)).astype(float)

    def balanced(self, counts: Mapping[str, int]) -> list[float]:
        rows = sum(counts.values())
        return [rows / (len(counts) * count) for count in counts.values()]

    def targets(self, columns: Columns) -> Features:
        ids = index_of(self.labels, columns["label"])
        return {"label": tf.where(columns["label"] == "", tf.cast(NO_LABEL, tf.int64), ids)}

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        return {"cross_entropy": self.cross_entropy(batch, outputs["logits"])}

    def cross_entropy(self, batch: Batch, logits: tf.Tensor) -> Mean:
        truth = tf.one_hot(batch["label"], len(self.labels))  # all zeros for no known label
        values = -tf.reduce_sum(truth * tf.nn.log_softmax(logits), -1)
        return Mean(values, batch["weight"] * tf.reduce_sum(truth * self.class_weights, -1))

    def imitation(self, taught: tf.Tensor, outputs: Outputs, temperature: float) -> tf.Tensor:
        theirs, ours = (self.log_chances(own / temperature) for own in (taught, outputs["logits"]))
        divergences = tf.reduce_sum(tf.exp(theirs) * (theirs - ours), 2)
        # The squared temperature keeps the gradient about equally large at any temperature.
        return temperature**2 * tf.reduce_mean(divergences, 1)

    def log_chances(self, logits: tf.Tensor) -> tf.Tensor:  # [rows, choices, options]
        return tf.nn.log_softmax(logits)[:, None]

    def answers(self, outputs: Outputs) -> Outputs:
        logits = outputs["logits"]
        ids, probabilities = tf.argmax(logits, -1), tf.nn.softmax(self.tempered(logits))
        answers = {
            "label": tf.gather(self.labels, ids),
            "confidence": tf.reduce_max(probabilities, -1),
        }
        if self.calibration.abstention:
            answers["abstained"] = self._abstains(ids, answers["confidence"], outputs)
        return answers | {"probabilities": probabilities, "logits": logits}

    def tempered(self, logits: tf.Tensor) -> tf.Tensor:
        """Returns the calibrated logits."""
        return logits / self.calibration.temperature

    def _abstains(self, ids: tf.Tensor, confidence: tf.Tensor, outputs: Outputs) -> tf.Tensor:
        fitted = self.calibration.abstention
        assert fitted
        is_answered = (confidence >= fitted.threshold) & (ids != self.stranger_id)
        if fitted.least_similarity is not None:
            vectors = tf.math.l2_normalize(outputs["vectors"], -1)
            nearest = tf.reduce_max(tf.matmul(vectors, self.prototypes, transpose_b=True), -1)
            is_answered &= nearest >= fitted.least_similarity
        return ~is_answered


def _listed(given: Mapping[str, float], labels: list[str]) -> list[float]:
    problems = [
        Problem(unknown("label", label, labels), key=("task", "class_weights", label))
        for label in given
        if label not in labels
    ]
    if problems:
        raise InputError(*problems)
    return [given.get(label, 1.0) for label in labels]
