import random

import pytest
import tensorflow as tf

from trainer.tokenizers.learning import count_words, learn_pieces
from trainer.tokenizers.tokenizer import Tokenizer
from trainer.tokenizers.vocabulary import SPECIAL_TOKENS, Normalisation, Vocabulary

DRAW = random.Random(0)
TEXTS = ["".join(DRAW.choices("abcdefghé ", k=200)) + " Protein, 山水" for _ in range(200)]


def test_words_are_counted_as_the_tokenizer_splits_them():
    words = count_words(["Crème, crème 山水"], Normalisation())
    assert words == {"creme": 2, ",": 1, "山": 1, "水": 1}


@pytest.mark.parametrize("size", [10, 300])
def test_the_same_counts_give_the_same_pieces_of_the_size_asked(size):
    words = count_words(TEXTS, Normalisation())
    pieces = learn_pieces(words, size)
    assert (len(set(pieces)), tuple(pieces[:5])) == (size, SPECIAL_TOKENS)
    assert all(learn_pieces(dict(reversed(words.items())), size) == pieces for _ in range(3))


def test_common_words_are_whole_and_no_word_is_unknown():
    pieces = learn_pieces(count_words(TEXTS, Normalisation()), 300)
    ids = Tokenizer(Vocabulary(pieces=pieces))(tf.constant(TEXTS)).ids
    assert "protein" in pieces
    assert pieces.index("[UNK]") not in ids.values.numpy()
