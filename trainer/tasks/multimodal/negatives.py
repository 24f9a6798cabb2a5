"""Chooses other rows' products as negatives for each query."""

import tensorflow as tf

from schemas.tasks.multimodal import ProductNegatives

_WITHOUT_OVERLAP = 0.002
"""The sampling weight of a query that shares no word. One that shares all words has about 1."""


def draw(
    queries: tf.RaggedTensor,
    products: tf.Tensor,
    matches: tf.Tensor,
    options: ProductNegatives,
    seed: tf.Tensor,
) -> tf.RaggedTensor:
    """Returns a list of rows for each row: the row itself and, if it is a match, its negatives.

    The arguments hold each row's query ids, its product's key, and whether the two match. A product
    is never a negative of a query if any row matches it with the same words.
    """
    rows = tf.size(products)
    words, places = tf.unique(queries.values)
    marks = tf.one_hot(places, tf.size(words))
    bags = tf.minimum(tf.math.unsorted_segment_sum(marks, queries.value_rowids(), rows), 1)
    shared, sizes = tf.matmul(bags, bags, transpose_b=True), tf.reduce_sum(bags, 1)
    union = sizes[:, None] + sizes - shared

    same_product = products[:, None] == products
    known = tf.cast((shared == union) & matches, tf.float32) @ tf.cast(same_product, tf.float32)
    is_first = tf.argmax(same_product, 1, tf.int32) == tf.range(rows)
    is_allowed = (known == 0) & is_first & matches[:, None]

    chances = tf.ones_like(shared)
    if options.source == "overlap":
        chances = tf.math.divide_no_nan(shared, union) + _WITHOUT_OVERLAP
    # The earliest of exponential waiting times are a weighted sample without replacement.
    waits = -tf.math.log(tf.random.stateless_uniform([rows, rows], seed, 1e-20, 1)) / chances
    merits, chosen = tf.math.top_k(
        tf.where(is_allowed, -waits, -float("inf")), tf.minimum(options.count, rows)
    )
    lists = tf.concat([tf.range(rows)[:, None], chosen], 1)
    is_real = tf.pad(tf.math.is_finite(merits), [[0, 0], [1, 0]], constant_values=True)
    return tf.ragged.boolean_mask(lists, is_real).with_row_splits_dtype(tf.int32)
