"""Turns a row's numbers and categories into scaled numbers, ids and crossed ids."""

import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from schemas.records import Layout, Values
from schemas.tasks.tabular import TabularOptions, input_name
from trainer.io.analysis import Analysis, Columns, count_categories, measure_columns
from trainer.tokenizers.lookup import Lookup, can_look_up

_FARTHEST = 10.0
"""Scaled numbers are clipped to this many standard deviations."""


def names(columns: Sequence[str]) -> list[str]:
    return list(map(input_name, columns))


def analyse(options: TabularOptions, columns: Columns) -> Columns:
    """Analyses all columns of a kind together, since each analyser starts a Beam job."""
    if options.categories:
        keys = _keys(tf.concat([columns[name] for name in names(options.categories)], 1))
        count_categories("categories", keys, options.vocabulary, options.min_count)
    numbers = names(options.numbers)
    return measure_columns("numbers", numbers, columns, options.buckets) if numbers else {}


class Featuriser:
    """Assigns ids to the categories, to each column's unknown category and to each bucket.

    A missing number has a bucket of its own, and its scaled value is the mean.
    """

    def __init__(self, options: TabularOptions, analysis: Analysis) -> None:
        self._options, self._analysis = options, analysis
        self.numbers, self._categories = names(options.numbers), names(options.categories)
        known = analysis.counts("categories") if self._categories else {}
        self._keys = ["unknown", *filter(can_look_up, known)]
        self._first_bucket = len(self._keys) + len(self._categories)
        self.id_count = self._first_bucket + len(self.numbers) * (options.buckets + 1)
        if self.numbers:
            self._measures = analysis.measures("numbers", self.numbers)
        self._order = [*self._categories, *self.numbers]
        widths = {
            "numbers": len(self.numbers),
            "ids": len(self._order),
            "crosses": len(options.crosses),
        }
        self.widths = {name: width for name, width in widths.items() if width}

    @property
    def layout(self) -> Layout:
        return {
            name: Values("float32" if name == "numbers" else "int64", width)
            for name, width in self.widths.items()
        }

    def __call__(self, columns: Columns) -> dict[str, tf.Tensor]:
        """Returns the features by name, each of shape [rows, width]."""
        features, ids = {}, []
        if self._categories:
            found = self._lookup(_keys(tf.stack([columns[name] for name in self._categories], 1)))
            unknown = len(self._keys) + tf.range(len(self._categories))
            ids.append(tf.where(found > 0, found, unknown))
        if self.numbers:
            values = tf.stack([columns[name] for name in self.numbers], 1)
            features["numbers"], buckets = self._scaled(values)
            ids.append(buckets)
        features["ids"] = tf.cast(tf.concat(ids, 1), tf.int64)
        if self._options.crosses:
            features["crosses"] = self._crossed(features["ids"])
        return features

    def _scaled(self, values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        (mean, deviation, edges), size = self._measures, self._options.buckets + 1
        is_missing = tf.math.is_nan(values)
        scaled = tf.clip_by_value((values - mean) / deviation, -_FARTHEST, _FARTHEST)
        buckets = tf.reduce_sum(tf.cast(values[..., None] >= edges, tf.int32), 2)
        firsts = self._first_bucket + size * np.arange(len(self.numbers), dtype=np.int32)
        return tf.where(is_missing, 0.0, scaled), firsts + tf.where(is_missing, size - 1, buckets)

    def _crossed(self, ids: tf.Tensor) -> tf.Tensor:
        spelled = tf.unstack(tf.as_string(ids), len(self._order), 1)
        by_name = dict(zip(self._order, spelled, strict=True))
        joined = [
            tf.strings.join([by_name[name] for name in names(cross)], " ")
            for cross in self._options.crosses
        ]
        return tf.strings.to_hash_bucket_fast(tf.stack(joined, 1), self._options.cross_buckets)

    @functools.cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self._keys, self._keys[0])


def _keys(values: tf.Tensor) -> tf.Tensor:
    """Returns a key for each of `values` [rows, columns]: its column and its normalised text."""
    plain = tf.strings.lower(
        tf.strings.strip(tf.strings.regex_replace(values, r"\x00", "")), "utf-8"
    )
    whole = tf.strings.regex_replace(plain, r"^(-?\d+)[.,]0{1,2}$", r"\1")
    return tf.constant([f"{number}:" for number in range(values.shape[1])]) + whole
