"""One encoder classifies, and a second learns from another view how far to trust it."""

import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from schemas.records import Scalar
from schemas.tasks import ConfidenceOptions
from trainer.encoders.pooling import EncoderWithHead
from trainer.encoders.weights import with_second_encoder
from trainer.io.batches import Batch
from trainer.layers.noise import Noise
from trainer.metrics.classification import ConfidenceMetrics
from trainer.tasks.base import Mean, Outputs
from trainer.tasks.bert import TWO_INPUTS, TWO_VIEWS
from trainer.tasks.classify import Classifier


class Confidence(Classifier[ConfidenceOptions]):
    """Learns to be confident on the rows whose cross-entropy is below `k`.

    A new classifier's cross-entropy is above `k` on every row, so all confidence would fall to 0,
    where neither encoder gets a gradient. During the warm-up, `k` is therefore raised to the
    batch's mean cross-entropy.
    """

    views = TWO_VIEWS
    layout = {**TWO_INPUTS, "label": Scalar("int64")}
    measured_by = ConfidenceMetrics
    couples_rows = True

    def network(self) -> EncoderWithHead:
        network = super().network()
        network.second = self.encoder_with_head(2)
        return network

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return with_second_encoder(super().adapt(stored), "second")

    def forward(self, network: EncoderWithHead, batch: Batch, noise: Noise) -> Outputs:
        confidence = tf.nn.softmax(network.second(batch["input2"], noise=noise))[:, 1]
        return {**super().forward(network, batch, noise), "confidence": confidence}

    def shared(self, batch: Batch, outputs: Outputs) -> Outputs:
        cross_entropy, weights, _ = self.cross_entropy(batch, outputs["logits"])
        return {"all_losses": tf.stop_gradient(cross_entropy), "all_weights": weights}

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        cross_entropy, weights, _ = self.cross_entropy(batch, outputs["logits"])
        confidence, k = outputs["confidence"], self.options.k or math.log(len(self.labels)) / 2
        if "progress" in batch:
            usual = Mean(outputs["all_losses"], outputs["all_weights"]).reduce()
            k = tf.where(batch["progress"] < self.options.warmup, tf.maximum(usual, k), k)
        return {
            "cross_entropy": Mean(cross_entropy * confidence, weights),
            "doubt": Mean(k * (1 - confidence), weights),
        }

    def answers(self, outputs: Outputs) -> Outputs:
        return {**super().answers(outputs), "confidence": outputs["confidence"]}
