"""Groups a batch's tokens into words, which are what an entity or an answer is made of."""

from typing import NamedTuple

import tensorflow as tf

from trainer.tokenizers.graph.tables import Ranges
from trainer.tokenizers.graph.text import before, decode, indices, row_splits
from trainer.tokenizers.tokens import Tokens
from trainer.tokenizers.word_bounds import JOINING, SPACE, character_kinds

_ROW = 1 << 32


class Spans(NamedTuple):
    """Spans of the texts of a batch, in their order. Each field is [spans]."""

    rows: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor
    labels: tf.Tensor

    def firsts(self) -> "Spans":
        """Returns the first span of each row that has any."""
        places = indices(self.rows != before(self.rows, -1))
        return Spans(*(tf.gather(field, places) for field in self))


class Words(NamedTuple):
    """The words of a batch that have tokens, in their order. Each field is [words]."""

    rows: tf.Tensor
    starts: tf.Tensor  # character offsets in the row's text
    ends: tf.Tensor
    firsts: tf.Tensor  # the index of the word's first token among all tokens of the batch
    lasts: tf.Tensor

    def covering(self, spans: Spans) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the first word that each span touches, and one more than the last."""
        ends, starts = _in_batch(self.rows, self.ends), _in_batch(self.rows, self.starts)
        return (
            tf.searchsorted(ends, _in_batch(spans.rows, spans.starts), "right"),
            tf.searchsorted(starts, _in_batch(spans.rows, spans.ends), "left"),
        )


def find_words(
    texts: tf.Tensor, tokens: Tokens, whole_words: bool = True, given: tf.Tensor | None = None
) -> Words:
    """Returns the words of `texts`. Words that share a token count as one.

    Args:
        texts: The raw texts [rows].
        tokens: Their tokens.
        whole_words: If false, each token is a word.
        given: The start and end of each word [rows, words, 2], padded with zeros. A row that has
            any is split only there, and not as `trainer.tokenizers.word_bounds` says.
    """
    points = decode(texts)
    origins, lengths, size = points.row_starts(), points.row_lengths(), tf.size(points.values)
    kinds = Ranges(character_kinds(whole_words), SPACE)(points.values)
    kinds = tf.concat([kinds, [SPACE]], 0)  # [characters + 1]
    is_bound = (kinds != JOINING) | (before(kinds, SPACE) != JOINING)
    forced = origins
    if given is not None:
        offsets = tf.minimum(tf.maximum(tf.cast(given, tf.int32), 0), lengths[:, None, None])
        is_split = tf.gather(tf.reduce_any(offsets > 0, [1, 2]), points.value_rowids())
        is_bound &= ~tf.concat([is_split, [False]], 0)
        forced = tf.concat([origins, tf.reshape(offsets + origins[:, None, None], [-1])], 0)
    is_bound |= tf.math.unsorted_segment_sum(tf.ones_like(forced), forced, size + 1) > 0
    bounds = tf.concat([indices(is_bound), [size]], 0)
    numbers = tf.cumsum(tf.cast(is_bound, tf.int32)) - 1  # the word of each character

    # A token that only marks the start of a word has an empty span, which lies at that start.
    rows = tokens.ids.value_rowids()
    origin, last = tf.gather(origins, rows), tf.maximum(tf.gather(lengths, rows) - 1, 0)
    heads = origin + tf.minimum(tokens.starts.values, last)
    tails = tf.maximum(origin + tokens.ends.values - 1, heads)
    opened, closed = tf.gather(numbers, heads), tf.gather(numbers, tails)
    splits = row_splits((opened > before(closed, -1)) | (rows != before(rows, -1)))
    kept = indices(tf.gather(kinds, tf.gather(heads, splits[:-1])) != SPACE)
    firsts, lasts = tf.gather(splits, kept), tf.gather(splits, kept + 1) - 1
    origin = tf.gather(origin, firsts)
    return Words(
        rows=tf.gather(rows, firsts),
        starts=tf.gather(bounds, tf.gather(opened, firsts)) - origin,
        ends=tf.gather(bounds, tf.gather(closed, lasts) + 1) - origin,
        firsts=firsts,
        lasts=lasts,
    )


def stored_spans(stored: tf.Tensor) -> Spans:
    """Parses the spans of stored `schemas.spans.Annotation`s [rows]."""
    lines = tf.strings.split(stored, "\n")[:, 1:]
    fields = tf.strings.split(lines.values, " ", 2).to_tensor(shape=[None, 3])
    starts, ends = (tf.strings.to_number(fields[:, place], tf.int32) for place in (0, 1))
    return Spans(tf.cast(lines.value_rowids(), tf.int32), starts, ends, fields[:, 2])


def stored_words(stored: tf.Tensor) -> tf.Tensor:  # [rows, words, 2]
    """Parses the words of stored `schemas.spans.Annotation`s, for `find_words`."""
    offsets = tf.strings.split(tf.strings.regex_replace(stored, r"(?s)\n.*", ""))
    table = offsets.with_values(tf.strings.to_number(offsets.values, tf.int32)).to_tensor()
    return tf.reshape(table, [tf.size(stored), tf.shape(table)[1] // 2, 2])


def _in_batch(rows: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
    return tf.cast(rows, tf.int64) * _ROW + tf.cast(offsets, tf.int64)
