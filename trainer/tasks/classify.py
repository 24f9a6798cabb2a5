"""One label for a text or a pair of texts, by softmax cross-entropy."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from schemas.errors import InputError, Problem, quote, unknown
from schemas.records import Scalar, Tokens
from schemas.tasks.classify import ClassifyOptions, LabelOptions
from trainer.analysis import Columns
from trainer.arrays import index_of
from trainer.batches import Batch, Features
from trainer.metrics.classification import NO_LABEL, ClassificationMetrics
from trainer.noise import Noise
from trainer.tasks.base import Context, Mean, Outputs
from trainer.tasks.bert import BertTask

Options = TypeVar("Options", bound=LabelOptions)


class Classifier(BertTask[Options]):
    """What the tasks that answer with a label share."""

    layout = {"input": Tokens(), "label": Scalar("int64")}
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

    def network(self) -> Any:
        return self.encoder_with_head(len(self.labels))

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A stored head fits if it is for the same labels, or has as many and no names for them."""
        weights = super().adapt(stored)
        head = {name: weights.pop(name) for name in ("head/kernel", "head/bias") if name in weights}
        count = len(self.labels)
        names = [self.config.id2label.get(index, f"LABEL_{index}") for index in range(count)]
        if names == [f"LABEL_{index}" for index in range(count)]:
            numbers = [str(index) for index in range(count)]
            names = numbers if sorted(numbers) == self.labels else self.labels
        if sorted(names) == self.labels and all(part.shape[-1] == count for part in head.values()):
            order = [names.index(label) for label in self.labels]
            weights |= {name: part[..., order] for name, part in head.items()}
        return weights

    def forward(self, network: Any, batch: Batch, noise: Noise) -> Outputs:
        return {"logits": network(batch["input"], noise=noise)}  # [rows, labels]

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        return {"cross_entropy": self.cross_entropy(batch, outputs["logits"])}

    def cross_entropy(self, batch: Batch, logits: tf.Tensor) -> Mean:
        truth = tf.one_hot(batch["label"], len(self.labels))  # all zeros for no known label
        values = -tf.reduce_sum(truth * tf.nn.log_softmax(logits), -1)
        return Mean(values, batch["weight"] * tf.reduce_sum(truth * self.class_weights, -1))

    def answers(self, outputs: Outputs) -> Outputs:
        logits = outputs["logits"]
        return {
            "label": tf.gather(self.labels, tf.argmax(logits, -1)),
            "probabilities": tf.nn.softmax(logits),
            "logits": logits,
        }


class Classify(Classifier[ClassifyOptions]):
    pass


def _listed(given: Mapping[str, float], labels: list[str]) -> list[float]:
    problems = [
        Problem(unknown("label", label, labels), key=("task", "class_weights", label))
        for label in given
        if label not in labels
    ]
    if problems:
        raise InputError(*problems)
    return [given.get(label, 1.0) for label in labels]
