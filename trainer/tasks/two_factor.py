"""Predicts a probability as the product of two, each from its own view and encoder."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from schemas.records import Scalar
from schemas.tasks import TwoFactorOptions
from trainer.encoders.pooling import EncoderWithHead
from trainer.encoders.weights import with_second_encoder
from trainer.io.batches import Batch
from trainer.layers.noise import Noise
from trainer.metrics.classification import BinaryMetrics
from trainer.tasks.base import Mean, Outputs
from trainer.tasks.bert import TWO_INPUTS, TWO_VIEWS, BertTask


class TwoFactor(BertTask[TwoFactorOptions]):
    views = TWO_VIEWS
    layout = {**TWO_INPUTS, "label": Scalar("float32")}
    measured_by = BinaryMetrics

    def network(self) -> EncoderWithHead:
        network = self.encoder_with_head(1)
        network.second = self.encoder_with_head(1)
        return network

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return with_second_encoder(
            super().adapt(stored), "second", ("encoder/", "pooler/", "head/")
        )

    def forward(self, network: EncoderWithHead, batch: Batch, noise: Noise) -> Outputs:
        return {
            "first": network(batch["input"], noise=noise)[:, 0],
            "second": network.second(batch["input2"], noise=noise)[:, 0],
        }

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        a, b = outputs["first"], outputs["second"]
        log_both = tf.math.log_sigmoid(a) + tf.math.log_sigmoid(b)
        # 1 - σ(a)σ(b) = σ(a)σ(b) (e^-a + e^-b + e^-(a+b)), in which nothing cancels.
        log_not = log_both + tf.reduce_logsumexp(-tf.stack([a, b, a + b]), 0)
        values = -(batch["label"] * log_both + (1 - batch["label"]) * log_not)
        return {"cross_entropy": Mean(values, batch["weight"])}

    def answers(self, outputs: Outputs) -> Outputs:
        first, second = tf.sigmoid(outputs["first"]), tf.sigmoid(outputs["second"])
        return {"probability": first * second, "score1": first, "score2": second}
