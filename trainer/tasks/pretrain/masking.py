"""Chooses the pieces that a masked language model must restore, and hides them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers.tokenizer import Tokenizer
from trainer.tokenizers.vocabulary import Vocabulary

_BITS, _BIN_BITS = 21, 17
_LEVELS = 1 << _BITS
"""A 64-bit hash yields three random draws, each with this many possible values."""
_ORDER, _TREATMENT, _SUBSTITUTE = range(3)
_BINS = _LEVELS >> _BIN_BITS
_HIDDEN, _REPLACED = 0.8, 0.1


class Masked(NamedTuple):
    ids: tf.RaggedTensor  # [rows, (tokens)]
    positions: tf.RaggedTensor  # [rows, (chosen)], rising
    originals: tf.RaggedTensor  # [rows, (chosen)]

    @property
    def places(self) -> tf.Tensor:
        """The indices of the chosen tokens in `ids.values`."""
        starts = tf.gather(self.ids.row_starts(), self.positions.value_rowids())
        return starts + self.positions.values

    def restored(self) -> tf.RaggedTensor:
        ids = tf.tensor_scatter_nd_update(
            self.ids.values, self.places[:, None], self.originals.values
        )
        return self.ids.with_values(ids)


class _Words(NamedTuple):
    """The runs of tokens that are masked together."""

    firsts: tf.Tensor  # [words], an index into all the tokens
    sizes: tf.Tensor  # [words]
    rows: tf.Tensor  # [words]

    def take(self, chosen: tf.Tensor) -> "_Words":
        return _Words(*(tf.gather(part, chosen) for part in self))


class Masking:
    """Masks tokens. A row's masks depend only on its key, not on the other rows."""

    def __init__(
        self,
        pieces: Tokenizer | Sequence[str],
        rate: float = 0.15,
        most: int | None = None,
        whole_word: bool = False,
    ) -> None:
        """Takes a tokenizer that has a mask token, or the pieces of a BERT's vocabulary."""
        if not isinstance(pieces, Tokenizer):
            pieces = Tokenizer(Vocabulary(pieces=list(pieces)))
        self._rate, self._most, self._whole_word = rate, min(most or 2**30, 2**30), whole_word
        self._tokenizer, self._mask, self._is_ordinary = pieces, pieces.mask_id, ~pieces.is_special
        self._ordinary = np.flatnonzero(self._is_ordinary).astype(np.int32)

    @property
    def continues_word(self) -> np.ndarray:
        return self._tokenizer.word_edges.continues

    def __call__(self, ids: tf.RaggedTensor, keys: tf.Tensor) -> Masked:
        """Masks `ids` [rows, (tokens)], with one of `keys` (int64) for each row."""
        ids = ids.with_row_splits_dtype(tf.int32)
        # From here on, special tokens are left out.
        places = _indices(tf.gather(self._is_ordinary, ids.values))
        splits = tf.searchsorted(places, ids.row_splits)
        words = self._words(ids.values, places, splits)

        def draws(places: tf.Tensor, rows: tf.Tensor, number: int) -> tf.Tensor:
            return _draws(tf.gather(keys, rows), places - tf.gather(ids.row_splits, rows), number)

        wanted = self._rate * tf.cast(splits[1:] - splits[:-1], tf.float32)
        words = words.take(self._choose(words, draws(words.firsts, words.rows, _ORDER), wanted))
        # Only a row's first word can be longer than the limit.
        places, owners = runs(words.firsts, tf.minimum(words.sizes, self._most))
        rows, originals = tf.gather(words.rows, owners), tf.gather(ids.values, places)

        treatment = tf.gather(draws(words.firsts, words.rows, _TREATMENT), owners)
        share = tf.cast(treatment, tf.float32) / _LEVELS
        substitute = draws(places, rows, _SUBSTITUTE) % max(len(self._ordinary), 1)
        others = tf.gather(self._ordinary, substitute)
        shown = tf.where(share < _HIDDEN + _REPLACED, others, originals)
        shown = tf.where(share < _HIDDEN, self._mask, shown)
        by_row = tf.RaggedTensor.from_row_splits(
            places - tf.gather(ids.row_splits, rows),
            tf.searchsorted(places, ids.row_splits),
            validate=False,
        )
        masked = tf.tensor_scatter_nd_update(ids.values, places[:, None], shown)
        return Masked(ids.with_values(masked), by_row, by_row.with_values(originals))

    def _words(self, ids: tf.Tensor, places: tf.Tensor, splits: tf.Tensor) -> _Words:
        """Groups the tokens at `places`, whose row splits are `splits`, into what is masked."""
        _, rows = runs(splits[:-1], splits[1:] - splits[:-1])
        if not self._whole_word:
            return _Words(places, tf.ones_like(places), rows)
        continues, is_open = (
            tf.gather(flags, tf.gather(ids, places)) for flags in self._tokenizer.word_edges
        )
        follows = (places == tf.roll(places, 1, 0) + 1) & (rows == tf.roll(rows, 1, 0))
        firsts = _indices(~(follows & continues & tf.roll(is_open, 1, 0)))
        sizes = tf.concat([firsts, [tf.size(places)]], 0)[1:] - firsts
        return _Words(tf.gather(places, firsts), sizes, tf.gather(rows, firsts))

    def _choose(self, words: _Words, order: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
        """Returns the indices of the chosen words, rising.

        Each row takes its words in `order`, until it is as close to `wanted` tokens as it can get.
        """
        # Sorting is slow, so a histogram first rules out the words that come far too late.
        cells = words.rows * _BINS + tf.bitwise.right_shift(tf.cast(order, tf.int32), _BIN_BITS)
        counts = tf.math.unsorted_segment_sum(words.sizes, cells, tf.size(wanted) * _BINS)
        earlier = tf.cumsum(tf.reshape(counts, [-1, _BINS]), 1, exclusive=True)
        is_early = tf.cast(earlier, tf.float32) <= wanted[:, None]
        early = _indices(tf.gather(tf.reshape(is_early, [-1]), cells))

        rows = tf.gather(words.rows, early)
        queue = tf.argsort(tf.cast(rows, tf.int64) * _LEVELS + tf.gather(order, early))
        sizes = tf.gather(words.sizes, tf.gather(early, queue))
        totals = tf.math.unsorted_segment_sum(sizes, rows, tf.size(wanted))
        before = tf.cumsum(sizes, exclusive=True)
        before -= tf.gather(tf.cumsum(totals, exclusive=True), rows)
        is_nearer = tf.cast(2 * before + sizes, tf.float32) <= 2 * tf.gather(wanted, rows)
        is_taken = (before == 0) | (is_nearer & (before + sizes <= self._most))
        return tf.gather(early, _indices(tf.gather(is_taken, tf.math.invert_permutation(queue))))


def _draws(keys: tf.Tensor, positions: tf.Tensor, number: int) -> tf.Tensor:
    pairs = tf.stack([keys, tf.cast(positions, tf.int64)], 1)
    bits = tf.bitcast(tf.reshape(tf.fingerprint(pairs), [-1, 8]), tf.int64)
    return tf.bitwise.bitwise_and(tf.bitwise.right_shift(bits, _BITS * number), _LEVELS - 1)


def _indices(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.squeeze(tf.where(mask), 1), tf.int32)
