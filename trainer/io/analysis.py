"""What the Transform step learned from its full pass over the training rows."""

import functools
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft
from tensorflow_transform.analyzers import get_empy_vocabulary_dummy_value
from tensorflow_transform.saved.saved_transform_io_v2 import SavedModelLoader

from trainer.io import folders, local_copies

Columns = Mapping[str, tf.Tensor]
"""Rank-1 tensors by role."""
_NO_NAMES = (b"", get_empy_vocabulary_dummy_value(tf.string)[1])
"""The placeholder entries that Transform writes into a vocabulary that would be empty."""


class Measures(NamedTuple):
    """Statistics of numeric columns over the training rows, ignoring missing values."""

    mean: np.ndarray  # [columns]
    deviation: np.ndarray  # [columns]; 1 for a column that does not vary
    edges: np.ndarray  # [columns, buckets - 1], the quantiles


def count_categories(
    role: str, values: tf.Tensor, most: int | None = None, least_count: int | None = None
) -> None:
    """Counts a role's categories in Transform. Call it from `Task.analyse`.

    `Analysis.counts` reads the result. Only the `most` most frequent categories that occur at least
    `least_count` times are kept.
    """
    # The text format would silently drop a name that holds a line break.
    tft.vocabulary(
        values,
        top_k=most,
        frequency_threshold=least_count if least_count != 1 else None,
        vocab_filename=role,
        store_frequency=True,
        file_format="tfrecord_gzip",
    )


def measure_columns(name: str, roles: Sequence[str], columns: Columns, buckets: int = 1) -> Columns:
    """Computes the mean, standard deviation and quantiles of numeric roles in Transform.

    `Task.analyse` must return the resulting column, from which `Analysis.measures` reads them.
    """
    values = tf.concat([columns[role] for role in roles], 1)
    exact, apart = tf.cast(values, tf.float64), {"reduce_instance_dims": False}
    moments = tft.mean(exact, **apart), tf.sqrt(tft.var(exact, **apart))
    # Transform returns scalars when there is only one column.
    parts = [tf.reshape(tf.cast(moment, tf.float32), [len(roles), 1]) for moment in moments]
    if buckets > 1:
        edges = tft.quantiles(values, buckets, min(0.01, 0.1 / buckets), **apart)
        parts.append(tf.reshape(edges, [len(roles), buckets - 1]))
    table = tf.concat(parts, 1)  # [columns, 2 + edges]
    return {f"{name}-measures": tf.zeros_like(columns[roles[0]])[..., None, None] + table}


class Analysis:
    """Reads the vocabularies and statistics in Transform's output, and applies its graph."""

    def __init__(self, transform_graph: str) -> None:
        if local_copies.is_beyond_tensorflow(transform_graph):
            # The graph's tables read their files when they are first used, so the copy stays.
            self._copy = tempfile.TemporaryDirectory(prefix="weft-")
            folders.copy(transform_graph, self._copy.name)
            transform_graph = self._copy.name
        self._output = tft.TFTransformOutput(transform_graph)

    @functools.cached_property
    def roles(self) -> frozenset[str]:
        """The roles that the training rows have, optional ones included."""
        return frozenset(self._output.raw_feature_spec())

    def counts(self, role: str) -> dict[str, int]:
        """Returns the number of training rows in each category, sorted by category name."""
        with tf.init_scope():
            entries = [entry.split(b" ", 1) for entry in self._output.vocabulary_by_name(role)]
        named = ((name.decode(), int(count)) for count, name in entries if name not in _NO_NAMES)
        return dict(sorted(named))

    def measures(self, name: str, roles: Sequence[str]) -> Measures:
        """Returns the statistics that `measure_columns` computed under `name`."""
        table = np.nan_to_num(self.apply({roles[0]: tf.zeros([1])})[f"{name}-measures"][0])
        return Measures(table[:, 0], table[:, 1] + (table[:, 1] == 0), table[:, 2:])

    @functools.cached_property
    def graph(self) -> SavedModelLoader:
        # Transform's own Keras layer uses `tf.keras`, whose version depends on the import order.
        with tf.init_scope():
            return SavedModelLoader(self._output.transform_savedmodel_dir)

    def apply(self, columns: Columns) -> Columns:
        """Returns `columns` plus every output of Transform's graph that they suffice for."""
        known = {role: values[:, None] for role, values in columns.items() if role in self.roles}
        outputs = self.graph.apply_transform_model(known) if known else {}
        return {**columns, **{name: tf.squeeze(values, 1) for name, values in outputs.items()}}
