"""Predicts one label for a text or a pair of texts, by softmax cross-entropy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from schemas.records import Scalar, Tokens
from schemas.tasks.classify import ClassifyOptions
from trainer.io.batches import Batch
from trainer.layers.noise import Noise
from trainer.tasks.base import Outputs
from trainer.tasks.bert import BertTask
from trainer.tasks.labelled import Labelled, Options


class Classifier(Labelled[Options], BertTask[Options]):
    """An encoder with a classification head."""

    layout = {"input": Tokens(), "label": Scalar("int64")}

    def network(self) -> Any:
        return self.encoder_with_head(len(self.labels))

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Keeps a stored head that has the same labels, or equally many unnamed ones."""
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


class Classify(Classifier[ClassifyOptions]):
    pass
