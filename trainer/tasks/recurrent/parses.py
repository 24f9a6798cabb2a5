"""Turns bracketed sentences into the steps of a shift-reduce parser."""

import tensorflow as tf

from trainer.io.packing import Sequences
from trainer.io.runs import runs
from trainer.tokenizers.words import BLANK, START, UNKNOWN

_FAULT = "A text with brackets must be one binary parse, as in ( ( a cat ) sleeps )."


def without_brackets(parses: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(parses, "[()]", " ")


def reductions(parses: tf.Tensor) -> tf.RaggedTensor:
    """Returns 0 for each word and 1 for each closing bracket. A malformed parse is an error."""
    marks = tf.strings.regex_replace(tf.strings.regex_replace(parses, BLANK, " "), "[^ ()]+", "w")
    marks = tf.strings.regex_replace(marks, " ", "")

    # Merging "(ww)" into "w" again and again reduces a valid binary tree to one word.
    def shrinks(rest: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(tf.strings.regex_full_match(rest, r".*\(ww\).*"))

    def shrink(rest: tf.Tensor) -> list[tf.Tensor]:
        return [tf.strings.regex_replace(rest, r"\(ww\)", "w")]

    [rest] = tf.while_loop(shrinks, shrink, [marks])
    is_sound = (rest == "w") | tf.strings.regex_full_match(marks, "w*")
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(is_sound), [_FAULT])]):
        steps = tf.strings.bytes_split(tf.strings.regex_replace(marks, r"\(", ""))
    return tf.cast(steps == ")", tf.int32).with_row_splits_dtype(tf.int32)


def transitions(words: tf.RaggedTensor, reduces: tf.RaggedTensor | None, limit: int) -> Sequences:
    """Returns the parser's steps: `ids` is the next word to shift, and `segments` 1 to reduce.

    A sentence without a parse, or with over `limit` words, is composed from left to right.
    """
    whole = words.row_lengths()
    counts = tf.clip_by_value(whole, 1, limit)
    lengths = 2 * counts - 1
    places, rows = runs(tf.zeros_like(lengths), lengths)
    is_reduce = tf.cast((places > 0) & (places % 2 == 0), tf.int32)
    if reduces is not None:
        has_tree = tf.gather((reduces.row_lengths() == lengths) & (whole == counts), rows)
        at = tf.where(has_tree, tf.gather(reduces.row_starts(), rows) + places + 1, 0)
        is_reduce = tf.where(has_tree, tf.gather(tf.pad(reduces.values, [[1, 0]]), at), is_reduce)

    shifted = tf.cumsum(1 - is_reduce, exclusive=True)
    shifted -= tf.gather(tf.cumsum(counts, exclusive=True), rows)
    table = tf.concat([[START, UNKNOWN], words.values], 0)  # for no word left, and an empty text
    at = tf.where(tf.gather(whole, rows) > 0, tf.gather(words.row_starts(), rows) + shifted + 2, 1)
    ids = tf.gather(table, tf.where(shifted < tf.gather(counts, rows), at, 0))
    steps = tf.RaggedTensor.from_row_lengths(ids, lengths, validate=False)
    return Sequences(steps, steps.with_values(is_reduce))
