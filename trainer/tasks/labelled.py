"""The base class of the tasks that predict a label, whatever their network."""

from collections.abc import Mapping
from typing import TypeVar

import tensorflow as tf

from schemas.errors import InputError, Problem, quote, unknown
from schemas.tasks.classify import LabelOptions
from trainer.io.analysis import Columns
from trainer.io.arrays import index_of
from trainer.io.batches import Batch, Features
from trainer.metrics.classification import NO_LABEL, ClassificationMetrics
from trainer.tasks.base import Context, Mean, Outputs, Task

Options = TypeVar("Options", bound=LabelOptions)


class Labelled(Task[Options]):
    """A subclass's `forward` must return `logits` of shape [rows, labels]."""

    measured_by = ClassificationMetrics
    fewest_labels = 2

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
        return {
            "label": tf.gather(self.labels, tf.argmax(logits, -1)),
            "probabilities": tf.nn.softmax(logits),
            "logits": logits,
        }


def _listed(given: Mapping[str, float], labels: list[str]) -> list[float]:
    problems = [
        Problem(unknown("label", label, labels), key=("task", "class_weights", label))
        for label in given
        if label not in labels
    ]
    if problems:
        raise InputError(*problems)
    return [given.get(label, 1.0) for label in labels]
