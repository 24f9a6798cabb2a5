"""One label for a text or a pair of texts, by softmax cross-entropy."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.errors import InputError, Problem, quote, unknown
from schemas.records import Scalar, Tokens
from schemas.tasks import ClassifyOptions
from trainer.analysis import Columns, count_categories
from trainer.batches import Batch, Features
from trainer.bert.pooling import EncoderWithHead
from trainer.exported import Exported
from trainer.metrics.base import Examined
from trainer.metrics.classification import UNSEEN, ClassificationMetrics, of_label
from trainer.noise import Noise
from trainer.tasks.base import Context, Mean, Outputs
from trainer.tasks.bert import BertTask


class Classify(BertTask[ClassifyOptions]):
    def __init__(self, options: ClassifyOptions, context: Context) -> None:
        super().__init__(options, context)
        self.layout = {"input": Tokens(), "label": Scalar("int64")}
        self.metrics = ClassificationMetrics(list(self.directions))
        counts = context.analysis.counts("label")
        self.labels = list(counts)
        if len(counts) < 2:
            message = f"every row has the label {quote(self.labels[0])}. Add rows of another."
            raise InputError(Problem(message, key=("data", "train")))
        self.class_weights = _class_weights(options, counts)

    @classmethod
    def analyse(cls, options: ClassifyOptions, columns: Columns) -> Columns:
        count_categories("label", columns["label"])
        return columns

    def encode(self, columns: Columns) -> Features:
        return {"input": self.sequences(columns)}

    def targets(self, columns: Columns) -> Features:
        # The known names come first and are distinct, so each one's index is its id.
        known = len(self.labels)
        _, ids = tf.unique(tf.concat([self.labels, columns["label"]], 0), tf.int64)
        return {"label": tf.where(ids < known, ids, UNSEEN)[known:]}

    def network(self) -> EncoderWithHead:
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

    def forward(self, network: EncoderWithHead, batch: Batch, noise: Noise) -> Outputs:
        return {"logits": network(batch["input"], noise=noise)}  # [rows, labels]

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        truth = tf.one_hot(batch["label"], len(self.labels))  # all zeros for an unseen label
        cross_entropy = -tf.reduce_sum(truth * tf.nn.log_softmax(outputs["logits"]), -1)
        weights = batch["weight"] * tf.reduce_sum(truth * self.class_weights, -1)
        return {"cross_entropy": Mean(cross_entropy, weights)}

    def answers(self, outputs: Outputs) -> Outputs:
        logits = outputs["logits"]
        return {
            "label": tf.gather(self.labels, tf.argmax(logits, -1)),
            "probabilities": tf.nn.softmax(logits),
            "logits": logits,
        }

    def examine(self, columns: Mapping[str, list[Any]], export: Exported) -> Examined:
        answers, truth = export.answer(columns), columns["label"]
        ids = {name: index for index, name in enumerate(export.manifest.vocabularies["label"])}
        # Each unseen label is a class of its own in the macro means. float32 holds 24 bits.
        labels = [ids.get(name, UNSEEN - zlib.crc32(name.encode()) % 2**23) for name in truth]
        observations = self.metrics.observe({"label": labels}, answers)
        answered = [name.decode() for name in answers["label"]]
        correct = [ours == theirs for ours, theirs in zip(answered, truth, strict=True)]
        return Examined(observations, of_label(observations).tolist(), correct, truth, answered)


def _class_weights(options: ClassifyOptions, counts: dict[str, int]) -> list[float]:
    if options.class_weights == "balanced":
        rows = sum(counts.values())
        return [rows / (len(counts) * count) for count in counts.values()]
    given = options.class_weights or {}
    problems = [
        Problem(unknown("label", label, counts), key=("task", "class_weights", label))
        for label in given
        if label not in counts
    ]
    if problems:
        raise InputError(*problems)
    return [given.get(label, 1.0) for label in counts]
