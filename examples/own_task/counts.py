"""A task of one's own: a count from a text and a number, by Poisson regression."""

import tensorflow as tf

from schemas import roles
from schemas.records import Scalar, Tokens
from schemas.tasks import TaskOptions, regress
from trainer.layers.core import Dense
from trainer.metrics.regression import RegressionMetrics
from trainer.tasks.base import Mean
from trainer.tasks.bert import BertTask


class CountOptions(TaskOptions):
    unit: float = 1.0  # of `size`

    roles = (roles.TEXT, roles.Role("size", "number", served=True), regress.NUMBER, roles.ID)
    metrics = regress.METRICS
    outputs = ("score", "chance_of_none")


class Counts(BertTask[CountOptions]):
    layout = {"input": Tokens(), "size": Scalar("float32"), "label": Scalar("float32")}
    measured_by = RegressionMetrics

    def extras(self, columns):
        return {"size": tf.math.asinh(columns["size"] / self.options.unit)}

    def network(self):
        network = self.encoder_with_head(1)
        network.size = Dense(1, 1, spread=0.02)
        return network

    def forward(self, network, batch, noise):
        of_size = tf.cast(network.size(batch["size"][:, None]), tf.float32)
        return {"log_rate": (network(batch["input"], noise=noise) + of_size)[:, 0]}

    def losses(self, batch, outputs):
        values = tf.nn.log_poisson_loss(batch["label"], outputs["log_rate"])
        return {"poisson": Mean(values, batch["weight"])}

    def answers(self, outputs):
        rate = tf.exp(outputs["log_rate"])
        return {"score": rate, "chance_of_none": tf.exp(-rate)}
