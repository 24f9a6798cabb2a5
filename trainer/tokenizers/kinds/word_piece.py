"""BERT's word pieces: the longest piece that fits, again and again, by TensorFlow Text."""

from collections.abc import Mapping

import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers.graph import text as texts
from trainer.tokenizers.graph.pipeline import Cut
from trainer.tokenizers.lookup import word_piece_cutter
from trainer.tokenizers.vocabulary import Vocabulary


class WordPiece:
    def __init__(self, vocabulary: Vocabulary, ids: Mapping[str, int]) -> None:
        # The operation allows no duplicate pieces. As in Hugging Face, the last duplicate wins.
        pieces = [
            piece if piece and ids[piece] == index else f"[unreachable {index}]"
            for index, piece in enumerate(vocabulary.word_pieces())
        ]
        self._unknown, self._longest = vocabulary.unknown, vocabulary.max_word_length
        self.reach = self._longest + 1
        pieces[ids[self._unknown]] = self._unknown
        most_bytes = max(4 * self._longest, len(self._unknown.encode()))
        self._cutter = word_piece_cutter(pieces, self._unknown, most_bytes, vocabulary.inner_prefix)

    def __call__(self, words: tf.RaggedTensor) -> Cut:
        spelt, lengths = texts.encode(words.values, words.row_splits), words.row_lengths()
        ids, first_bytes, _ = self._cutter.tokenize_with_offsets(
            tf.where(lengths > self._longest, self._unknown, spelt)
        )
        splits = tf.cast(ids.row_splits, tf.int32)

        # A letter has at most four bytes, so these keys rise through all the words.
        letter_bytes = tf.raw_ops.UnicodeDecodeWithOffsets(input=spelt, input_encoding="UTF-8")[2]

        def keys(offsets: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
            _, owners = runs(counts, counts)
            return 4 * tf.cast(tf.gather(words.row_splits, owners), tf.int64) + offsets

        firsts = tf.searchsorted(
            keys(letter_bytes, lengths), keys(first_bytes.values, splits[1:] - splits[:-1])
        )
        return Cut(ids.values, splits, firsts, tf.concat([firsts, [tf.size(words.values)]], 0)[1:])
