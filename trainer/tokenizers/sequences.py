"""Joins token ids into `[CLS] text [SEP]` or `[CLS] text [SEP] pair [SEP]`."""

from collections.abc import Sequence

import tensorflow as tf

from trainer.io.packing import Sequences
from trainer.io.runs import runs
from trainer.tokenizers.tokenizer import Tokenizer


def join(tokenizer: Tokenizer, parts: Sequence[tf.RaggedTensor], max_length: int) -> Sequences:
    """Joins one or two parts [rows, (tokens)] with special tokens, truncating the longer first."""
    kept = _kept_lengths([part.row_lengths() for part in parts], max_length - len(parts) - 1)
    lengths = tf.add_n(kept) + len(parts) + 1
    values, rows = runs(tf.zeros_like(lengths), lengths)
    positions = tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)

    ids = tf.where(positions.values == 0, tokenizer.ids["[CLS]"], tokenizer.ids["[SEP]"])
    segments = tf.zeros_like(ids)
    offsets = positions.values - 1  # relative to the start of the current part
    for segment, (part, length) in enumerate(zip(parts, kept, strict=True)):
        limits = tf.gather(length, rows)
        inside = (offsets >= 0) & (offsets < limits)
        places = tf.where(inside, tf.gather(part.row_starts(), rows) + offsets + 1, 0)
        ids = tf.where(inside, tf.gather(tf.pad(part.values, [[1, 0]]), places), ids)
        segments = tf.where(offsets >= 0, segment, segments)
        offsets -= limits + 1
    return Sequences(positions.with_values(ids), positions.with_values(segments))


def is_cut(parts: Sequence[tf.RaggedTensor], max_length: int) -> tf.Tensor:
    """Returns whether `join` truncates each row."""
    return tf.add_n([part.row_lengths() for part in parts]) + len(parts) + 1 > max_length


def _kept_lengths(lengths: list[tf.Tensor], room: int) -> list[tf.Tensor]:
    # TensorFlow Text's trimmers would do this, but TensorFlow Serving before 2.20 lacks them.
    if len(lengths) == 1:
        return [tf.minimum(lengths[0], room)]
    first, second = lengths
    first_share = tf.where(first > second, room - room // 2, room // 2)
    first = tf.minimum(first, tf.maximum(first_share, room - second))
    return [first, tf.minimum(second, room - first)]
