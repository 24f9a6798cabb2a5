"""Predicts a label, or one or more numbers, for a row of numbers and categories."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.records import Scalar, Values
from schemas.tasks import TabularOptions
from trainer.io.analysis import Columns, measure_columns
from trainer.io.batches import Batch, Features, one_each
from trainer.io.exported import Exported
from trainer.layers.noise import Noise
from trainer.metrics.base import Examined
from trainer.metrics.regression import SeveralTargetsMetrics
from trainer.tasks.base import Context, Mean, Outputs, Task
from trainer.tasks.labelled import Labelled
from trainer.tasks.tabular import features
from trainer.tasks.tabular.network import WideAndDeep


class Tabular(Task[TabularOptions]):
    def __init__(self, options: TabularOptions, context: Context) -> None:
        super().__init__(options, context)
        self.features = features.Featuriser(options, context.analysis)
        label = Values("float32", len(options.targets)) if options.targets else Scalar("int64")
        self.layout = {**self.features.layout, "label": label}

    @classmethod
    def analyse(cls, options: TabularOptions, columns: Columns) -> Columns:
        return {**super().analyse(options, columns), **features.analyse(options, columns)}

    def encode(self, columns: Columns) -> Features:
        return {name: one_each(values) for name, values in self.features(columns).items()}

    def forward(self, network: WideAndDeep, batch: Batch, noise: Noise) -> Outputs:
        widths = self.features.widths.items()
        inputs = {
            name: tf.ensure_shape(batch[name].values, [None, width]) for name, width in widths
        }
        return {"logits": network.outputs(inputs, noise, self.dropout)}


class TabularClassify(Labelled[TabularOptions], Tabular):
    def network(self) -> WideAndDeep:
        return WideAndDeep(self.options, self.features, len(self.labels))


class TabularRegress(Tabular):
    """Learns each target standardised, in float32 outside the network, so all count equally."""

    measured_by = SeveralTargetsMetrics

    def __init__(self, options: TabularOptions, context: Context) -> None:
        super().__init__(options, context)
        self.names = features.names(options.targets)
        self.mean, self.deviation, _ = context.analysis.measures("targets", self.names)

    @classmethod
    def analyse(cls, options: TabularOptions, columns: Columns) -> Columns:
        measured = measure_columns("targets", features.names(options.targets), columns)
        return {**super().analyse(options, columns), **measured}

    @property
    def yardstick(self) -> dict[str, str]:
        return {"list of targets": " ".join(self.names)}

    def targets(self, columns: Columns) -> Features:
        return {"label": one_each(tf.stack([columns[name] for name in self.names], 1))}

    def network(self) -> WideAndDeep:
        return WideAndDeep(self.options, self.features, len(self.names))

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        errors = (batch["label"].values - self.mean) / self.deviation - outputs["logits"]
        return {"mse": Mean(tf.reduce_mean(tf.square(errors), 1), batch["weight"])}

    def answers(self, outputs: Outputs) -> Outputs:
        scores = outputs["logits"] * self.deviation + self.mean
        return {"score": scores if len(self.names) > 1 else scores[:, 0]}

    def examine(self, columns: Mapping[str, list[Any]], export: Exported) -> Examined:
        truth = np.column_stack([columns[name] for name in self.names])
        return self.metrics.examine(list(truth), export.answer(columns), [])
