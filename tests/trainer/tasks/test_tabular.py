import numpy as np
import pytest
import tensorflow as tf

from schemas.sections.train import Train
from schemas.tasks import TabularOptions
from tests.trainer.stand_ins import ask, on_rows, records_of, shares
from trainer.layers.noise import Noise
from trainer.training.loop import Training
from trainer.training.step import Learner


def table(count=400):
    """The label is whether `pet` and `town` agree, which no sum of the two can tell."""
    draw = np.random.default_rng(0)
    for number in range(count):
        pet, town = draw.choice(2, 2, p=[0.7, 0.3])
        age = float("nan") if number % 10 == 0 else float(draw.uniform(0, 80))
        row = {"pet": ["cat", "dog"][pet], "town": ["Ayr", "Ely"][town], "age": age}
        yield {
            "id": str(number),
            **row,
            "label": "ny"[int(pet == town)],
            "cost": 1000.0 + 50 * int(pet),
        }


ROWS = list(table())


def made(folder, **options):
    options = TabularOptions(numbers=["age"], categories=["pet", "town"], buckets=4, **options)
    task = on_rows(options, ROWS)
    settings = {"epochs": 30, "learning_rate": 0.2, "precision": "float32"}
    train = Train(**options.defaults["train"] | settings)
    return task, Learner(task, train), train, records_of(task, ROWS, folder)


def trained(folder, **options):
    task, learner, train, records = made(folder, **options)
    Training(learner, train, records, None, str(folder)).run()
    return lambda **columns: ask(task, learner.network, **columns)


FOUR = {"pet": ["cat", "cat", "dog", "dog"], "town": ["Ayr", "Ely"] * 2, "age": [30.0] * 4}


def test_the_baseline_learns_the_prior(tmp_path):
    prior = np.mean([row["label"] == "y" for row in ROWS])
    assert prior > 0.55
    answers = trained(tmp_path, model="baseline")(**FOUR)
    np.testing.assert_allclose(answers["probabilities"][:, 1], prior, atol=0.01)


@pytest.mark.parametrize(
    ("options", "is_able"),
    [
        ({"model": "linear"}, False),
        ({"model": "linear", "crosses": [["pet", "town"]]}, True),
        ({"model": "dnn"}, True),
    ],
)
def test_a_cross_or_depth_learns_what_a_sum_cannot(tmp_path, options, is_able):
    labels = trained(tmp_path, **options)(**FOUR)["label"]
    assert (labels.tolist() == [b"y", b"n", b"n", b"y"]) == is_able


def test_scores_are_in_the_targets_units(tmp_path):
    scores = trained(tmp_path, model="linear", targets=["cost"])(**FOUR)["score"]
    np.testing.assert_allclose(scores, [1000, 1000, 1050, 1050], atol=3)


def test_each_part_of_wide_deep_moves_only_under_its_own_optimizer(tmp_path):
    task, learner, _, records = made(tmp_path, hidden=[8])
    [share] = shares(learner, records, len(ROWS))
    copies = task.network()
    expected = copies.named_variables()
    for name, variable in learner.variables.items():
        expected[name].assign(variable)
    # FTRL and Adagrad differ only from weights that FTRL did not put there.
    for variables in (expected, learner.variables):
        variables["wide/numbers"].assign([[1.0, -1.0]])
    peers = {
        "wide": tf.compat.v1.train.FtrlOptimizer(0.2),
        "": tf.compat.v1.train.AdagradOptimizer(0.2),
    }
    for step in range(2):
        learner.learn(share, step, 0.2)
        with tf.GradientTape() as tape:
            outputs = task.forward(copies, share.parts[0], Noise())
            loss = 128 * task.losses(share.parts[0], outputs)["cross_entropy"].reduce()
        for name, gradient in tape.gradient(loss, expected).items():
            peers["wide" if name.startswith("wide/") else ""].apply_gradients(
                [(gradient, expected[name])]
            )
    for name, variable in learner.variables.items():
        np.testing.assert_allclose(variable, expected[name], atol=1e-4, err_msg=name)


def test_unseen_categories_and_missing_numbers_are_answered(tmp_path):
    answer = trained(tmp_path, crosses=[["pet", "age"]])
    odd = {"pet": ["emu", "", "\0", " CAT "], "town": ["?", "x" * 999, "\n", "ayr"]}
    answers = answer(**odd, age=[np.nan, np.inf, -1e30, 30.0])["probabilities"]
    np.testing.assert_allclose(answers.sum(1), 1, 1e-5)
    np.testing.assert_allclose(answers[3], answer(**FOUR)["probabilities"][0], 1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name its columns"),
        ({"numbers": ["Net pay"], "categories": ["net-pay"]}, "count as one column"),
        ({"numbers": ["age", "size"], "crosses": [["age", "sise"]]}, 'Did you mean "size"'),
    ],
)
def test_columns_that_cannot_be_meant(options, message):
    with pytest.raises(ValueError, match=message):
        TabularOptions(**options)
