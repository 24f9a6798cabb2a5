"""Each loss against a value worked out by hand. Every batch ends in a padding row."""

import math
from math import log

import keras
import numpy as np
import pytest
import tensorflow as tf

from schemas.errors import InputError
from tests.trainer.stand_ins import columns_of, of_case, started
from trainer.io.batches import Items, collate
from trainer.layers.noise import Noise
from trainer.metrics.classification import NO_LABEL

WEIGHT = tf.constant([2.0, 1, 0])
LOGITS = tf.math.log([[0.5, 0.25, 0.25], [0.1, 0.8, 0.1], [0.98, 0.01, 0.01]])
LABEL = tf.constant([0, 1, 2])


def losses(task, batch, **outputs):
    parts = task.losses({"weight": WEIGHT, **batch}, outputs)
    return {name: float(part.reduce()) for name, part in parts.items()}


def logit(probabilities):
    return tf.math.log(tf.constant(probabilities) / (1 - tf.constant(probabilities)))


@pytest.mark.parametrize(
    ("loss", "expected"),
    [("mse", (2 * 1 + 9) / 3), ("mae", (2 * 1 + 3) / 3), ("weighted_mae", (2 * 2 * 1 + 4 * 3) / 3)],
)
def test_regress(tmp_path, loss, expected):
    task, _ = of_case("regress", tmp_path, loss=loss, scale=0.1)
    scaled = tf.constant([3.0, -1, 50])  # the targets are 2 and -4
    found = losses(task, {"label": tf.constant([20.0, -40, 0])}, scaled=scaled)
    assert found == pytest.approx({loss: expected})
    np.testing.assert_allclose(task.answers({"scaled": scaled})["score"], [30, -10, 500])


@pytest.mark.parametrize(("weights", "animal", "tool"), [({"tool": 5}, 1, 5), ("balanced", 3, 3)])
def test_multi_label(tmp_path, weights, animal, tool):
    task, _ = of_case("multi_label", tmp_path, class_weights=weights)
    # The first row has animal, tool and an unseen label; the second has none.
    label = Items(tf.constant([0, 2, -1, 0]), tf.constant([0, 0, 0, -1]))
    logits = logit([[0.8, 0.4, 0.7], [0.1, 0.2, 0.3], [0.9, 0.9, 0.9]])
    first = -(animal * log(0.8) + log(0.6) + tool * log(0.7)) / 3
    expected = (2 * first - log(0.9 * 0.8 * 0.7) / 3) / 3
    assert losses(task, {"label": label}, logits=logits)["cross_entropy"] == pytest.approx(expected)
    answers = task.answers({"logits": logits})
    assert answers["label"].numpy().tolist() == [b"animal,tool", b"", b"animal,food,tool"]
    assert answers["labels"][0].numpy().tolist() == [b"animal", b"tool", b""]


def test_domain_adapt(tmp_path):
    task, _ = of_case("domain_adapt", tmp_path, alpha=0.5)
    batch = {"label": tf.constant([0, NO_LABEL, 1]), "domain": tf.constant([1, 1, 2])}
    expected = {"task": -log(0.5), "domain": -0.5 * (2 * log(0.25) + log(0.8)) / 3}
    assert losses(task, batch, logits=LOGITS, domains=LOGITS) == pytest.approx(expected)


def test_a_step_down_the_gradient_helps_the_domain_head_and_turns_the_encoder_against_it(tmp_path):
    keras.utils.set_random_seed(0)
    task, rows = of_case("domain_adapt", tmp_path, alpha=0.1)
    network, columns = started(task), columns_of(task, rows[:12])
    batch = collate({**task.records(columns, None), "weight": tf.ones(12)})

    def loss():
        return task.losses(batch, task.forward(network, batch, Noise()))["domain"].reduce()

    for name, sign in (("domain/head/kernel", -1), ("pooler/kernel", 1)):
        variable = network.named_variables()[name]
        with tf.GradientTape() as tape:
            before = loss()
        variable.assign_sub(0.01 * tape.gradient(before, variable))
        assert np.sign(loss() - before) == sign


def test_an_unknown_hidden_domain_is_refused(tmp_path):
    with pytest.raises(InputError, match=r'task\.unlabelled: unknown domain "d"'):
        of_case("domain_adapt", tmp_path, unlabelled="d")


@pytest.mark.parametrize(("given", "k"), [(None, log(3) / 2), (2, 2)])
def test_confidence(tmp_path, given, k):
    task, _ = of_case("confidence", tmp_path, k=given, class_weights={"food": 3})
    found = losses(task, {"label": LABEL}, logits=LOGITS, confidence=tf.constant([0.9, 0.4, 0.5]))
    rows = [-log(0.5) * 0.9 + k * 0.1, -log(0.8) * 0.4 + k * 0.6]
    assert sum(found.values()) == pytest.approx((2 * rows[0] + 3 * rows[1]) / 5)


@pytest.mark.parametrize(("progress", "k"), [(0.4, -(2 * log(0.5) + log(0.8)) / 3), (0.5, 0.1)])
def test_while_confidence_warms_up_doubt_costs_the_mean_loss(tmp_path, progress, k):
    task, _ = of_case("confidence", tmp_path, k=0.1)
    batch = {"label": LABEL, "weight": WEIGHT, "progress": tf.fill([3], progress)}
    outputs = {"logits": LOGITS, "confidence": tf.fill([3], 0.25)}
    found = losses(task, batch, **outputs, **task.shared(batch, outputs))
    assert found["doubt"] == pytest.approx(0.75 * k)


def test_two_factor(tmp_path):
    task, _ = of_case("two_factor", tmp_path)
    batch = {"label": tf.constant([1.0, 0, 1])}
    found = losses(task, batch, first=logit([0.8, 0.5, 0.1]), second=logit([0.5, 0.6, 0.1]))
    assert found["cross_entropy"] == pytest.approx(-(2 * log(0.4) + log(0.7)) / 3)

    # In float32 the first product is 0 and the second 1.
    sure = tf.constant([-100.0, 100, 0])
    found = losses(task, batch, first=sure, second=sure)
    assert found["cross_entropy"] == pytest.approx((2 * 200 + 100 - log(2)) / 3)


def test_evidence(tmp_path):
    task, _ = of_case("evidence", tmp_path, class_weights={"food": 3})
    expected = -(2 * log(0.5) + 3 * log(0.8)) / 5
    assert losses(task, {"label": LABEL}, logits=LOGITS) == pytest.approx(
        {"cross_entropy": expected}
    )


def test_multimodal(tmp_path):
    task, _ = of_case("multimodal", tmp_path)
    # A match with its negative, a row that is no match, and padding.
    label = Items(tf.constant([1.0, 0, 0, 0]), tf.constant([0, 0, 1, -1]))
    found = losses(task, {"label": label}, score=logit([0.8, 0.3, 0.4, 0.9]))
    assert found["match"] == pytest.approx(-(2 * log(0.8) + 2 * log(0.7) + log(0.6)) / 5)


def test_the_own_task_of_the_examples(tmp_path):
    task, _ = of_case("own", tmp_path)
    found = losses(task, {"label": tf.constant([3.0, 0, 9])}, log_rate=tf.constant([1.0, 0, 5]))
    assert found["poisson"] == pytest.approx((2 * (math.e - 3) + 1) / 3)
