"""Ranking losses. `scores` are [documents] unless said otherwise."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from trainer.io.batches import Items
from trainer.tasks.base import Mean
from trainer.tasks.search.lists import Grouping, Lists

_MASKED = -1e9
Penalty = Callable[[tf.Tensor], tf.Tensor]
"""Turns a margin, which is positive where the model is right, into a loss."""


def hinge(margins: tf.Tensor) -> tf.Tensor:
    return tf.nn.relu(1 - margins)


def logistic(margins: tf.Tensor) -> tf.Tensor:
    """The sigmoid cross-entropy."""
    return tf.nn.softplus(-margins)


def pointwise(penalty: Penalty, scores: tf.Tensor, lists: Lists) -> Mean:
    """Scores each document by itself. Choose it when scores must be comparable across queries."""
    return Mean(penalty(tf.where(lists.relevant, scores, -scores)), lists.weights)


def every_window(penalty: Penalty, scores: tf.Tensor, windows: Grouping, lists: Lists) -> Mean:
    """Trains every window in `scores` [windows] on its document's label, averaged by document."""
    margins = tf.where(windows.spread(lists.relevant), scores, -scores)
    return Mean(windows.mean(penalty(margins)), lists.weights)


def pairwise(penalty: Penalty, scores: tf.Tensor, lists: Lists) -> Mean:
    """Compares each pair in a list whose labels differ, weighted by its better document."""
    is_better = lists.together & (lists.grades[:, None] > lists.grades[None])
    weights = tf.cast(is_better, tf.float32) * lists.weights[:, None]
    return Mean(penalty(scores[:, None] - scores[None]), weights)


def listwise(scores: tf.Tensor, lists: Lists) -> Mean:
    """Returns the cross-entropy between each list's softmax and its normalised labels."""
    together, gains = lists.together, tf.nn.relu(lists.grades)
    log_totals = tf.reduce_logsumexp(tf.where(together, scores[None], _MASKED), 1)
    shares = tf.math.divide_no_nan(gains, tf.reduce_sum(tf.where(together, gains[None], 0.0), 1))
    return Mean(log_totals - scores, shares * lists.weights)


class InBatchCandidates(NamedTuple):
    """The documents of the whole batch, from all devices."""

    scores: tf.Tensor  # [rows, rivals]
    keys: tf.Tensor  # [rivals]
    are_real: tf.Tensor  # [rivals], bool


def in_batch(own: tf.Tensor, lists: Lists, rivals: InBatchCandidates, positives: Items) -> Mean:
    """Contrasts each relevant document with all other documents in the batch.

    The query's other relevant documents are left out, whichever list they are in.
    """
    matches = tf.cast(positives.values[:, None] == rivals.keys[None], tf.float32)
    known = tf.math.unsorted_segment_sum(matches, positives.rows, tf.shape(rivals.scores)[0]) > 0
    scores = tf.where(known | ~rivals.are_real, _MASKED, rivals.scores)
    against = tf.gather(tf.reduce_logsumexp(scores, 1), tf.maximum(lists.rows, 0))
    return Mean(tf.nn.softplus(against - own), tf.where(lists.relevant, lists.weights, 0.0))


def class_weights(given: str | dict[str, float], truth: tf.Tensor, lists: Lists) -> tf.Tensor:
    """Returns each document's class weight, given one-hot `truth` [documents, classes]."""
    if isinstance(given, dict):
        return tf.reduce_sum(truth * [given.get(str(n), 1.0) for n in range(truth.shape[1])], 1)
    counts = tf.matmul(tf.cast(lists.together, tf.float32), truth)  # in the document's list
    present = tf.reduce_sum(tf.sign(counts), 1)
    return tf.math.divide_no_nan(
        tf.reduce_sum(counts, 1), present * tf.reduce_sum(counts * truth, 1)
    )
