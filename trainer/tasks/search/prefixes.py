"""Puts a fixed text, such as E5's "query: ", before each query and each window of a document."""

import re

import tensorflow as tf

from trainer.tokenizers.tokenizer import Tokenizer, Tokens

_CONTINUATIONS = ("a", "s", "1", "中")


class Prefix:
    """Gives the ids that tokenising the prefix and a text together would give.

    The end of a prefix may share a token with the text, as a space does in byte-level BPE. That end
    is the `lead`, which is tokenised with each text. The rest has constant `ids`.

    Attributes:
        lead: The end of the prefix.
        ids: The ids of the prefix without its lead.
        length: The number of tokens that the whole prefix has on its own.
    """

    def __init__(self, tokenizer: Tokenizer, text: str = "") -> None:
        self._tokenizer, self.lead, self.length = tokenizer, "", 0
        self.ids: list[int] = []
        if not text:
            return
        heads = [text.rstrip(), re.sub(r"\s*\S*$", "", text)]
        probes = [*_CONTINUATIONS, *(text + own for own in _CONTINUATIONS)]
        with tf.init_scope():
            found = tokenizer(tf.constant([text, *heads, *probes])).ids.to_list()
        ids = dict(zip([text, *heads, *probes], found, strict=True))
        is_apart = all(ids[text + own] == ids[text] + ids[own] for own in _CONTINUATIONS)
        head = heads[0] if is_apart or text[-1].isspace() else heads[1]
        self.lead, self.ids, self.length = text[len(head) :], ids[head], len(ids[text])

    def tokens(self, texts: tf.Tensor) -> Tokens:
        """Returns the tokens that follow `ids`, with offsets into the raw `texts`."""
        if not self.lead:
            return self._tokenizer(texts)
        ids, *offsets = self._tokenizer(tf.strings.join([self.lead, texts]))
        shifted = (own.with_values(tf.nn.relu(own.values - len(self.lead))) for own in offsets)
        return Tokens(ids, *shifted)

    def before(self, ids: tf.RaggedTensor) -> tf.RaggedTensor:
        """Puts `ids` before each row of [rows, (tokens)]."""
        if not self.ids:
            return ids
        count, splits = len(self.ids), ids.row_splits
        places = tf.ragged.range(ids.row_lengths() + count, row_splits_dtype=splits.dtype)
        shifts = tf.where(places.values < count, 0, tf.gather(splits, places.value_rowids()))
        pool = tf.concat([tf.constant(self.ids, ids.dtype), ids.values], 0)
        return places.with_values(tf.gather(pool, places.values + shifts))
