"""Published models of every family, by name, at the commit that `transformers` takes."""

import json

import numpy as np
import pytest
import tensorflow as tf

from schemas.tasks import RetrieveOptions
from tests import toy
from tests.trainer import stand_ins
from trainer.encoders import pretrained
from trainer.io.batches import collate
from trainer.layers.draws import deferring
from trainer.layers.noise import Noise

pytestmark = pytest.mark.slow

PLAIN = {"query": "", "document": ""}
MODELS = {
    "distilbert/distilbert-base-uncased": None,
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": None,
    "distilbert/distilroberta-base": None,
    "FacebookAI/xlm-roberta-base": None,
    "answerdotai/ModernBERT-base": None,
    "sentence-transformers/all-mpnet-base-v2": PLAIN,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": PLAIN,
    "intfloat/e5-small-v2": {"query": "query: ", "document": "passage: "},
}


@pytest.fixture(scope="module")
def reference():
    return toy.peer("published.py", json.dumps(MODELS))


@pytest.mark.parametrize("name", MODELS)
def test_states_logits_and_vectors_match(reference, name):
    texts, theirs = reference["texts"], reference["models"][name]
    encoder = pretrained.find(name)
    assert encoder.commit == theirs["commit"]
    model = stand_ins.Model(max_length=256)
    classifier = stand_ins.classify(encoder, {"negative": 1, "positive": 1}, model=model)
    packed = collate(classifier.encode({"text": tf.constant(texts)}))["input"]
    assert packed.ids.numpy().tolist() == theirs["ids"]

    task = classifier
    if prompts := MODELS[name]:
        prefixes = {f"{role}_prefix": text for role, text in prompts.items()}
        task = stand_ins.task(
            RetrieveOptions(**prefixes, saved_length=True), encoder, max_length=256
        )
    with deferring():
        network = stand_ins.started(task)
    states = network.encoder(packed, noise=Noise())
    gaps = np.abs(states - np.array(theirs["tokens"]))
    # ModernBERT amplifies rounding at a few tokens, so that the peer's two kernels disagree too.
    assert gaps.max() < (3 * theirs["rounding"] if "ModernBERT" in name else 1e-4)
    assert gaps.mean() < 1e-5
    if theirs["logits"]:
        np.testing.assert_allclose(network(packed, noise=Noise()), theirs["logits"], atol=1e-4)
    for role in prompts or ():
        vectors = stand_ins.ask(task, network, f"{role}_vectors", **{role: texts})["vector"]
        np.testing.assert_allclose(vectors, theirs[role], atol=1e-4)
