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
    """Each document on its own. Pick it when scores must compare across queries."""
    return Mean(penalty(tf.where(lists.relevant, scores, -scores)), lists.weights)


def every_window(penalty: Penalty, scores: tf.Tensor, windows: Grouping, lists: Lists) -> Mean:
    """Each window, of `scores` [windows], takes its document's label. A document counts once."""
    margins = tf.where(windows.spread(lists.relevant), scores, -scores)
    return Mean(windows.mean(penalty(margins)), lists.weights)


def pairwise(penalty: Penalty, scores: tf.Tensor, lists: Lists) -> Mean:
    """Every two documents of a list whose labels differ. A pair weighs as its better document."""
    is_better = lists.together & (lists.grades[:, None] > lists.grades[None])
    weights = tf.cast(is_better, tf.float32) * lists.weights[:, None]
    return Mean(penalty(scores[:, None] - scores[None]), weights)


def listwise(scores: tf.Tensor, lists: Lists) -> Mean:
    """Cross-entropy between a softmax over each list and its labels, scaled to sum to 1."""
    together, gains = lists.together, tf.nn.relu(lists.grades)
    log_totals = tf.reduce_logsumexp(tf.where(together, scores[None], _MASKED), 1)
    shares = tf.math.divide_no_nan(gains, tf.reduce_sum(tf.where(together, gains[None], 0.0), 1))
    return Mean(log_totals - scores, shares * lists.weights)


class InBatchCandidates(NamedTuple):
    """The documents of the whole batch, on whichever device."""

    scores: tf.Tensor  # [rows, rivals]
    keys: tf.Tensor  # [rivals]
    are_real: tf.Tensor  # [rivals], bool


def in_batch(own: tf.Tensor, lists: Lists, rivals: InBatchCandidates, positives: Items) -> Mean:
    """Each relevant document against all others in the batch.

    The query's other relevant documents, in whichever list they come, take no part.
    """
    matches = tf.cast(positives.values[:, None] == rivals.keys[None], tf.float32)
    known = tf.math.unsorted_segment_sum(matches, positives.rows, tf.shape(rivals.scores)[0]) > 0
    scores = tf.where(known | ~rivals.are_real, _MASKED, rivals.scores)
    against = tf.gather(tf.reduce_logsumexp(scores, 1), tf.maximum(lists.rows, 0))
    return Mean(tf.nn.softplus(against - own), tf.where(lists.relevant, lists.weights, 0.0))


def class_weights(given: str | dict[str, float], truth: tf.Tensor, lists: Lists) -> tf.Tensor:
    """Gives each document the weight of its class, from one-hot `truth` [documents, classes]."""
    if isinstance(given, dict):
        return tf.reduce_sum(truth * [given.get(str(n), 1.0) for n in range(truth.shape[1])], 1)
    counts = tf.matmul(tf.cast(lists.together, tf.float32), truth)  # in the document's list
    present = tf.reduce_sum(tf.sign(counts), 1)
    return tf.math.divide_no_nan(
        tf.reduce_sum(counts, 1), present * tf.reduce_sum(counts * truth, 1)
    )
