import json

import numpy as np
import pytest
import tensorflow as tf

from schemas.tasks import RerankOptions, RetrieveOptions
from tests import toy
from tests.trainer import stand_ins
from tests.trainer.stand_ins import ask
from trainer.encoders import pretrained
from trainer.tasks.search.embedder import Embedder
from trainer.tasks.search.index.reranker import Reranker

CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUERIES = ["How many people live in Berlin?", "crème brûlée", "vitamin D and bone loss"]
DOCUMENTS = ["Berlin had 3,520,031 inhabitants.", "", "Vitamin D slows the loss of bone. " * 70]


@pytest.fixture(scope="module")
def expected():
    pairs = json.dumps(list(zip(QUERIES, DOCUMENTS, strict=True)))
    return toy.peer("rankers.py", CROSS_ENCODER, toy.MINILM, pairs)


def loaded(options, name, max_length):
    task = stand_ins.task(options, pretrained.find(name), max_length=max_length)
    network = task.network()
    assert task.warm_start(network).new == []
    return task, network


def test_a_cross_encoder_scores_as_in_sentence_transformers(expected):
    model = loaded(RerankOptions(max_windows=1), CROSS_ENCODER, 512)
    scores = ask(*model, query=QUERIES, document=DOCUMENTS)["score"]
    np.testing.assert_allclose(scores, expected["cross"], atol=1e-4)


@pytest.mark.slow
def test_so_does_the_reranker_of_an_index(expected, tmp_path):
    pretrained.find(CROSS_ENCODER).save(str(tmp_path))
    scores = Reranker(str(tmp_path))(tf.constant(QUERIES[:2]), tf.constant(DOCUMENTS[:2]))
    np.testing.assert_allclose(scores, expected["cross"][:2], atol=1e-4)


def test_a_dual_encoder_and_the_miner_embed_as_in_sentence_transformers(expected):
    model = loaded(RetrieveOptions(max_windows=1), toy.MINILM, 256)
    miner = Embedder(pretrained.find(toy.MINILM))
    for ours, theirs in [
        (ask(*model, "query_vectors", query=QUERIES)["vector"], "queries"),
        (ask(*model, "document_vectors", document=DOCUMENTS)["vector"], "documents"),
        (miner.queries(QUERIES), "queries"),
        (miner.documents(DOCUMENTS), "documents"),
    ]:
        np.testing.assert_allclose(ours, expected[theirs], atol=1e-4)
    products = np.multiply(expected["queries"], expected["documents"]).sum(1)
    scores = ask(*model, query=QUERIES, document=DOCUMENTS)["score"]
    np.testing.assert_allclose(scores, products, atol=1e-4)
