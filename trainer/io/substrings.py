"""Cuts passages out of raw texts by character offsets."""

import tensorflow as tf

from trainer.io.runs import runs
from trainer.io.stand_ins import replaceable


@replaceable
def substrings(texts: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Returns `texts[row][start:end]` for int32 `starts` and `ends` of the shape [rows, ...].

    Offsets count characters, as a tokenizer's do. A negative start gives "". ONNX has no such
    operation, so its engine cuts the texts itself: `texts` must be a raw input, and the result
    must be served as it is.
    """
    characters = tf.strings.unicode_decode(texts, "UTF-8").with_row_splits_dtype(tf.int32)
    by_row = (slice(None), *[None] * (starts.shape.rank - 1))
    lengths = tf.maximum(tf.minimum(ends, characters.row_lengths()[by_row]) - starts, 0)
    lengths = tf.reshape(tf.where(starts < 0, 0, lengths), [-1])
    places, _ = runs(tf.reshape(characters.row_starts()[by_row] + starts, [-1]), lengths)
    kept = tf.gather(characters.values, places)
    pieces = tf.RaggedTensor.from_row_lengths(kept, lengths, validate=False)
    cut = tf.reshape(tf.strings.unicode_encode(pieces, "UTF-8"), tf.shape(starts))
    return tf.ensure_shape(cut, starts.shape)
