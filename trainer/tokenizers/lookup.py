"""Maps strings to ids with TensorFlow Text's word-piece operation, which needs no lookup table."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text
from tensorflow_text.core.pybinds import pywrap_fast_wordpiece_tokenizer_model_builder as builder

MOST_BYTES = 250
"""The maximum size of a vocabulary entry. The operation stores lengths in eight bits."""


def word_piece_cutter(
    pieces: Sequence[str], unknown: str, longest: int, inner: str = "##"
) -> tf_text.FastWordpieceTokenizer:
    """Returns a word-piece tokenizer for input that is already split into words.

    Args:
        pieces: The vocabulary, in the order of its ids.
        unknown: The piece for a word that cannot be tokenised.
        longest: The maximum size of a word in bytes.
        inner: The prefix of pieces that continue a word.
    """
    model = builder.build_fast_wordpiece_model(list(pieces), longest, inner, unknown, True, False)
    with tf.init_scope():
        buffer = tf.constant(np.frombuffer(model, np.uint8))
    return tf_text.FastWordpieceTokenizer(model_buffer=buffer, token_out_type=tf.int32)


def can_look_up(name: str) -> bool:
    """Returns whether `name` can be an entry of a `Lookup`."""
    return 0 < len(name.encode()) <= MOST_BYTES and "\0" not in name and name[0] != "\n"


class Lookup:
    """Maps each string to its index in `names`, or to the index of `unknown` if it is absent."""

    def __init__(self, names: Sequence[str], unknown: str) -> None:
        # No name starts with a line break, so with that prefix only entire words can match.
        self._tokenizer = word_piece_cutter(names, unknown, MOST_BYTES, "\n")

    def __call__(self, strings: tf.Tensor) -> tf.Tensor:
        """Returns the ids of `strings`, none of which may be empty."""
        ids = self._tokenizer.tokenize(tf.reshape(strings, [-1])).values
        return tf.reshape(ids, tf.shape(strings))
