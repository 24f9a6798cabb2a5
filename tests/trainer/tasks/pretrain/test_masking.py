import numpy as np
import pytest
import scipy.stats
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.tasks.pretrain.masking import Masking
from trainer.tokenizers.vocabulary import SPECIAL_TOKENS

PIECES = [*SPECIAL_TOKENS, "snow", "##board", "##ing", *(f"w{n}" for n in range(992))]
UNK, CLS, SEP, MASK, SNOW, BOARD, ING, WORD = range(1, 9)


def mask(rows, keys=None, **options):
    ids = tf.ragged.constant(rows, tf.int32, ragged_rank=1, row_splits_dtype=tf.int32)
    keys = tf.constant(range(len(rows)) if keys is None else keys, tf.int64)
    return Masking(PIECES, **options)(ids, keys)


def fits(counts, shares):
    return scipy.stats.chisquare(counts, np.multiply(shares, sum(counts))).pvalue > 0.001


def test_rates_positions_and_substitutes_are_as_stated():
    masked = mask([[CLS, *range(WORD, WORD + 100), SEP]] * 4000)
    assert set(masked.positions.row_lengths().numpy()) == {15}
    assert fits(np.bincount(masked.positions.values)[1:], [0.01] * 100)

    shown, originals = masked.ids.values.numpy()[masked.places], masked.originals.values.numpy()
    others = shown[(shown != MASK) & (shown != originals)]
    ordinary = len(PIECES) - len(SPECIAL_TOKENS)
    counts = [np.sum(shown == MASK), len(others), np.sum(shown == originals)]
    assert fits(counts, [0.8, 0.1 - 0.1 / ordinary, 0.1 + 0.1 / ordinary])
    assert fits(np.bincount(others)[SNOW:], [1 / ordinary] * ordinary)


@settings(max_examples=40)
@given(
    rows=st.lists(st.lists(st.integers(0, WORD + 1), max_size=30), max_size=5),
    most=st.integers(1, 4),
    whole_word=st.booleans(),
)
def test_a_row_gets_one_mask_or_more_up_to_the_limit_and_no_special_token(rows, most, whole_word):
    masked = mask(rows, rate=0.3, most=most, whole_word=whole_word)
    assert masked.restored().to_list() == rows
    for row, positions in zip(rows, masked.positions.to_list(), strict=True):
        assert any(token > MASK for token in row) <= len(positions) <= most
        assert all(row[position] > MASK for position in positions)
        assert positions == sorted(set(positions))


def test_a_whole_word_is_chosen_and_treated_as_one():
    masked = mask([[CLS, *[SNOW, BOARD, ING, WORD] * 25, SEP]] * 2000, whole_word=True)
    assert masked.positions.values.shape[0] / 200_000 == pytest.approx(0.15, abs=0.003)
    chosen = np.zeros(2000 * 102, bool)
    chosen[masked.places] = True
    for marks in (chosen, masked.ids.values.numpy() == MASK):
        words = marks.reshape(2000, 102)[:, 1:-1].reshape(-1, 4)[:, :3]
        assert words.any()
        assert (words.all(1) == words.any(1)).all()


def test_masks_depend_on_the_key_and_not_on_other_rows():
    row = list(range(WORD, WORD + 60))
    alone, among = mask([row], [7]), mask([row[:9], row, row], [1, 7, 8])
    assert among.ids.to_list()[1] == alone.ids.to_list()[0] != among.ids.to_list()[2]
