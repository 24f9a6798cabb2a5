"""Predicts a number for a text or a pair of texts."""

import functools
import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from schemas.artifacts.manifests import WarmStart
from schemas.records import Scalar, Tokens
from schemas.tasks import RegressOptions
from trainer.encoders import label_scaling
from trainer.encoders.label_scaling import HEAD, LabelScaling
from trainer.encoders.pooling import EncoderWithHead
from trainer.io.analysis import Columns, measure_columns
from trainer.io.batches import Batch
from trainer.layers.core import Part
from trainer.layers.noise import Noise
from trainer.metrics.regression import RegressionMetrics
from trainer.tasks.base import Context, Mean, Outputs
from trainer.tasks.bert import BertTask
from trainer.tasks.marks import is_marked, mark

_FARTHEST_HEAD = 30
"""How many standard deviations a stored head may be from the labels and still be trained on."""


class _StoredScaling(Part):
    """Puts the centre and the scale among the export's variables, where a warm start finds them."""

    def __init__(self, scaling: LabelScaling) -> None:
        super().__init__()
        self.label = Part()
        for name, value in scaling._asdict().items():
            variable = self.label.add_weight((1,), "zeros", name=name, trainable=False)
            variable.assign([value])
            setattr(self.label, name, variable)


class Regress(BertTask[RegressOptions]):
    """The head learns `scale * (label - centre)`.

    The centre is added outside the network in float32, because bfloat16 has no number between 2016
    and 2024. The output `scaled` is thus `scale` times the predicted label.
    """

    layout = {"input": Tokens(), "label": Scalar("float32")}
    measured_by = RegressionMetrics

    def __init__(self, options: RegressOptions, context: Context) -> None:
        super().__init__(options, context)
        mean, deviation, _ = context.analysis.measures("label", ["label"])
        self.mean, self._deviation = float(mean[0]), float(deviation[0])
        power = 0 if 0.1 <= self._deviation <= 3 else round(math.log10(self._deviation))
        self.scale = options.scale or 10.0**-power
        # A subclass with a `forward` of its own keeps the mean in the head's bias.
        self._centre = self.mean if is_marked(self.forward, "adds_centre") else 0.0

    @functools.cached_property
    def frozen(self) -> Part:  # type: ignore[override]
        return _StoredScaling(LabelScaling(self._centre, self.scale))

    @classmethod
    def analyse(cls, options: RegressOptions, columns: Columns) -> Columns:
        return {**columns, **measure_columns("label", ["label"], columns)}

    def network(self) -> EncoderWithHead:
        return self.encoder_with_head(1)

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Converts a stored head to these labels' centre and scale, keeping its answers."""
        weights, usage = super().adapt(stored), self.context.encoder.usage
        # A published head answers in label units, unless `task.scale` says otherwise. One that Weft
        # trained, and whose scale is lost, was most likely trained on labels like these.
        assumed = LabelScaling(0.0, self.scale if usage.pooling else self.options.scale or 1.0)
        old = label_scaling.stored_scaling(stored, usage) or assumed
        new = LabelScaling(self._centre, self.scale)
        return weights | label_scaling.converted_head(weights, old, new)

    def warm_start(self, network: Part) -> WarmStart:
        start = super().warm_start(network)
        if "head/kernel" in start.new:
            network.named_variables()["head/bias"].assign([self._new_bias])
        start.unused = [name for name in start.unused if name not in label_scaling.VARIABLES]
        return start

    def prepare_training(self, variables: Mapping[str, tf.Variable], start: WarmStart) -> None:
        """Resets a stored head that is too far from these labels for training to bring it back."""
        if not all(name in variables and name in start.loaded for name in HEAD):
            return
        kernel, bias = (variables[name] for name in HEAD)
        distance = max(np.linalg.norm(kernel.numpy()), abs(bias.numpy().item() - self._new_bias))
        if distance > _FARTHEST_HEAD * max(self.scale * self._deviation, 1.0):
            kernel.assign(np.zeros(kernel.shape, np.float32))
            bias.assign([self._new_bias])
            start.loaded = [name for name in start.loaded if name not in HEAD]
            start.new, start.unused = [*start.new, *HEAD], [*start.unused, *HEAD]

    @mark("adds_centre")
    def forward(self, network: EncoderWithHead, batch: Batch, noise: Noise) -> Outputs:
        centred = network(batch["input"], noise=noise)[:, 0]  # [rows], float32
        return {"scaled": centred + self.scale * self._centre}

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        target = self.scale * batch["label"]
        error = tf.abs(target - outputs["scaled"])
        factor = {"mse": error, "mae": 1.0, "weighted_mae": tf.abs(target)}[self.options.loss]
        return {self.options.loss: Mean(factor * error, batch["weight"])}

    def imitation(self, taught: tf.Tensor, outputs: Outputs, temperature: float) -> tf.Tensor:
        return tf.square(self.scale * taught[:, 0] - outputs["scaled"])

    def answers(self, outputs: Outputs) -> Outputs:
        return {"score": outputs["scaled"] / self.scale}

    @property
    def _new_bias(self) -> float:
        """The bias with which a new head predicts the labels' mean."""
        return self.scale * (self.mean - self._centre)
