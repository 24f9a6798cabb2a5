"""What every tokenizer must do. Each kind is compared with the `tokenizers` library."""

import functools
import itertools
import random

import pytest
import tensorflow as tf

from components.release import operations
from tests.trainer.tokenizers import tiny
from trainer.tokenizers import sequences
from trainer.tokenizers.files.tokenizer_json import library_tokenizer
from trainer.tokenizers.kinds import KINDS
from trainer.tokenizers.loading import read_vocabulary, write_tokenizer_files
from trainer.tokenizers.vocabulary import Vocabulary


@pytest.fixture(params=tiny.STYLES)
def style(request):
    return request.param


def rows_of(tokens):
    return [
        list(zip(*row, strict=True)) for row in zip(*(p.to_list() for p in tokens), strict=True)
    ]


@functools.cache
def tokenised(style):
    texts = tiny.mixed_texts(1500)
    return texts, rows_of(tiny.tokenizer(style)(tf.constant(texts)))


def test_every_registered_kind_is_tested():
    assert {tiny.tokenizer(style).vocabulary.kind for style in tiny.STYLES} == set(KINDS)


def test_the_ids_are_the_librarys(style):
    texts, rows = tokenised(style)
    expected = tiny.reference(style).encode_batch(texts, add_special_tokens=False)
    for text, row, encoding in zip(texts, rows, expected, strict=True):
        assert [token[0] for token in row] == encoding.ids, ascii(text)


def test_offsets_rise_within_the_text_and_cover_its_letters(style):
    for text, row in zip(*tokenised(style), strict=True):
        assert all(0 <= start <= end <= len(text) for _, start, end in row), ascii(text)
        assert all(a[1] <= b[1] and a[2] <= b[2] for a, b in itertools.pairwise(row)), ascii(text)
        covered = {place for _, start, end in row for place in range(start, end)}
        assert covered >= {n for n, letter in enumerate(text) if letter.isalnum()}, ascii(text)


def test_a_words_token_spans_the_word_without_its_space(style):
    text = "the red crème  山水 fox"
    [row] = rows_of(tiny.tokenizer(style)(tf.constant([text])))
    spans = [text[start:end] for _, start, end in row if text[start:end].strip()]
    assert "".join(spans) == text.replace(" ", "")
    assert (spans[1], spans[-1]) == ("red", "fox")


def test_a_text_does_not_depend_on_its_batch(style):
    texts, rows = tokenised(style)
    for number in random.Random(0).sample(range(len(texts)), 30):
        assert rows_of(tiny.tokenizer(style)(tf.constant([texts[number]]))) == [rows[number]]
    assert rows_of(tiny.tokenizer(style)(tf.constant([], tf.string))) == []


def test_a_byte_that_is_not_utf8_reads_as_the_replacement_character(style):
    ids = tiny.tokenizer(style)(tf.constant([b"ca\xfft", "ca\ufffdt"])).ids.to_list()
    assert ids[0] == ids[1] != []


def test_long_words_have_the_librarys_ids(style):
    draw = random.Random(0)
    texts = ["a" * 1000, "".join(draw.choices("abert山", k=70_000)), " " * 1000 + "a"]
    expected = tiny.reference(style).encode_batch(texts, add_special_tokens=False)
    assert tiny.tokenizer(style)(tf.constant(texts)).ids.to_list() == [e.ids for e in expected]


@pytest.mark.parametrize(("count", "max_length"), [(1, 6), (2, 8), (2, 9)])
def test_inputs_are_joined_and_truncated_as_by_the_library(style, count, max_length):
    ours, reference = tiny.tokenizer(style), tiny.reference(style)
    texts = [" ".join(tiny.WORDS[:words]) for words in range(8)]
    rows = list(itertools.product(texts, repeat=count))
    parts = [ours(tf.constant(column)).ids for column in zip(*rows, strict=True)]
    is_cut = [len(reference.encode(*row).ids) > max_length for row in rows]
    assert sequences.is_cut(parts, max_length, ours).numpy().tolist() == is_cut

    reference.enable_truncation(max_length)
    expected = [reference.encode(*row) for row in rows]
    joined = sequences.join(ours, parts, max_length)
    assert joined.ids.to_list() == [encoding.ids for encoding in expected]
    assert joined.segments.to_list() == [encoding.type_ids for encoding in expected]
    last = expected[-1].sequence_ids
    assert (ours.overhead(count), ours.leading(count)) == (last.count(None), last.index(0))
    numbered = sequences.join(ours, parts, max_length, number_parts=True).segments.to_list()[-1]
    assert numbered == list(itertools.accumulate((part or 0 for part in last), max))


def test_word_edges_give_berts_words(style):
    ours, text = tiny.tokenizer(style), "the catsaw,foxer owl 山"
    [row] = rows_of(ours(tf.constant([text])))
    edges, words = ours.word_edges, []
    for before, (id_, start, end) in zip([None, *row], row, strict=False):
        if before and edges.is_open[before[0]] and edges.continues[id_]:
            words[-1][1] = end
        else:
            words.append([start, end])
    found = [text[start:end] for start, end in words if start < end]
    assert found == ["the", "catsaw", ",", "foxer", "owl", "山"]


def test_special_ids_and_spellings(style):
    ours, named = tiny.tokenizer(style), tiny.STYLES[style][1]
    ids = {role: tiny.reference(style).token_to_id(token) for role, token in named.items()}
    assert (ours.unknown_id, ours.pad_id, ours.mask_id) == (ids["unk"], ids["pad"], ids["mask"])
    assert set(ours.is_special.nonzero()[0]) == set(ids.values())
    [row] = ours(ours.with_own_masks(tf.constant(["a fox [MASK]"]))).ids.to_list()
    assert [ours.spellings[id_] for id_ in row] == ["a", "fox", named["mask"]]


def test_it_is_stored_and_written_back_whole(style, tmp_path):
    vocabulary = tiny.tokenizer(style).vocabulary
    assert Vocabulary.model_validate_json(vocabulary.model_dump_json()) == vocabulary
    write_tokenizer_files(vocabulary, str(tmp_path))
    assert read_vocabulary(str(tmp_path)) == vocabulary
    texts, rows = tokenised(style)
    written = library_tokenizer(vocabulary).encode_batch(texts, add_special_tokens=False)
    assert [encoding.ids for encoding in written] == [[token[0] for token in row] for row in rows]


def test_its_operations_are_in_every_tensorflow_serving(style):
    function = tf.function(tiny.tokenizer(style), autograph=False)
    graph = function.get_concrete_function(tf.TensorSpec([None], tf.string)).graph.as_graph_def()
    nodes = [*graph.node, *(node for own in graph.library.function for node in own.node_def)]
    used = {node.op for node in nodes}
    foreign = {name for name in used if not hasattr(tf.raw_ops, name)}
    assert "RegexSplitWithOffsets" in foreign <= set(operations._TEXT.split())
    assert not used & {"PyFunc", "EagerPyFunc", "HashTableV2", *operations._NEWER.split()}
