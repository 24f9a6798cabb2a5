"""BM25's terms, which one graph makes of documents and of queries."""

import random
import re

import pytest
import tensorflow as tf
from nltk.stem.porter import PorterStemmer

from tests import toy
from trainer.tasks.search.index import porter
from trainer.tasks.search.index.terms import suitable_stemming, terms


def of(texts, stemming="english"):
    found = terms(tf.constant(texts, tf.string), stemming).to_list()
    return [" ".join(own.decode() for own in row) for row in found]


def test_the_stemmer_agrees_with_nltk_on_real_and_made_up_words():
    prose = " ".join(page.read_text("utf-8") for page in (toy.ROOT / "docs").rglob("*.md"))
    words, draw = set(re.findall("[a-z]+", prose.lower())), random.Random(0)
    ends = ["", "s", "ies", "ed", "eed", "ing", "y", "ational", "ization", "ion", "e", "ll", "ness"]
    for _ in range(3000):
        stem = "".join(draw.choices("aeiybtslzpw", k=draw.randint(1, 6)))
        words.add(stem + "".join(draw.choices(ends, k=2)))
    words, reference = sorted(words), PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS)
    stems = [own.decode() for own in porter.stem(tf.constant(words)).numpy()]
    assert dict(zip(words, stems, strict=True)) == {own: reference.stem(own) for own in words}


@pytest.mark.parametrize(
    ("text", "stemming", "expected"),
    [
        ("How do I rotate the keys?", "english", "rotat kei"),
        ("ROTATING a key's", "english", "rotat kei"),
        ("We’d say vitamin D isn't in T cells", "english", "sai vitamin d isn t cell"),
        ("the US's plan for O'Donnell", "english", "us plan o donnel"),
        ("Crème cre\u0300me \uff23REME", "none", "creme creme creme"),
        ("task.max_windows=4", "none", "task max windows 4"),
        ("Straße STRASSE", "none", "strasse strasse"),
        ("Schlüsseln Schlüssel E10234 die", "prefix", "schlu schlu e10234 die"),
        ("ключами ключах", "prefix", "ключа ключа"),
        ("किताबें", "none", "किताबें"),
        ("用GPU训练。模型", "english", "gpu 用 训 训练 练 模 模型 型"),
        ("タワー", "prefix", "タ タワ ワ ワー ー"),
        ("ดีมาก", "prefix", "ดี ดีม ม มา า าก ก"),
        (b"broken\xffbyte\x00zero", "none", "broken byte zero"),
        ("?! the", "english", ""),
    ],
)
def test_terms(text, stemming, expected):
    assert of([text], stemming) == [expected]


def test_a_texts_terms_do_not_depend_on_its_neighbours():
    texts = ["山", "水 cats", "", "the", "山水"]
    assert of(texts) == [of([text])[0] for text in texts] == ["山", "cat 水", "", "", "山 山水 水"]
    assert of([]) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Rotate the key of a service that you own.", "english"),
        ("Was in der Datei steht, ist also an a gebunden.", "prefix"),
        ("如何更换密钥", "prefix"),
        ("", "prefix"),
    ],
)
def test_only_english_is_stemmed_as_english(text, expected):
    assert suitable_stemming([text]) == expected
