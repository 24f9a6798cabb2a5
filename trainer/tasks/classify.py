"""Predicts one label for a text or a pair of texts, by softmax cross-entropy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import tensorflow as tf

from schemas.records import Scalar, Tokens
from schemas.sections.model import Pooling
from schemas.tasks.classify import ClassifyOptions
from trainer.encoders.pretrained import Pretrained
from trainer.io.batches import Batch
from trainer.layers.noise import Noise
from trainer.tasks.base import Outputs
from trainer.tasks.bert import BertTask
from trainer.tasks.labelled import Labelled, Options


class Classifier(Labelled[Options], BertTask[Options]):
    """An encoder with a classification head."""

    layout = {"input": Tokens(), "label": Scalar("int64")}

    @property
    def starts_from_classifier(self) -> bool:
        """Whether the checkpoint names a head's labels. Some embedding models name one in vain."""
        return bool(self.config.id2label) and not self.context.encoder.usage.similarity

    @property
    def default_pooling(self) -> Pooling:
        """The checkpoint's own, if it has a head to keep or its vectors are to be fitted to."""
        usage, has_head = self.context.encoder.usage, self.starts_from_classifier
        if usage.pooling in ("cls", "mean", "max") and (has_head or self.context.fits_head):
            return cast(Pooling, usage.pooling)
        return "mean" if self.context.fits_head and not has_head else "pooler"

    def as_encoder(self) -> Pretrained:
        encoder = super().as_encoder()
        if (temperature := self.calibration.temperature) == 1:
            return encoder
        return replace(encoder, usage=encoder.usage.model_copy(update={"temperature": temperature}))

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
        elif self.context.encoder.usage.pooling is None:
            names = _as_in_data(names, self.labels)
        if sorted(names) == self.labels and all(part.shape[-1] == count for part in head.values()):
            order = [names.index(label) for label in self.labels]
            weights |= {name: part[..., order] for name, part in head.items()}
        return weights

    def forward(self, network: Any, batch: Batch, noise: Noise) -> Outputs:
        return {"logits": network(batch["input"], noise=noise)}  # [rows, labels]


class Classify(Classifier[ClassifyOptions]):
    @property
    def has_vectors(self) -> bool:  # type: ignore[override]
        # A user's own subclass may have another network.
        return self.options.type == "classify"

    def forward(self, network: Any, batch: Batch, noise: Noise) -> Outputs:
        if not self.has_vectors:
            return super().forward(network, batch, noise)
        vectors = network.pool(batch["input"], noise)  # [rows, hidden]
        return {"logits": network.logits(vectors, noise), "vectors": tf.cast(vectors, tf.float32)}


def _as_in_data(names: list[str], labels: list[str]) -> list[str]:
    """Returns a published head's labels as the data writes them: by number, or in another case."""
    numbers = [str(index) for index in range(len(names))]
    if sorted(names) != labels and sorted(numbers) == labels:
        return numbers
    spelt = {label.casefold(): label for label in labels}
    return [name if name in labels else spelt.get(name.casefold(), name) for name in names]
