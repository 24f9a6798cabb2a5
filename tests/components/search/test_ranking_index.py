"""The index's ranking, against a plain implementation of its formula."""

import gzip
import json
import math

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from components.search.index import arrays, passages, validation
from components.search.stores import Judgment, Query
from tests import indexed, toy
from trainer.metrics.ranking import best_first, in_served_order
from trainer.tasks.search.index.ranking import Index
from trainer.tasks.search.index.searcher import Searcher
from trainer.tasks.search.index.terms import suitable_stemming

TEXTS = [text.replace("crème", "creme") for text in indexed.random_texts(60)]
IDS = [f"d{number // 3}" for number in range(45)] + [f"e{number}" for number in range(15)]
VECTORS = np.random.default_rng(0).normal(size=(60, 8)).astype(np.float32)
QUERIES = ["cat", "dog dog soup", "unknown words", "", "axe , the old fox unknown"]
ASKED = np.random.default_rng(1).normal(size=(len(QUERIES), 8)).astype(np.float32)


def table_of(ids, texts, stemming="none"):
    numbers = [ids[:row].count(name) for row, name in enumerate(ids)]
    zeros = np.zeros(len(ids), np.int32)
    columns = {"id": ids, "window": numbers, "passage": texts, "start": zeros, "end": zeros}
    return passages.with_terms(
        pa.table(columns | {"digest": zeros, "text_digest": zeros}), stemming
    )


def search(ids, texts, vectors, weight, top_k, depth=0, rescore=None, queries=QUERIES):
    index = Index(arrays.corpus_arrays(table_of(ids, texts)) | {"vectors": vectors}, "none")
    settings = (tf.fill([len(queries)], float(own)) for own in (top_k, weight, depth))
    searcher = Searcher(index, lambda _: tf.constant(ASKED[: len(queries)]), rescore)
    found = searcher.search(tf.constant(queries, tf.string), *settings)
    return {name: own.numpy() for name, own in found.items()}


def expected_scores(query, vector, weight):
    words = [[word for word in text.split() if word.isalpha()] for text in TEXTS]
    mean, lexical = np.mean(list(map(len, words))), np.zeros(len(words))
    for term in query.split():
        holding = sum(term in own for own in words)
        idf = math.log(1 + (len(words) - holding + 0.5) / (holding + 0.5))
        for row, own in enumerate(words):
            lexical[row] += idf * own.count(term) / (own.count(term) + 0.3 + 0.9 * len(own) / mean)
    dense = VECTORS @ vector - np.mean(VECTORS @ vector)
    return weight * dense / dense.max() + (1 - weight) * lexical / (lexical.max() or 1)


@pytest.mark.parametrize("weight", [0, 0.3, 1])
def test_a_document_scores_as_its_best_window(weight):
    found = search(IDS, TEXTS, VECTORS, weight, 12)
    for row, query in enumerate(QUERIES):
        scores = expected_scores(query, ASKED[row], weight)
        rows = {name: [n for n, own in enumerate(IDS) if own == name] for name in IDS}
        best = {name: max(own, key=lambda n: scores[n]) for name, own in rows.items()}
        hits = best_first(((round(scores[n], 9), name) for name, n in best.items()), 12)
        assert [own.decode() for own in found["ids"][row]] == [name for _, name in hits]
        assert found["scores"][row] == pytest.approx([score for score, _ in hits], abs=1e-5)
        assert [own.decode() for own in found["passages"][row]] == [TEXTS[best[n]] for _, n in hits]


def test_the_reranker_reorders_the_top_and_the_rest_stay_below():
    def shortest_first(_, texts):
        return -100 - tf.cast(tf.strings.length(texts), tf.float32)

    before = search(IDS, TEXTS, VECTORS, 0.5, 9)
    after = search(IDS, TEXTS, VECTORS, 0.5, 9, 5, shortest_first)
    for old, new in zip(before["passages"], after["passages"], strict=True):
        assert list(new) == [*sorted(old[:5], key=len), *old[5:]]
    assert (np.diff(after["scores"]) <= 0).all()
    assert (
        search(IDS, TEXTS, VECTORS, 0.5, 2, 5, shortest_first)["ids"] == after["ids"][:, :2]
    ).all()
    assert (
        search(IDS, TEXTS, VECTORS, 0.5, 9, 0, shortest_first)["scores"] == before["scores"]
    ).all()


@pytest.mark.parametrize(("top_k", "width"), [(1e30, 30), (-3, 1), (math.nan, 1)])
def test_a_request_cannot_ask_for_more_than_there_is(top_k, width):
    found = search(IDS, TEXTS, VECTORS, math.nan, top_k)
    assert found["ids"].shape == (len(QUERIES), width)
    assert np.isfinite(found["scores"]).all()


@pytest.mark.parametrize("text", ["cat", "!"])
def test_one_document_or_no_query_is_answered(text):
    assert search(["a"], [text], VECTORS[:1], 0.5, 10)["scores"][0] == [0.5 * (text == "cat")]
    assert search(["a"], [text], VECTORS[:1], 0.5, 10, queries=[])["ids"].shape[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("language", ["en", "zh"])
def test_bm25_finds_the_paragraph_of_a_question_with_or_without_spaces(language):
    with gzip.open(toy.shared(f"xquad/xquad.{language}.json.gz")) as file:
        paragraphs = [own for page in json.load(file)["data"] for own in page["paragraphs"]]
    texts = [own["context"] for own in paragraphs]
    stemming, ids = suitable_stemming(texts), list(map(str, range(len(texts))))
    held = arrays.corpus_arrays(table_of(ids, texts, stemming))
    index = Index(held | {"vectors": np.zeros((len(ids), 1), np.float32)}, stemming)
    queries = tf.constant([own["qas"][0]["question"] for own in paragraphs])
    zeros = tf.zeros([len(ids)])
    found = index.hits(index.rank(queries, zeros[:, None], zeros, tf.constant(1)))["ids"]
    assert np.mean(found.numpy()[:, 0].astype(str) == ids) > 0.88


def test_a_run_file_sorts_as_the_hits_were_served():
    served = [(2.0, "a"), (2.0, "c"), (2.0, "b"), (2.0, "d"), (1.0, "z")]
    assert [name for _, name in best_first(in_served_order(served), 5)] == list("acbdz")


def test_the_weight_moves_only_as_far_as_the_queries_show():
    noise = np.random.default_rng(0).normal(0, 0.3, (11, 4000))

    def chosen(count):
        curves = zip(validation.WEIGHTS, noise[:, :count], strict=True)
        return validation.choose_weight({w: own - abs(w - 0.9) for w, own in curves}).weight

    assert (chosen(4000), chosen(1)) == (0.9, 0.5)
    assert validation.choose_weight(dict.fromkeys(validation.WEIGHTS, np.ones(9))).weight == 0.5


def test_a_lead_that_chance_explains_is_no_win():
    untrained = np.full(10, 0.5)
    assert not validation.wins(untrained + np.array([0.4, -0.3] * 5), untrained)
    assert validation.wins(untrained + np.array([0.4, 0.1] * 5), untrained)
    assert not validation.wins(untrained, untrained)


def test_validation_cuts_each_synthetic_query_out_of_its_passages():
    texts = {
        "id": ["a b", "a b", "c"],
        "start": [0, 6, 0],
        "passage": ["0123456789", "6789ABCD", "0123"],
    }
    asked = [
        Query("q", "", "", 0, {}, {"a%20b": Judgment(1, 1, "", 0)}, span=span)
        for span in [(1, 3), (8, 11), (12, 13), None]
    ]
    assert validation.without_queries(pa.table(texts), asked) == {0: "034567", 1: "67BD"}
