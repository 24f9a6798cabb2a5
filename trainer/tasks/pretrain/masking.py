"""Chooses the pieces that a masked language model must restore, and hides them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from trainer.io.runs import runs
from trainer.tokenizers.vocabulary import SPECIAL_TOKENS

_LEVELS = 1 << 21
"""A 64-bit hash yields three random draws, each with this many possible values."""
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


class Masking:
    """Masks tokens. A row's masks depend only on its key, not on the other rows."""

    def __init__(
        self,
        pieces: Sequence[str],
        rate: float = 0.15,
        most: int | None = None,
        whole_word: bool = False,
    ) -> None:
        self._rate, self._most, self._whole_word = rate, min(most or 2**30, 2**30), whole_word
        self._mask = len(pieces) - 1 - pieces[::-1].index("[MASK]")
        self._is_ordinary = np.array([piece not in SPECIAL_TOKENS for piece in pieces])
        self._ordinary = np.flatnonzero(self._is_ordinary).astype(np.int32)
        self.continues_word = np.array([piece.startswith("##") for piece in pieces])

    def __call__(self, ids: tf.RaggedTensor, keys: tf.Tensor) -> Masked:
        """Masks `ids` [rows, (tokens)], with one of `keys` (int64) for each row."""
        # From here on, special tokens are left out.
        places = _indices(tf.gather(self._is_ordinary, ids.values))
        every = runs(tf.zeros_like(ids.row_lengths()), ids.row_lengths())
        positions, rows, originals = (tf.gather(part, places) for part in (*every, ids.values))
        order, treatment, substitute = _draws(tf.gather(keys, rows), positions)

        opens = tf.ones_like(places, tf.bool)
        if self._whole_word:
            follows = (places == _previous(places) + 1) & (rows == _previous(rows))
            opens = ~(follows & tf.gather(self.continues_word, originals))
        chosen, firsts = self._choose(rows, opens, order, ids.nrows())
        places, rows, positions, originals, substitute = (
            tf.gather(part, chosen) for part in (places, rows, positions, originals, substitute)
        )

        share = tf.cast(tf.gather(treatment, firsts), tf.float32) / _LEVELS
        others = tf.gather(self._ordinary, substitute % max(len(self._ordinary), 1))
        shown = tf.where(share < _HIDDEN + _REPLACED, others, originals)
        shown = tf.where(share < _HIDDEN, self._mask, shown)
        by_row = tf.RaggedTensor.from_value_rowids(positions, rows, ids.nrows(), validate=False)
        masked = tf.tensor_scatter_nd_update(ids.values, places[:, None], shown)
        return Masked(ids.with_values(masked), by_row, by_row.with_values(originals))

    def _choose(
        self, rows: tf.Tensor, opens: tf.Tensor, order: tf.Tensor, count: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the chosen tokens, and for each the first token of its word.

        Each row takes its words in random order, until it is as close to the mask rate as it can
        get.
        """
        firsts, words = _indices(opens), tf.cumsum(tf.cast(opens, tf.int32)) - 1
        sizes = tf.concat([firsts, [tf.size(opens)]], 0)[1:] - firsts
        owners = tf.gather(firsts, words)
        word_rows = tf.gather(rows, firsts)
        queue = tf.argsort(tf.cast(word_rows, tf.int64) * _LEVELS + tf.gather(order, firsts))
        totals = tf.math.unsorted_segment_sum(sizes, word_rows, count)
        queued = tf.cumsum(tf.gather(sizes, queue), exclusive=True)
        before = tf.gather(queued, tf.math.invert_permutation(queue))
        before -= tf.gather(tf.cumsum(totals, exclusive=True), word_rows)

        wanted = tf.gather(self._rate * tf.cast(totals, tf.float32), word_rows)
        is_nearer = tf.cast(2 * before + sizes, tf.float32) <= 2 * wanted
        is_taken = (before == 0) | (is_nearer & (before + sizes <= self._most))
        # Only a row's first word can be longer than the limit.
        chosen = _indices(
            tf.gather(is_taken, words) & (tf.range(tf.size(words)) - owners < self._most)
        )
        return chosen, tf.gather(owners, chosen)


def _draws(keys: tf.Tensor, positions: tf.Tensor) -> list[tf.Tensor]:
    pairs = tf.stack([keys, tf.cast(positions, tf.int64)], 1)
    bits = tf.bitcast(tf.reshape(tf.fingerprint(pairs), [-1, 8]), tf.int64)
    shifted = (tf.bitwise.right_shift(bits, shift) for shift in (0, 21, 42))
    return [tf.bitwise.bitwise_and(part, _LEVELS - 1) for part in shifted]


def _indices(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(mask)[:, 0], tf.int32)


def _previous(values: tf.Tensor) -> tf.Tensor:
    return tf.pad(values, [[1, 0]], constant_values=-2)[:-1]
