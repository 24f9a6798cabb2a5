"""Strings to ids by TensorFlow Text's word-piece operation, which needs no lookup table."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text
from tensorflow_text.core.pybinds import pywrap_fast_wordpiece_tokenizer_model_builder as builder

MOST_BYTES = 250
"""Of one entry. The operation stores its length in eight bits."""


def word_piece_cutter(
    pieces: Sequence[str], unknown: str, longest: int, inner: str = "##"
) -> tf_text.FastWordpieceTokenizer:
    """It takes single words, of up to `longest` bytes. `inner` starts a piece that goes on one."""
    model = builder.build_fast_wordpiece_model(list(pieces), longest, inner, unknown, True, False)
    with tf.init_scope():
        buffer = tf.constant(np.frombuffer(model, np.uint8))
    return tf_text.FastWordpieceTokenizer(model_buffer=buffer, token_out_type=tf.int32)


def can_look_up(name: str) -> bool:
    return 0 < len(name.encode()) <= MOST_BYTES and "\0" not in name and name[0] != "\n"


class Lookup:
    """Gives each string's place among `names`, or else that of `unknown`."""

    def __init__(self, names: Sequence[str], unknown: str) -> None:
        # No name starts with a line break, so none goes on a word: a word is found whole or not.
        self._cutter = word_piece_cutter(names, unknown, MOST_BYTES, "\n")

    def __call__(self, strings: tf.Tensor) -> tf.Tensor:
        """No string may be empty."""
        ids = self._cutter.tokenize(tf.reshape(strings, [-1])).values
        return tf.reshape(ids, tf.shape(strings))
