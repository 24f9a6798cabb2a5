"""Splits documents into overlapping windows, so that an encoder can read texts of any length."""

from typing import NamedTuple

import tensorflow as tf

from trainer.tokenizers.tokenizer import Tokens

NO_SCORE = float(tf.float32.min)
"""The score of a window that does not exist. It ranks last, and JSON can hold it."""


class Windows(NamedTuple):
    """The positions of the windows in a batch of documents."""

    counts: tf.Tensor  # [documents], 1 or more
    unread: tf.Tensor  # [documents], tokens beyond the last window
    owners: tf.Tensor  # [windows], the index of the window's document
    numbers: tf.Tensor  # [windows], the window's index within its document
    starts: tf.Tensor  # [windows], token offsets within the document
    ends: tf.Tensor  # [windows]

    def pieces(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:  # [windows, (tokens)]
        offsets = tf.gather(tokens.row_starts(), self.owners)
        places = tf.ragged.range(
            offsets + self.starts, offsets + self.ends, row_splits_dtype=tf.int32
        )
        return places.with_values(tf.gather(tokens.values, places.values))

    def spans(self, tokens: Tokens) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each window's start and end offsets in its raw text; (0, 0) if that is empty."""
        offsets = tf.gather(tokens.ids.row_starts(), self.owners)

        def at(characters: tf.RaggedTensor, token: tf.Tensor) -> tf.Tensor:
            places = tf.where(self.ends > 0, offsets + token + 1, 0)
            return tf.gather(tf.pad(characters.values, [[1, 0]]), places)

        return at(tokens.starts, self.starts), at(tokens.ends, self.ends - 1)

    def table(self, values: tf.Tensor, width: int, filler: float) -> tf.Tensor:
        """Arranges `values` [windows, ...] as [documents, width, ...], padded with `filler`."""
        rest = values.shape[1:].as_list()
        empty = tf.fill([tf.size(self.counts), width, *rest], tf.cast(filler, values.dtype))
        places = tf.stack([self.owners, self.numbers], 1)
        return tf.ensure_shape(
            tf.tensor_scatter_nd_update(empty, places, values), [None, width, *rest]
        )


def cut(lengths: tf.Tensor, pieces: tf.Tensor | int, stride: int | None, limit: int) -> Windows:
    """Places sliding windows over a batch of documents.

    Args:
        lengths: The number of tokens in each document.
        pieces: The number of tokens in a window, for all documents or for each.
        stride: The distance between window starts. If None, it is three quarters of a window.
        limit: The maximum number of windows in a document. Later tokens are not covered.
    """
    pieces = pieces + tf.zeros_like(lengths)
    # A stride longer than the window would skip tokens.
    steps = pieces - pieces // 4 if stride is None else tf.minimum(pieces, min(stride, 1 << 20))
    counts = tf.minimum(1 + (tf.maximum(lengths - pieces, 0) + steps - 1) // steps, limit)
    numbers = tf.ragged.range(counts, row_splits_dtype=tf.int32)
    owners = numbers.value_rowids()
    starts = numbers.values * tf.gather(steps, owners)
    return Windows(
        counts=counts,
        unread=tf.maximum(lengths - (counts - 1) * steps - pieces, 0),
        owners=owners,
        numbers=numbers.values,
        starts=starts,
        ends=tf.minimum(starts + tf.gather(pieces, owners), tf.gather(lengths, owners)),
    )


def heads(tokens: tf.RaggedTensor, length: int) -> tf.RaggedTensor:
    """Returns the first `length` tokens of each text."""
    return cut(tokens.row_lengths(), length, None, 1).pieces(tokens)
