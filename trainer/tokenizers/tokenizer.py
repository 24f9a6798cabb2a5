"""BERT's tokenizer as one TensorFlow graph, for record building and for the export.

Its only TensorFlow Text operation is the fast word-piece one, which TensorFlow Serving links.
"""

import re
from typing import NamedTuple

import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers.characters import PAGE, character_tables
from trainer.tokenizers.lookup import word_piece_cutter
from trainer.tokenizers.vocabulary import SPECIAL_TOKENS, Vocabulary

MAX_WORD_LENGTH = 100
"""The maximum length of a word in characters. A longer word becomes one `[UNK]` token."""

# Control characters, which BERT drops, stand in for the brackets of a special token.
_CLOSER = "\x01"
_OPENERS = {token: chr(2 + index) for index, token in enumerate(SPECIAL_TOKENS)}


class Tokens(NamedTuple):
    """Token ids and character offsets, each [texts, (tokens)]. A token is `text[start:end]`."""

    ids: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor


class Tokenizer:
    """BERT's word-piece tokenizer, including its normalisation and character offsets."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        # The operation allows no duplicate pieces. As in Hugging Face, the last duplicate wins.
        self.ids = {piece: index for index, piece in enumerate(vocabulary.pieces)}
        pieces = [
            piece if piece and self.ids[piece] == index else f"[unreachable {index}]"
            for index, piece in enumerate(vocabulary.pieces)
        ]
        self._openers = {token: mark for token, mark in _OPENERS.items() if token in self.ids}
        marks = {mark: f" {token[:-1]}" for token, mark in self._openers.items()}
        tables = character_tables(vocabulary.normalisation, {**marks, _CLOSER: "] "})
        self._pages, self._entries, self._starts, self._points = map(tf.constant, tables)
        self._word_pieces = word_piece_cutter(pieces, "[UNK]", 4 * MAX_WORD_LENGTH)

    def __call__(self, texts: tf.Tensor) -> Tokens:
        """Tokenises rank-1 `texts`. A graph that reads only `ids` does not compute the offsets."""
        # The space keeps one text's last word from running on into the next text.
        characters = tf.strings.unicode_decode(self._mark_special_tokens(texts) + " ", "UTF-8")
        characters = characters.with_row_splits_dtype(tf.int32)
        points, sources = self._normalise(characters.values)

        inside = points != ord(" ")
        opens_word = inside & ~tf.pad(inside, [[1, 0]])[:-1]
        letters, sources, opens_word = _where(inside, points, sources, opens_word)
        (word_starts,) = _where(opens_word, tf.range(tf.size(letters)))
        words = tf.RaggedTensor.from_row_starts(letters, word_starts, validate=False)
        spelled = tf.strings.unicode_encode(words, "UTF-8")
        too_long = words.row_lengths() > MAX_WORD_LENGTH
        pieces = self._word_pieces.tokenize_with_offsets(tf.where(too_long, "[UNK]", spelled))
        ids, first_bytes, end_bytes = (part.with_row_splits_dtype(tf.int32) for part in pieces)

        words_before = tf.searchsorted(tf.gather(sources, word_starts), characters.row_splits)
        splits = tf.gather(ids.row_splits, words_before)

        # Map each piece's byte offsets to normalised letters, and those to raw-text characters.
        sizes = 1 + sum(tf.cast(letters >= limit, tf.int32) for limit in (0x80, 0x800, 0x10000))
        letter_bytes = tf.cumsum(sizes, exclusive=True)
        owners = ids.value_rowids()
        word_bytes = tf.gather(letter_bytes, tf.gather(word_starts, owners))
        firsts = tf.searchsorted(letter_bytes, word_bytes + tf.cast(first_bytes.values, tf.int32))
        ends = tf.searchsorted(letter_bytes, word_bytes + tf.cast(end_bytes.values, tf.int32))
        ends = tf.where(tf.gather(too_long, owners), tf.gather(words.row_limits(), owners), ends)
        text_starts = tf.gather(characters.row_splits, tf.ragged.row_splits_to_segment_ids(splits))

        def by_text(values: tf.Tensor) -> tf.RaggedTensor:
            return tf.RaggedTensor.from_row_splits(values, splits, validate=False)

        return Tokens(
            ids=by_text(ids.values),
            starts=by_text(tf.gather(sources, firsts) - text_starts),
            ends=by_text(tf.gather(sources, ends - 1) + 1 - text_starts),
        )

    def _mark_special_tokens(self, texts: tf.Tensor) -> tf.Tensor:
        """Protects tokens such as `[MASK]` from lower-casing and splitting, keeping offsets."""
        texts = tf.strings.regex_replace(texts, r"[\x01-\x08]", "\0")
        for token, opener in self._openers.items():
            marked = opener + "\0" * (len(token) - 2) + _CLOSER
            texts = tf.strings.regex_replace(texts, re.escape(token), marked)
        return texts

    def _normalise(self, characters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the normalised code points, and the index of each one's source character."""
        pages = tf.bitwise.right_shift(characters, PAGE.bit_length() - 1)
        entries = tf.gather(
            self._entries, tf.gather(self._pages, pages) + characters - pages * PAGE
        )
        starts, ends = tf.gather(self._starts, entries), tf.gather(self._starts, entries + 1)
        places, sources = runs(starts, ends - starts)
        kept, replaced = tf.gather(characters, sources), tf.gather(self._points, places)
        return tf.where(places == 0, kept, replaced), sources


def _where(mask: tf.Tensor, *vectors: tf.Tensor) -> list[tf.Tensor]:
    indices = tf.where(mask)[:, 0]
    return [tf.gather(vector, indices) for vector in vectors]
