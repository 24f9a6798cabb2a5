"""Turns the logits of tokens into entities and answers, by pure functions of numeric tensors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from trainer.io.stand_ins import replaceable
from trainer.tokenizers.graph.text import after, before, indices

NEVER = -1e9
"""The score of what is not allowed."""


def best_tags(logits: tf.Tensor, rows: tf.Tensor, scheme: str = "iob2") -> tf.Tensor:
    """Returns the likeliest valid sequence of tags for each row, by Viterbi's algorithm.

    Args:
        logits: [words, tags], in the order of `schemas.spans.tag_names`.
        rows: [words], each word's row, in ascending order.
        scheme: In `iob2` an `I` must follow a tag of its label, and in `iob1` a `B` must.
    """
    tags = np.arange(logits.shape[-1])
    labels = (tags + 1) // 2
    must_follow = (tags > 0) & (tags % 2 == (scheme == "iob1"))
    partners = np.where(tags % 2, tags + 1, np.maximum(tags - 1, 0)).astype(np.int32)
    may_precede = ~must_follow[:, None] | (labels[:, None] == labels)  # [later, earlier]
    penalties = tf.constant(np.where(may_precede, 0, NEVER), tf.float32)

    # As no row can begin with a tag that must follow, rows that lie end to end stay independent.
    is_first = rows != before(rows, -1)
    restarts = tf.concat([is_first, [True]], 0)[:, None]  # One more word fills the last lane.
    scores = tf.where(restarts & must_follow, NEVER, tf.pad(logits, [[0, 1], [0, 0]]))
    # They are decoded in lanes about as long as the longest row, so no memory goes to padding.
    places = tf.range(tf.size(rows))
    origins = tf.gather(indices(is_first), tf.cumsum(tf.cast(is_first, tf.int32)) - 1)
    width = _largest(places - origins) + 1
    lanes = origins // width
    steps = places - lanes * width
    cells = tf.range(_largest(steps) + 1)[:, None] + tf.range(_largest(lanes) + 1) * width
    table = tf.gather(scores, tf.minimum(cells, tf.size(rows)))  # [steps, lanes, tags]

    def forward(totals: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
        within = tf.maximum(totals, tf.gather(totals, partners, axis=1))
        reached = own + tf.where(must_follow, within, 0.0)
        return reached - tf.reduce_max(reached, 1, keepdims=True)

    def backward(later: tf.Tensor, totals: tf.Tensor) -> tf.Tensor:
        return tf.argmax(totals + tf.gather(penalties, later), 1, tf.int32)

    totals = scan(forward, table, tf.zeros_like(table[0]))
    chosen = scan(backward, tf.reverse(totals, [0]), tf.zeros_like(cells[0]))
    return tf.gather_nd(tf.reverse(chosen, [0]), tf.stack([steps, lanes], 1))


@replaceable
def scan(step: Callable[..., tf.Tensor], elements: tf.Tensor, start: tf.Tensor) -> tf.Tensor:
    """Returns `tf.scan`'s result. For ONNX, `step` may read only its arguments and constants."""
    return tf.scan(step, elements, start)


class Entities(NamedTuple):
    """Each field is [entities]."""

    firsts: tf.Tensor  # the index of the entity's first word
    lasts: tf.Tensor
    labels: tf.Tensor
    scores: tf.Tensor  # the mean probability of its words' tags


def entities(logits: tf.Tensor, tags: tf.Tensor, rows: tf.Tensor) -> Entities:
    """Returns the entities that `best_tags` has found, in either scheme."""
    labels = (tags + 1) // 2 - 1  # -1 outside an entity
    opens = (tags % 2 == 1) | (labels != before(labels, -1)) | (rows != before(rows, -1))
    closes = after(tf.cast(opens, tf.int32), 1) > 0
    firsts, lasts = (indices(mask & (labels >= 0)) for mask in (opens, closes))
    chances = tf.gather_nd(tf.nn.softmax(logits), tf.stack([tf.range(tf.size(tags)), tags], 1))
    owners = tf.where(labels < 0, -1, tf.cumsum(tf.cast(opens & (labels >= 0), tf.int32)) - 1)
    totals = tf.math.unsorted_segment_sum(chances, owners, tf.size(firsts))
    scores = totals / tf.cast(lasts - firsts + 1, tf.float32)
    return Entities(firsts, lasts, tf.gather(labels, firsts), scores)


def by_row(rows: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Lays out items whose `rows` ascend as a table, which is at least one item wide.

    Returns:
        The table [count, width] of each item's index, in which the padding is the number of items,
        and the length of each row.
    """
    lengths = tf.math.unsorted_segment_sum(tf.ones_like(rows), rows, count)
    columns = tf.range(tf.maximum(_largest(lengths), 1))
    places = tf.cumsum(lengths, exclusive=True)[:, None] + columns
    return tf.where(columns < lengths[:, None], places, tf.size(rows)), lengths


class Candidates(NamedTuple):
    """The best span of each window. Each field is [windows]."""

    starts: tf.Tensor  # character offsets in the context
    ends: tf.Tensor
    logits: tf.Tensor  # the start's plus the end's; about `NEVER` in a window without words
    chances: tf.Tensor  # the start's probability times the end's
    null_logits: tf.Tensor  # the same for the window's first token, which stands for no answer
    null_chances: tf.Tensor


def best_spans(
    logits: tf.Tensor, offsets: tf.Tensor, owners: tf.Tensor, firsts: tf.Tensor, longest: int
) -> Candidates:
    """Finds in each window the span of whole words with the highest logits.

    Args:
        logits: [tokens, 2], for the start and for the end.
        offsets: [tokens, 2], the start of the word that a token opens and the end of the word that
            it closes, or -1.
        owners: [tokens], each token's window, or -1 for padding.
        firsts: [windows], each window's first token.
        longest: The most tokens of a span.
    """
    allowed = tf.where(offsets >= 0, logits, NEVER)
    places = tf.range(tf.size(owners))
    band = tf.minimum(places[:, None] + tf.range(longest), tf.size(owners) - 1)  # [tokens, longest]
    endings = tf.where(
        tf.gather(owners, band) == owners[:, None], tf.gather(allowed[:, 1], band), NEVER
    )
    totals = allowed[:, 0] + tf.reduce_max(endings, 1)
    starts = _best(totals, owners, tf.size(firsts))
    ends = starts + tf.argmax(tf.gather(endings, starts), 1, tf.int32)
    logs = log_softmax(logits, owners, tf.size(firsts))
    return Candidates(
        starts=tf.gather(offsets[:, 0], starts),
        ends=tf.gather(offsets[:, 1], ends),
        logits=tf.gather(totals, starts),
        chances=tf.exp(tf.gather(logs[:, 0], starts) + tf.gather(logs[:, 1], ends)),
        null_logits=tf.reduce_sum(tf.gather(logits, firsts), 1),
        null_chances=tf.exp(tf.reduce_sum(tf.gather(logs, firsts), 1)),
    )


def best_answers(
    found: Candidates, rows: tf.Tensor, count: tf.Tensor, threshold: float | None
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns each row's start, end and score. No answer is the span from 0 to 0.

    As in BERT, the best span of all windows is compared with the lowest null logits of any.
    Without a `threshold`, only a context without words has no answer.
    """
    best, doubtful = _best(found.logits, rows, count), _best(-found.null_logits, rows, count)
    margins = tf.gather(found.logits, best) - tf.gather(found.null_logits, doubtful)
    is_answered = margins > (NEVER / 2 if threshold is None else max(threshold, NEVER / 2))
    starts, ends = (tf.where(is_answered, tf.gather(own, best), 0) for own in found[:2])
    chances = tf.gather(found.chances, best), tf.gather(found.null_chances, doubtful)
    return starts, ends, tf.where(is_answered, *chances)


def log_softmax(logits: tf.Tensor, owners: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Normalises each column of `logits` [tokens, any] within each of `count` windows."""
    lookup = tf.maximum(owners, 0)
    peaks = tf.stop_gradient(tf.math.unsorted_segment_max(logits, owners, count))
    shifted = tf.where(owners[:, None] >= 0, logits - tf.gather(peaks, lookup), 0.0)
    totals = tf.math.unsorted_segment_sum(tf.exp(shifted), owners, count)
    # A window's total is at least 1, unless it only pads the batch.
    return shifted - tf.gather(tf.math.log(tf.maximum(totals, 0.5)), lookup)


def _best(values: tf.Tensor, owners: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Returns the index of each segment's first maximum, or any valid index if it has none."""
    peaks = tf.gather(tf.math.unsorted_segment_max(values, owners, count), tf.maximum(owners, 0))
    last = tf.size(values) - 1
    places = tf.where(values == peaks, tf.range(tf.size(values)), last)
    return last - tf.maximum(tf.math.unsorted_segment_max(last - places, owners, count), 0)


def _largest(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.concat([[0], values], 0))
