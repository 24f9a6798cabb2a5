"""BERT's token ids and offsets against the tokenizer that `transformers` runs."""

import gzip
import json
import sys

import pytest
import tensorflow as tf
import tokenizers
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st

from tests import toy
from trainer.encoders import pretrained
from trainer.tokenizers.tokenizer import Tokenizer
from trainer.tokenizers.vocabulary import Normalisation, Vocabulary

TRICKY = [
    "",
    " \t\r\n",
    "cat\u0097 nap",
    "ca\u200bt",
    "Crème brûlée",
    "Cre\u0300me",
    "ab山水cd",
    "한국어 ﬁne 5µm … 10⁻³ Straße ＡＢＣ",
    "ΟΔΟΣ İstanbul",
    "\ufeffhi\0 there\ufffd",
    "a[MASK]b [SEP] [mask] [[CLS]] \x06\0\0\0\0\x01",
    "a" * 100,
    "a" * 101 + " b",
    "é" * 100,
    "🙂 don't-stop $5.00",
]


@pytest.fixture(scope="module", params=[toy.MINILM, "google-bert/bert-base-cased"])
def pair(request):
    reference = tokenizers.Tokenizer.from_file(hf_hub_download(request.param, "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    return Tokenizer(pretrained.find(request.param, fetch_weights=False).vocabulary), reference


def assert_same(pair, texts, offsets=True):
    ours, reference = pair
    tokens = ours(tf.constant(texts, tf.string))
    expected = reference.encode_batch(texts, add_special_tokens=False)
    assert tokens.ids.to_list() == [encoding.ids for encoding in expected]
    if offsets:
        rows = zip(tokens.starts.to_list(), tokens.ends.to_list(), strict=True)
        assert [list(zip(*row, strict=True)) for row in rows] == [e.offsets for e in expected]


def test_tricky_texts(pair):
    assert_same(pair, TRICKY)


def test_no_texts(pair):
    assert_same(pair, [])


def test_every_character(pair):
    points = [point for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
    blocks = (points[first : first + 1000] for first in range(0, len(points), 1000))
    assert_same(pair, [" ".join(f"a{chr(p)}b" for p in block) for block in blocks], offsets=False)


def test_all_scifact_abstracts(pair):
    with gzip.open(toy.shared("scifact/corpus.jsonl.gz")) as file:
        assert_same(pair, [f"{row['title']} {row['text']}" for row in map(json.loads, file)])


@given(st.lists(st.text(max_size=30), max_size=4))
def test_random_texts(pair, texts):
    assert_same(pair, texts, offsets=False)


def test_bytes_that_are_not_utf8_are_dropped(pair):
    ours, reference = pair
    assert ours(tf.constant([b"ca\xfft \xe2"])).ids.to_list() == [[reference.token_to_id("cat")]]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["creme", "山", "水"]),
        ({"strip_accents": False}, ["crème", "山", "水"]),
        ({"do_lower_case": False}, ["Crème", "山", "水"]),
        ({"tokenize_chinese_chars": False}, ["creme", "山", "##水"]),
    ],
)
def test_settings(settings, expected):
    pieces = ["[UNK]", "[CLS]", "[SEP]", "creme", "crème", "Crème", "山", "水", "##水", "", "山"]
    tokenizer = Tokenizer(Vocabulary(pieces=pieces, normalisation=Normalisation(**settings)))
    assert [pieces[id_] for id_ in tokenizer(tf.constant(["Crème 山水"])).ids[0]] == expected
