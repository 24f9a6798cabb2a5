"""`evidence`'s defaults, its order of claim and piece, and its linear classifier."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from schemas.sections.model import DEFAULT_ENCODER
from schemas.sections.train import Train
from schemas.spec.root import Spec
from schemas.tasks.evidence import ENTAILMENT_ENCODER
from tests import toy
from tests.trainer.stand_ins import ask, of_case, records_of, started
from trainer.io.batches import collate
from trainer.layers.noise import Noise
from trainer.tasks.evidence import linear
from trainer.training.linear_fit import start_from_fit
from trainer.training.step import Learner


@pytest.mark.parametrize(
    ("keys", "encoder", "is_linear"),
    [
        ({}, ENTAILMENT_ENCODER, True),
        ({"layers": 1}, ENTAILMENT_ENCODER, False),
        ({"hidden": 64}, ENTAILMENT_ENCODER, False),
        ({"reading": "apart"}, DEFAULT_ENCODER, True),
        ({"vector_shape": 4}, DEFAULT_ENCODER, False),
    ],
)
def test_the_keys_choose_the_encoder_and_the_network(keys, encoder, is_linear):
    given = {"name": "a", "task": {"type": "evidence", **keys}, "data": {"train": "a.csv"}}
    spec = Spec.model_validate(given)
    assert (spec.model.encoder, spec.task.is_linear) == (encoder, is_linear)
    assert Spec.model_validate(spec.model_dump(mode="json")).task == spec.task


def test_an_entailment_model_reads_the_evidence_as_its_premise(tmp_path):
    plain, _ = of_case("evidence", tmp_path)
    config = plain.config.model_copy(update={"id2label": {0: "neutral", 1: "ENTAILMENT"}})
    context = replace(plain.context, start=replace(plain.context.encoder, config=config))

    def vectors(task, claim, evidence):
        columns = {"claim": tf.constant([claim]), "evidence": tf.constant([evidence])}
        return task.encode(columns)["vectors"].values

    entailing = type(plain)(plain.options, context)
    expected = vectors(plain, "red owl", "a cat")
    np.testing.assert_allclose(vectors(entailing, "a cat", "red owl"), expected, atol=1e-6)


def test_the_fit_learns_a_label_that_only_one_piece_tells_and_weighs_that_piece_most(tmp_path):
    task, _ = of_case("evidence", tmp_path, reading="apart")
    rows = [
        {"id": str(n), "claim": other["text"], "label": label}
        | {"evidence": "\n".join(np.roll([toy.TOPICS[label][0], "the", "is"], n // 3))}
        for n, (other, label) in enumerate(zip(toy.rows(90), task.labels * 30, strict=True))
    ]
    learner = Learner(task, Train(precision="float32"), steps=1)
    records = records_of(task, rows[18:], tmp_path)
    assert "for 72 rows" in start_from_fit(task, learner, records, tmp_path)
    assert set(learner.optimizer.variables) == {"head/kernel", "head/bias"}
    asked = {role: [row[role] for row in rows[:18]] for role in ("claim", "evidence")}
    found = ask(task, learner.network, **asked)
    assert found["label"].tolist() == [row["label"].encode() for row in rows[:18]]
    assert np.mean(found["weights"].argmax(1) == np.arange(18) // 3 % 3) > 0.8


def test_the_pooled_vectors_are_the_claim_and_the_mean_and_maximum_of_the_pieces(tmp_path):
    task, _ = of_case("evidence", tmp_path)
    columns = {"claim": tf.constant(["a cat", "owl"]), "evidence": tf.constant(["dog\n\nred", ""])}
    features = task.encode(columns)
    pooled = task.forward(started(task), collate(features), Noise())["pooled"]
    claims, pieces = features["claim"].values, np.reshape(features["vectors"][0][1:], (2, -1))
    np.testing.assert_allclose(pooled[0], [*claims[0], *pieces.mean(0), *pieces.max(0)], atol=1e-6)
    np.testing.assert_array_equal(pooled[1], [*claims[1], *[0] * pieces.size])


def test_labels_that_are_noise_get_the_strongest_penalty_and_clean_ones_the_weakest():
    draw = np.random.default_rng(0)
    pooled = np.float32(np.c_[draw.normal(size=(200, 20)), np.zeros((200, 20))])
    labels = draw.integers(2, size=200), 1 * (pooled[:, 0] > 0)
    fits = [linear.fit(pooled, np.eye(2)[own], np.ones(200), 20) for own in labels]
    assert [own.inverse_penalty for own in fits] == [0.3, 30]
    assert not fits[0].variables["scale"][20:].any()
