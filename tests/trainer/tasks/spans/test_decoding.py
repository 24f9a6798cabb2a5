"""Words, windows and decoding, against exhaustive searches in plain Python."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from schemas.spans import spans_of_tags, tag_names
from tests.trainer.stand_ins import small_encoder
from trainer.tasks.spans import decoding
from trainer.tasks.spans.reading import read
from trainer.tasks.spans.words import find_words
from trainer.tokenizers.tokenizer import Tokenizer

TAGS = tag_names("xy")


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return Tokenizer(small_encoder(tmp_path_factory.mktemp("encoder")).vocabulary)


def is_valid(tags, scheme):
    bound = "I" if scheme == "iob2" else "B"
    pairs = itertools.pairwise(["O", *(TAGS[tag] for tag in tags)])
    return all(later[0] != bound or earlier[1:] == later[1:] for earlier, later in pairs)


@pytest.mark.parametrize("scheme", ["iob2", "iob1"])
def test_each_row_gets_the_likeliest_valid_tags_and_their_entities(scheme):
    draw = np.random.default_rng(0)
    lengths = draw.integers(0, 5, 25)
    rows = np.repeat(np.arange(25, dtype=np.int32), lengths)
    logits = draw.normal(0, 2, (len(rows), len(TAGS))).astype(np.float32)
    tags = decoding.best_tags(tf.constant(logits), tf.constant(rows), scheme).numpy()
    assert (tags != logits.argmax(1)).any()
    spans = []
    for first, length in zip(np.cumsum(lengths) - lengths, lengths, strict=True):
        paths = itertools.product(range(len(TAGS)), repeat=length)
        best = max(
            (path for path in paths if is_valid(path, scheme)),
            key=lambda path: sum(logits[first + n, tag] for n, tag in enumerate(path)),
        )
        assert tuple(tags[first : first + length]) == best
        own = spans_of_tags(TAGS[tag] for tag in best)
        spans += [(first + start, first + end - 1, "xy".index(name)) for start, end, name in own]
    found = decoding.entities(tf.constant(logits), tf.constant(tags), tf.constant(rows))
    assert list(zip(*(own.numpy() for own in found[:3]), strict=True)) == spans
    chances = (np.exp(logits) / np.exp(logits).sum(1, keepdims=True))[range(len(tags)), tags]
    np.testing.assert_allclose(found.scores, [chances[a : b + 1].mean() for a, b, _ in spans], 1e-5)


def test_the_best_span_stays_within_its_window_its_words_and_its_length():
    draw = np.random.default_rng(1)
    owners = np.repeat(np.arange(20, dtype=np.int32), 9)
    logits = draw.normal(0, 2, (180, 2)).astype(np.float32)
    offsets = np.where(draw.random((180, 2)) < 0.8, np.arange(180)[:, None], -1).astype(np.int32)
    found = decoding.best_spans(*map(tf.constant, (logits, offsets, owners, range(0, 180, 9))), 3)
    for window in range(20):
        tokens = range(9 * window, 9 * window + 9)
        pairs = [(a, b) for a in tokens for b in tokens if 0 <= b - a < 3]
        pairs = [(a, b) for a, b in pairs if offsets[a, 0] >= 0 and offsets[b, 1] >= 0]
        a, b = max(pairs, key=lambda pair: logits[pair[0], 0] + logits[pair[1], 1])
        assert (found.starts[window], found.ends[window]) == (a, b)
        totals = np.exp(logits[tokens]).sum(0).prod()
        chance = np.exp(logits[a, 0] + logits[b, 1]) / totals
        assert float(found.chances[window]) == pytest.approx(chance, 1e-4)


@pytest.mark.parametrize(("threshold", "ends"), [(None, [4, 6]), (0.0, [4, 0]), (3.5, [0, 0])])
def test_a_span_must_lead_the_lowest_null_logits_by_the_threshold(threshold, ends):
    columns = [1, 3, 5], [2, 4, 6], [1.0, 4.0, 2.0], [0.5] * 3, [1.0, 9.0, 3.0], [0.25] * 3
    found = decoding.Candidates(*map(tf.constant, columns))
    _, end, score = decoding.best_answers(found, tf.constant([0, 0, 1]), 2, threshold)
    assert end.numpy().tolist() == ends
    assert score.numpy().tolist() == [0.5 if own else 0.25 for own in ends]


@pytest.mark.parametrize("stride", [None, 1, 3, 100])
@pytest.mark.parametrize("has_questions", [False, True])
def test_every_token_is_central_in_exactly_one_window(tokenizer, stride, has_questions):
    lengths = [0, 1, 7, 8, 9, 30, 0, 13]
    texts = tf.RaggedTensor.from_row_lengths(100 + tf.range(sum(lengths)), tf.constant(lengths))
    asked = tf.ragged.constant([[7] * (n % 4) for n in range(8)], row_splits_dtype=tf.int32)
    reading = read(tokenizer, texts, 10, stride, asked if has_questions else None)
    ids, sources = reading.inputs.ids.values.numpy(), reading.sources.numpy()
    assert max(reading.inputs.ids.row_lengths()) == 10
    assert np.where(ids >= 100, ids - 100, -1).tolist() == sources.tolist()
    assert sources[reading.is_central].tolist() == list(range(sum(lengths)))


def words_of(tokenizer, texts, *arguments):
    found = find_words(tf.constant(texts), tokenizer(tf.constant(texts)), *arguments)
    spans = list(zip(*(own.numpy() for own in found[:3]), strict=True))
    return [[text[a:b] for row, a, b in spans if row == n] for n, text in enumerate(texts)]


def test_words_keep_their_marks_and_end_at_punctuation_and_at_each_text(tokenizer):
    texts = ["cats", "dogs, cre\u0300me\u0301!", "", " 😀 山水 owl-fox\u200b\n"]
    assert words_of(tokenizer, texts) == [
        ["cats"],
        ["dogs", ",", "cre\u0300me\u0301", "!"],
        [],
        ["😀", "山", "水", "owl", "-", "fox"],
    ]
    assert words_of(tokenizer, ["my cats"], False) == [["my", "cat", "s"]]


def test_given_words_replace_the_usual_ones_in_their_own_row_only(tokenizer):
    given = tf.constant([[[0, 7], [8, 15]], [[0, 0], [0, 0]]])
    found = words_of(tokenizer, ["owl-fox old dog", "owl-fox"], True, given)
    assert found == [["owl-fox", "old dog"], ["owl", "-", "fox"]]
