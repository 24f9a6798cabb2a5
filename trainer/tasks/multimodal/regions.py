"""Turns a product's raw columns into its regions."""

from collections.abc import Mapping

import tensorflow as tf

from trainer.io.analysis import Columns
from trainer.io.arrays import fitted, index_of, lines
from trainer.tokenizers.tokenizer import Tokenizer

GEOMETRY = 5
NAME_TOKENS = 16


def counts(columns: Columns) -> tf.Tensor:
    """Returns how many regions each row has. Boxes of zeros at its end are padding."""
    is_real = tf.cast(tf.reduce_any(columns["boxes"] != 0, 2), tf.int32)
    return tf.reduce_sum(tf.minimum(tf.cumsum(is_real, 1, reverse=True), 1), 1)


def regions(
    columns: Columns, tokenizer: Tokenizer, class_names: Mapping[int, str], most: int
) -> dict[str, tf.RaggedTensor]:
    """Returns `geometry`, `names` and any `features`, each as [rows, (regions), width].

    A name is its token ids plus 1, padded with zeros.
    """
    boxes, lengths = columns["boxes"], tf.minimum(counts(columns), most)
    width = tf.shape(boxes)[1]
    cells = tf.where(tf.sequence_mask(lengths, width))

    sides = tf.stack([columns["image_h"], columns["image_w"]] * 2, 1)
    corners = tf.math.divide_no_nan(tf.gather_nd(boxes, cells), tf.gather(sides, cells[:, 0]))
    top, left, bottom, right = tf.unstack(corners, 4, 1)
    area = (bottom - top) * (right - left)

    given = tf.strings.strip(tf.gather_nd(fitted(lines(columns["class_labels"]), width), cells))
    places = index_of([str(number) for number in class_names], given)
    names = tf.where(places < 0, given, tf.gather(["", *class_names.values()], places + 1))
    ids = tokenizer(names).ids.to_tensor(-1, shape=[None, NAME_TOKENS]) + 1

    found = {"geometry": tf.concat([corners, area[:, None]], 1), "names": tf.cast(ids, tf.int64)}
    if "features" in columns:
        found["features"] = tf.gather_nd(fitted(columns["features"], width), cells)
    return {
        name: tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
        for name, values in found.items()
    }


def product_keys(columns: Columns) -> tf.Tensor:
    """Returns a hash of each row's picture, which is equal for equal ones within a batch."""
    names = [name for name in ("boxes", "image_h", "image_w", "features") if name in columns]
    rows = tf.size(columns["image_h"])
    numbers = tf.concat([tf.reshape(columns[name], [rows, -1]) for name in names], 1)
    parts = [tf.fingerprint(numbers), tf.fingerprint(columns["class_labels"])]
    return tf.bitcast(tf.fingerprint(tf.concat(parts, 1)), tf.int64)
