"""The encoder, the head and whole training steps against `transformers`."""

import json

import numpy as np
import pytest
import tensorflow as tf

from schemas.sections.model import Model
from schemas.sections.train import Train
from tests import toy
from tests.trainer.stand_ins import classify
from trainer.encoders import pretrained
from trainer.encoders.pooling import PooledEncoder
from trainer.io.batches import collate
from trainer.layers.noise import Noise
from trainer.training.distribution.feed import WorkerBatch
from trainer.training.step import Learner

ROLES = ("text", "text_pair", "label")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    result = toy.peer("references.py", folder, json.dumps(toy.PIECES), toy.MINILM)
    columns = {"text": tf.constant(result["texts"]), "text_pair": tf.constant(result["pairs"])}
    return {**result, "columns": columns, "sources": {"toy": str(folder), "real": toy.MINILM}}


@pytest.mark.parametrize("which", ["toy", "real"])
def test_outputs_match(reference, which):
    task = classify(pretrained.find(reference["sources"][which]), roles=ROLES)
    network = PooledEncoder(task.config, "pooler")
    assert task.warm_start(network).new == []
    packed, expected = collate(task.encode(reference["columns"]))["input"], reference[which]

    assert packed.ids.numpy().tolist() == expected["ids"]
    np.testing.assert_allclose(
        network.encoder(packed, noise=Noise()), expected["tokens"], atol=1e-4
    )
    np.testing.assert_allclose(network(packed, noise=Noise()), expected["pooled"], atol=1e-4)


def test_a_stored_head_loads_in_the_order_of_the_sorted_labels(reference):
    task = classify(pretrained.find(reference["sources"]["toy"]), roles=ROLES)
    network = task.network()
    assert task.warm_start(network).new == []
    logits = task.forward(network, collate(task.encode(reference["columns"])), Noise())["logits"]
    np.testing.assert_allclose(
        logits, np.array(reference["toy"]["logits"])[:, [1, 2, 0]], atol=1e-4
    )


def test_a_head_for_other_labels_and_a_fresh_pooler_start_new(reference):
    encoder = pretrained.find(reference["sources"]["toy"])
    task = classify(encoder, counts={"a": 1, "b": 1, "c": 1})
    start = task.warm_start(task.network())
    assert sorted(start.new) == start.unused == ["head/bias", "head/kernel"]
    task = classify(encoder, model=Model(pooling="fresh"))
    assert {name.split("/")[0] for name in task.warm_start(task.network()).new} == {
        "pooler",
        "head",
    }


def test_training_steps_match_pytorch(reference):
    encoder = pretrained.find(reference["sources"]["toy"])
    task = classify(encoder, roles=ROLES, model=Model(dropout=0))
    columns = {**reference["columns"], "label": tf.constant(["animal", "animal", "tool", "food"])}
    batch = collate({**task.records(columns, None), "weight": tf.ones(4)})
    train = Train(optimizer="adamw", weight_decay=0.5, precision="float32")
    learner = Learner(task, train)

    steps = [
        learner.learn(WorkerBatch([batch], [len(batch["weight"])]), number, 0.01)
        for number in range(4)
    ]
    ours = [[float(step["loss"]), float(step["gradient_norm"])] for step in steps]
    np.testing.assert_allclose(ours, reference["toy"]["steps"], rtol=1e-3)
