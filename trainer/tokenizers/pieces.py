"""Word pieces that give their text back, spaces and letter case included, for a decoder.

A word that follows a space starts with the mark `▁`. BERT's own tokenizer forgets the spaces.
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
"""In bytes. Scripts that write no spaces have long runs of letters."""


def split_marked(texts: tf.Tensor, lowercase: bool) -> tf.RaggedTensor:  # [texts, (words)]
    """Gives runs of letters, and single other characters."""
    texts = tf.strings.lower(texts, "utf-8") if lowercase else texts
    marked = tf.strings.regex_replace(" " + texts, f"({BLANK}|{_SPACE})+", _SPACE)
    ended = tf.strings.regex_replace(marked, f"{_SPACE}$", "")
    parted = tf.strings.regex_replace(ended, f"{_SPACE}?({LETTERS}|.)", r" \0")
    return tf.strings.split(parted).with_row_splits_dtype(tf.int32)


class Pieces:
    def __init__(self, counts: Mapping[str, int], size: int, lowercase: bool) -> None:
        """`counts` are of what `split_marked` gives."""
        self.names, self._lowercase = learn_pieces(counts, size), lowercase
        self._cutter = word_piece_cutter(self.names, "[UNK]", _LONGEST)
        self._spellings = [
            "" if name in SPECIAL_TOKENS else name.removeprefix("##").replace(_SPACE, " ")
            for name in self.names
        ]
        self._spellings[UNKNOWN] = " <unk>"

    def __len__(self) -> int:
        return len(self.names)

    def ids(self, texts: tf.Tensor) -> tf.RaggedTensor:  # [texts, (pieces)]
        words = split_marked(texts, self._lowercase)
        pieces = self._cutter.tokenize(words.values).with_row_splits_dtype(tf.int32)
        splits = tf.gather(pieces.row_splits, words.row_splits)
        return tf.RaggedTensor.from_row_splits(pieces.values, splits, validate=False)

    def texts(self, ids: tf.Tensor, starts: tf.Tensor | str = "") -> tf.Tensor:
        """Spells each row of `ids` [texts, pieces] out, after its start."""
        spelled = tf.strings.reduce_join(tf.gather(self._spellings, ids), 1)
        return tf.strings.strip(tf.strings.strip(starts) + spelled)

    def opens_word(self, ids: tf.Tensor) -> tf.Tensor:
        """Gives 1 for a piece after a space, and for the end of a text."""
        marks = [float(text[:1] == " " or n == END) for n, text in enumerate(self._spellings)]
        return tf.gather(marks, ids)
