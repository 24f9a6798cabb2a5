"""What a tokenizer returns."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import tensorflow as tf


class Tokens(NamedTuple):
    """Token ids and character offsets, each [texts, (tokens)]. A token is `text[start:end]`."""

    ids: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor
