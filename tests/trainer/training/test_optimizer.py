import keras
import numpy as np
import pytest
import tensorflow as tf

from schemas.errors import InputError
from schemas.sections.train import Train
from trainer.training.optimization.optimizer import Optimizer
from trainer.training.optimization.parts import settings_of

RATE = 0.05


def optimizer(variables, **train):
    return Optimizer(variables, settings_of(variables, Train(**{"clip_norm": 0, **train})), RATE)


def draws(count, shape=(4, 3)):
    return list(np.random.default_rng(0).normal(size=(count, *shape)).astype(np.float32))


KERAS = {
    "sgd": ({}, lambda: keras.optimizers.SGD(RATE)),
    "adam": ({}, lambda: keras.optimizers.Adam(RATE, epsilon=1e-8)),
    "adamw": ({"weight_decay": 0.3}, lambda: keras.optimizers.AdamW(RATE, 0.3, epsilon=1e-8)),
    "adagrad": ({"accumulator": 0.7}, lambda: keras.optimizers.Adagrad(RATE, 0.7, 0)),
    "ftrl": ({"l1": 1.5, "l2": 0.4}, lambda: keras.optimizers.Ftrl(RATE, -0.5, 0.1, 1.5, 0.4)),
    "adafactor": ({"weight_decay": 0}, lambda: keras.optimizers.Adafactor(RATE)),
}


@pytest.mark.parametrize("name", KERAS)
def test_each_rule_moves_the_weights_as_that_of_keras_does(name):
    (settings, make_peer), (start, *gradients) = KERAS[name], draws(6)
    ours, theirs = tf.Variable(start), keras.Variable(start)
    own, peer = optimizer({"kernel": ours}, optimizer=name, **settings), make_peer()
    for gradient in gradients:
        own.apply({"kernel": tf.constant(gradient)}, tf.constant(RATE))
        peer.apply([tf.constant(gradient)], [theirs])
    assert np.abs(ours - start).max() > 0.01
    np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-5)


def test_lazy_adamw_is_adamw_on_the_rows_used_and_leaves_the_rest():
    tables = {}
    for name in ("adamw", "lazy_adamw"):
        tables[name] = tf.Variable(tf.ones([3, 2]))
        own = optimizer({"table": tables[name]}, optimizer=name, weight_decay=0.5)
        for scale in (1.0, 0.1):
            values = scale * tf.constant([[1.0, 2], [3, -4], [-3, 1]])
            gradient = tf.IndexedSlices(values, tf.constant([0, 2, 0]), tf.constant([3, 2]))
            own.apply({"table": gradient}, tf.constant(0.1))
    np.testing.assert_allclose(tables["lazy_adamw"][::2], tables["adamw"][::2], rtol=1e-5)
    assert tables["lazy_adamw"][1].numpy().tolist() == [1, 1]
    np.testing.assert_allclose(tables["adamw"][1], 0.95**2, rtol=1e-5)


def test_bert_adam_has_no_bias_correction():
    bias = tf.Variable([0.0])
    optimizer({"b": bias}, optimizer="bert_adam").apply({"b": tf.constant([0.5])}, tf.constant(1.0))
    assert float(bias[0]) == pytest.approx(-0.1 / 0.001**0.5, rel=1e-3)


def test_parts_by_hand():
    names = ["body/0/kernel", "body/1/kernel", "head/bias", "words/table", "other"]
    variables = {name: tf.Variable([0.0]) for name in names}
    parts = {
        "body": {"clip_norm": 1},
        "head/*": {"learning_rate": 10 * RATE},
        "words": {"gradient_scale": 2},
        "oth?r": {"frozen": True},
    }
    own = optimizer(variables, optimizer="sgd", parts=parts)
    gradients = dict(zip(own.variables, tf.constant([[3.0], [4.0], [7.0], [7.0]]), strict=True))
    own.apply(gradients, tf.constant(1.0))
    assert [float(v[0]) for v in variables.values()] == pytest.approx([-0.6, -0.8, -70, -14, 0])


@pytest.mark.parametrize(
    ("parts", "message"),
    [({"hed": {}}, "matches no variable.*head/bias"), ({"*": {"frozen": True}}, "freezes every")],
)
def test_parts_that_cannot_be_meant(parts, message):
    with pytest.raises(InputError, match=message):
        settings_of(["head/bias"], Train(parts=parts))


def test_the_average_by_hand_and_the_latest_weights_after_it():
    weight = tf.Variable([0.0])
    own = optimizer({"w": weight}, optimizer="sgd", average=0.5)
    for gradient in (-3.0, np.inf, -3.0):  # a step that overflows does not count
        own.apply({"w": tf.constant([gradient])}, tf.constant(1.0))
    with own.averaged():
        assert float(weight[0]) == pytest.approx((3 + 2 * 6) / 3)
    assert float(weight[0]) == 6
