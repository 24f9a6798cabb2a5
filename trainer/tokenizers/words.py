"""A word-level tokenizer, for the tasks that do not use word pieces."""

import functools
from collections.abc import Mapping, Sequence

import tensorflow as tf

from schemas.tasks.words import WordOptions
from trainer.tokenizers.lookup import Lookup, can_look_up

SPECIALS = ("<s>", "</s>", "<unk>")
START, END, UNKNOWN = range(3)
BLANK = r"[\pZ\p{Cc}\x{FEFF}]"
LETTERS = r"[\pL\pN\pM]+"


def split_words(texts: tf.Tensor, options: WordOptions) -> tf.RaggedTensor:  # [texts, (words)]
    texts = tf.strings.regex_replace(texts, BLANK, " ")
    if options.lowercase:
        texts = tf.strings.lower(texts, "utf-8")
    if options.tokens == "words":
        texts = tf.strings.regex_replace(texts, f"</s>|<unk>|{LETTERS}|[^ ]", r" \0 ")
    return tf.strings.split(texts).with_row_splits_dtype(tf.int32)


class Words:
    """A vocabulary of the special tokens, the training words by frequency, and then `others`."""

    def __init__(self, counts: Mapping[str, int], others: Sequence[str] = ()) -> None:
        ranked = sorted(counts, key=lambda word: -counts[word])
        self.names = list(filter(can_look_up, dict.fromkeys([*SPECIALS, *ranked, *others])))

    def __len__(self) -> int:
        return len(self.names)

    def ids(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        """Returns the words' ids. A literal `<s>` is mapped to `<unk>`, not to the start token."""
        ids = self._lookup(words.values)
        return words.with_values(tf.where(ids == START, UNKNOWN, ids))

    @functools.cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.names, SPECIALS[UNKNOWN])


def between(ids: tf.RaggedTensor, first: int | None, last: int | None) -> tf.RaggedTensor:
    """Prepends the id `first` and appends the id `last` to each row, unless they are None."""
    before, after = (int(mark is not None) for mark in (first, last))
    splits = ids.row_splits + (before + after) * tf.range(tf.size(ids.row_splits))
    places = tf.range(tf.size(ids.values)) + (before + after) * ids.value_rowids() + before
    values = tf.scatter_nd(places[:, None], ids.values, [splits[-1]])
    for mark, at in ((first, splits[:-1]), (last, splits[1:] - 1)):
        if mark is not None:
            values = tf.tensor_scatter_nd_update(values, at[:, None], tf.fill(tf.shape(at), mark))
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)
