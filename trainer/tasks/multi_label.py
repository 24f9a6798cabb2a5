"""Predicts any number of labels for a text or a pair of texts, with one sigmoid per label."""

from collections.abc import Mapping

import numpy as np
import scipy.special
import tensorflow as tf

from schemas.records import Tokens, Values
from schemas.tasks import ClassifyOptions
from trainer.io.analysis import Columns, count_categories
from trainer.io.arrays import index_of, lines
from trainer.io.batches import Batch, Features
from trainer.metrics.multi_label import MultiLabelMetrics
from trainer.tasks.base import Context, Mean, Outputs
from trainer.tasks.classify import Classify


class MultiLabel(Classify):
    """A class weight multiplies the loss of the rows that have that label."""

    layout = {"input": Tokens(), "label": Values("int64")}
    fewest_labels = 1
    is_multi_label = True

    def __init__(self, options: ClassifyOptions, context: Context) -> None:
        super().__init__(options, context)
        self._threshold = 0.5 if options.threshold == "auto" else options.threshold
        self.metrics = MultiLabelMetrics(list(self.directions), self.labels, self._threshold)

    @classmethod
    def analyse(cls, options: ClassifyOptions, columns: Columns) -> Columns:
        count_categories("rows", tf.fill(tf.shape(columns["label"]), "all"))
        return super().analyse(options, columns)

    @property
    def yardstick(self) -> dict[str, str]:
        return {"number of labels a row": "any"}

    def balanced(self, counts: Mapping[str, int]) -> list[float]:
        rows = self.context.analysis.counts("rows")["all"]
        return [max(rows - count, 1) / count for count in counts.values()]

    def targets(self, columns: Columns) -> Features:
        names = lines(columns["label"])
        return {"label": tf.ragged.boolean_mask(index_of(self.labels, names), names != "")}

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        (ids, rows), logits = batch["label"], outputs["logits"]
        marks = tf.one_hot(ids, len(self.labels))
        truth = tf.math.unsorted_segment_sum(marks, rows, tf.shape(logits)[0])  # [rows, labels]
        present, absent = tf.nn.softplus(-logits), tf.nn.softplus(logits)
        each = truth * self.class_weights * present + (1 - truth) * absent
        return {"cross_entropy": Mean(tf.reduce_mean(each, 1), batch["weight"])}

    def log_chances(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.math.log_sigmoid(tf.stack([logits, -logits], 2))

    def scores(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        truth, _, probabilities = np.split(observations[:, 2:].astype(float), 3, axis=1)
        limits = np.finfo(np.float32)
        return scipy.special.logit(np.clip(probabilities, limits.tiny, 1 - limits.epsneg)), truth

    def answers(self, outputs: Outputs) -> Outputs:
        probabilities = tf.sigmoid(self.tempered(outputs["logits"]))
        fitted = self.calibration.thresholds
        is_chosen = probabilities >= [fitted.get(label, self._threshold) for label in self.labels]
        order = tf.argsort(tf.cast(~is_chosen, tf.int32), stable=True)
        labels = tf.gather(tf.where(is_chosen, self.labels, ""), order, batch_dims=1)
        is_later = (labels != "") & (tf.range(len(self.labels)) > 0)
        parts = tf.where(is_later, self.options.separators[:1] or "\n", "") + labels
        return {
            "label": tf.strings.reduce_join(tf.ensure_shape(parts, [None, len(self.labels)]), 1),
            "labels": tf.ensure_shape(labels, [None, len(self.labels)]),
            "label_count": tf.reduce_sum(tf.cast(is_chosen, tf.int32), 1),
            "confidence": tf.reduce_prod(tf.where(is_chosen, probabilities, 1 - probabilities), 1),
            "probabilities": probabilities,
            "logits": outputs["logits"],
        }
