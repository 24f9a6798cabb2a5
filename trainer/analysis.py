"""What the Transform step learned from its full pass over the training rows."""

import functools
from collections.abc import Mapping

import tensorflow as tf
import tensorflow_transform as tft
from tensorflow_transform.saved.saved_transform_io_v2 import SavedModelLoader

Columns = Mapping[str, tf.Tensor]
"""Rank-1 tensors by role."""


def count_categories(role: str, values: tf.Tensor) -> None:
    """Asks Transform, from `Task.analyse`, for what `Analysis.counts` then gives."""
    # The text format would silently drop a name that holds a line break.
    tft.vocabulary(values, vocab_filename=role, store_frequency=True, file_format="tfrecord_gzip")


def measure_moments(role: str, values: tf.Tensor) -> Columns:
    """Gives columns for `Task.analyse` to return, from which `Analysis.moments` then reads."""
    exact = tf.cast(values, tf.float64)
    moments = {"mean": tft.mean(exact), "deviation": tf.sqrt(tft.var(exact))}
    rows = tf.zeros_like(values)
    return {f"{role}_{name}": rows + tf.cast(value, tf.float32) for name, value in moments.items()}


class Analysis:
    def __init__(self, transform_graph: str) -> None:
        self._output = tft.TFTransformOutput(transform_graph)

    @functools.cached_property
    def roles(self) -> frozenset[str]:
        """The roles that the training rows have, optional ones included."""
        return frozenset(self._output.raw_feature_spec())

    def counts(self, role: str) -> dict[str, int]:
        """Gives how many training rows have each category, in the order of the sorted names."""
        with tf.init_scope():
            entries = [entry.split(b" ", 1) for entry in self._output.vocabulary_by_name(role)]
        return dict(sorted((name.decode(), int(count)) for count, name in entries if name))

    def moments(self, role: str) -> tuple[float, float]:
        """Gives the mean and the standard deviation over the training rows."""
        found = self.apply({role: tf.zeros([1])})
        return float(found[f"{role}_mean"][0]), float(found[f"{role}_deviation"][0])

    @functools.cached_property
    def graph(self) -> SavedModelLoader:
        # The library's own layer for this goes through `tf.keras`, which varies by import order.
        with tf.init_scope():
            return SavedModelLoader(self._output.transform_savedmodel_dir)

    def apply(self, columns: Columns) -> Columns:
        """Adds whatever outputs of Transform's graph can be computed from `columns`."""
        known = {role: values[:, None] for role, values in columns.items() if role in self.roles}
        outputs = self.graph.apply_transform_model(known) if known else {}
        return {**columns, **{name: tf.squeeze(values, 1) for name, values in outputs.items()}}
