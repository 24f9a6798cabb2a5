"""A reversible word-piece tokenizer for decoders, which preserves spaces and letter case.

A word that follows a space starts with the marker `▁`. BERT's own tokenizer discards the spaces.
"""

from collections.abc import Mapping

import tensorflow as tf

from trainer.tokenizers.learning import learn_pieces
from trainer.tokenizers.lookup import word_piece_cutter
from trainer.tokenizers.vocabulary import SPECIAL_TOKENS
from trainer.tokenizers.words import BLANK, LETTERS

PAD, UNKNOWN, START, END = map(SPECIAL_TOKENS.index, ("[PAD]", "[UNK]", "[CLS]", "[SEP]"))
_SPACE = "▁"
_LONGEST = 4096
"""The maximum size of a word in bytes. Scripts without spaces have long runs of letters."""


def split_marked(texts: tf.Tensor, lowercase: bool) -> tf.RaggedTensor:  # [texts, (words)]
    """Splits texts into runs of letters or digits and single other characters, marking spaces."""
    texts = tf.strings.lower(texts, "utf-8") if lowercase else texts
    marked = tf.strings.regex_replace(" " + texts, f"({BLANK}|{_SPACE})+", _SPACE)
    ended = tf.strings.regex_replace(marked, f"{_SPACE}$", "")
    parted = tf.strings.regex_replace(ended, f"{_SPACE}?({LETTERS}|.)", r" \0")
    return tf.strings.split(parted).with_row_splits_dtype(tf.int32)


class Pieces:
    """Converts texts to word-piece ids and back."""

    def __init__(self, counts: Mapping[str, int], size: int, lowercase: bool) -> None:
        """Learns at most `size` pieces from `counts` of the words that `split_marked` returns."""
        self.names, self._lowercase = learn_pieces(counts, size), lowercase
        self._tokenizer = word_piece_cutter(self.names, "[UNK]", _LONGEST)
        self._spellings = [
            "" if name in SPECIAL_TOKENS else name.removeprefix("##").replace(_SPACE, " ")
            for name in self.names
        ]
        self._spellings[UNKNOWN] = " <unk>"

    def __len__(self) -> int:
        return len(self.names)

    def ids(self, texts: tf.Tensor) -> tf.RaggedTensor:  # [texts, (pieces)]
        words = split_marked(texts, self._lowercase)
        pieces = self._tokenizer.tokenize(words.values).with_row_splits_dtype(tf.int32)
        splits = tf.gather(pieces.row_splits, words.row_splits)
        return tf.RaggedTensor.from_row_splits(pieces.values, splits, validate=False)

    def texts(self, ids: tf.Tensor, starts: tf.Tensor | str = "") -> tf.Tensor:
        """Decodes each row of `ids` [texts, pieces], and appends it to its prefix in `starts`."""
        spelled = tf.strings.reduce_join(tf.gather(self._spellings, ids), 1)
        return tf.strings.strip(tf.strings.strip(starts) + spelled)

    def opens_word(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns 1 for ids that follow a space or end the text, and 0 for the others."""
        marks = [float(text[:1] == " " or n == END) for n, text in enumerate(self._spellings)]
        return tf.gather(marks, ids)
