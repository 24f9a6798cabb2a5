"""The trivial answers of each kind of task, and whether a model beats them."""

import itertools

import numpy as np
import pytest
import sklearn.dummy
import sklearn.metrics

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.trivial import beats_trivial
from tests.components.evaluation.answers import gate_of, verdict
from trainer.metrics.language import LanguageMetrics
from trainer.metrics.masked_lm import MaskedLmMetrics
from trainer.metrics.multi_label import MultiLabelMetrics
from trainer.metrics.ranking import RankingMetrics
from trainer.metrics.regression import RegressionMetrics

RULE = {"metric": "accuracy", "beats_trivial": True}


def test_the_commonest_label_is_scikit_learns_dummy():
    truth = ["a"] * 10 + ["b"] * 60 + ["c"] * 30
    sample, dummy = gate_of(truth, truth).overall, sklearn.dummy.DummyClassifier().fit(truth, truth)
    [values] = map(sample.metrics.measure, sample.metrics.trivial(sample.candidate).values())
    answers = dummy.predict(truth)
    assert values["accuracy"] == 0.6
    assert values["auc"] == 0.5
    assert values["f1_macro"] == pytest.approx(
        sklearn.metrics.f1_score(truth, answers, average="macro")
    )
    assert values["log_loss"] == pytest.approx(
        sklearn.metrics.log_loss(truth, dummy.predict_proba(truth))
    )


def test_guessing_seldom_passes_and_a_constant_never_does():
    draw, truth = np.random.default_rng(0), ["a", "b"] * 30
    guesses = [draw.choice(["a", "b"], 60).tolist() for _ in range(100)]
    assert sum(verdict(gate_of(truth, own), RULE)[0] for own in guesses) <= 7
    assert verdict(gate_of(truth, ["b"] * 60), RULE)[1].endswith(
        "accuracy is 0.5000, which is no better than the commonest label (0.5000)"
    )


def test_a_good_model_passes_on_few_rows_and_the_rule_leaves_the_default_gate_on():
    assert verdict(gate_of(list("aabbc"), list("aabba")), RULE)[0]
    truth = ["a", "b"] * 100
    passes, reason = verdict(gate_of(truth, ["a"] * 40 + truth[40:], truth), RULE)
    assert (passes, "significantly worse" in reason, "is better than" in reason) == (0, 1, 1)


def test_answering_the_median_beats_the_mean_and_is_still_trivial():
    labels = np.random.default_rng(0).lognormal(sigma=2, size=500)
    answers = np.column_stack([labels, np.full(500, np.median(labels))])
    sample = Sample(RegressionMetrics(["mae", "pearson"]), answers, None)
    check = beats_trivial(sample, "mae", "lower", "row")
    assert (check.passed, "than the median" in check.reason) == (False, True)
    assert beats_trivial(sample, "pearson", "higher", "row") is None


def test_no_constant_set_of_labels_beats_the_trivial_one():
    metrics = MultiLabelMetrics(["f1_micro"], list("abcd"), 0.5)
    truth = np.random.default_rng(0).random((200, 4)) < [0.05, 0.4, 0.3, 0.1]

    def observed(chosen):
        return np.hstack([np.zeros((200, 2)), truth, *[np.tile(chosen, (200, 1))] * 2])

    best = max(
        metrics.measure(observed(own))["f1_micro"] for own in itertools.product([0, 1], repeat=4)
    )
    [trivial] = metrics.trivial(observed([0] * 4)).values()
    assert metrics.measure(trivial)["f1_micro"] == pytest.approx(best)


def test_a_random_guess_at_masked_pieces():
    metrics = MaskedLmMetrics(["masked_lm_loss", "masked_lm_accuracy"], vocabulary_size=100)
    [trivial] = metrics.trivial(np.array([[1.0, 2, 3, 0, 0], [4, 0, 7, 0, 0]])).values()
    assert list(metrics.measure(trivial).values()) == pytest.approx([np.log(100), 0.01])


@pytest.mark.parametrize("depth", [6, 3])
@pytest.mark.parametrize("grades", [[2, 1, 0], [1], [0], [1] * 6])
def test_a_random_order_is_the_mean_over_all_orders(grades, depth):
    names = ["ndcg@2", "ndcg", "map", "map@2", "mrr", "mrr@2", "recall@4", "precision@10"]
    metrics = RankingMetrics(names)
    judgments = dict(zip("abcdef", grades, strict=False)) | {"never ranked": 1}
    orders = [
        metrics.of_query([(-rank, name) for rank, name in enumerate(order[:depth])], judgments)
        for order in itertools.permutations("abcdef")
    ]
    expected = metrics.of_random_order(grades, judgments, 6, depth)
    assert expected == pytest.approx(np.mean(orders, 0))


def test_a_language_model_that_guesses_is_trivial_however_few_bits_a_byte_it_takes():
    words = np.full(50, 20.0)
    loss = words * np.log(10_000)
    guessing = np.column_stack([loss, words, loss / np.log(2), 5 * words])
    metrics = LanguageMetrics(["bits_per_byte"], vocabulary_size=10_000)
    for factor, passes in [(1, False), (0.8, True)]:
        sample = Sample(metrics, guessing * [factor, 1, factor, 1], None)
        assert beats_trivial(sample, "bits_per_byte", "lower", "row").passed == passes
