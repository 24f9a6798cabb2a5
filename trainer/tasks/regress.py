"""A number for a text or a pair of texts."""

import math

import tensorflow as tf

from schemas.artifacts.manifests import WarmStart
from schemas.records import Scalar, Tokens
from schemas.tasks import RegressOptions
from trainer.encoders.pooling import EncoderWithHead
from trainer.io.analysis import Columns, measure_columns
from trainer.io.batches import Batch
from trainer.layers.core import Part
from trainer.layers.noise import Noise
from trainer.metrics.regression import RegressionMetrics
from trainer.tasks.base import Context, Mean, Outputs
from trainer.tasks.bert import BertTask


class Regress(BertTask[RegressOptions]):
    layout = {"input": Tokens(), "label": Scalar("float32")}
    measured_by = RegressionMetrics

    def __init__(self, options: RegressOptions, context: Context) -> None:
        super().__init__(options, context)
        mean, deviation, _ = context.analysis.measures("label", ["label"])
        self.mean, spread = float(mean[0]), float(deviation[0])
        # A power of ten stays the same as the data grow, so an earlier version's head still fits.
        power = 0 if 0.1 <= spread <= 3 else round(math.log10(spread))
        self.scale = options.scale or 10.0**-power

    @classmethod
    def analyse(cls, options: RegressOptions, columns: Columns) -> Columns:
        return {**columns, **measure_columns("label", ["label"], columns)}

    def network(self) -> EncoderWithHead:
        return self.encoder_with_head(1)

    def warm_start(self, network: Part) -> WarmStart:
        start = super().warm_start(network)
        if "head/kernel" in start.new:
            network.named_variables()["head/bias"].assign([self.scale * self.mean])
        return start

    def forward(self, network: EncoderWithHead, batch: Batch, noise: Noise) -> Outputs:
        return {"scaled": network(batch["input"], noise=noise)[:, 0]}

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        target = self.scale * batch["label"]
        error = tf.abs(target - outputs["scaled"])
        factor = {"mse": error, "mae": 1.0, "weighted_mae": tf.abs(target)}[self.options.loss]
        return {self.options.loss: Mean(factor * error, batch["weight"])}

    def imitation(self, taught: tf.Tensor, outputs: Outputs, temperature: float) -> tf.Tensor:
        return tf.square(self.scale * taught[:, 0] - outputs["scaled"])

    def answers(self, outputs: Outputs) -> Outputs:
        return {"score": outputs["scaled"] / self.scale}
