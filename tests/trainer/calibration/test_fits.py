"""Temperatures, thresholds and prototypes, on simulated rows whose truth is known."""

import numpy as np
import pytest
import scipy.special
import scipy.stats

from trainer.calibration import novelty, thresholds
from trainer.calibration.temperature import fit_temperature


@pytest.mark.parametrize("temperature", [0.1, 1, 3])
@pytest.mark.parametrize("is_multi_label", [False, True])
def test_the_temperature_that_distorted_true_logits_is_found(temperature, is_multi_label):
    draw = np.random.default_rng(0)
    logits = draw.normal(0, 2, (4000, 5))
    if is_multi_label:
        truth = draw.random(logits.shape) < scipy.special.expit(logits)
    else:
        truth = np.eye(5)[(logits + draw.gumbel(size=logits.shape)).argmax(1)]
    found = fit_temperature(logits * temperature, truth.astype(float), is_multi_label)
    assert found == pytest.approx(temperature, rel=0.05)


def test_twenty_right_answers_do_not_make_a_model_certain():
    truth = np.eye(2)[np.arange(20) % 2]
    confidence = scipy.special.expit(3 / fit_temperature(3 * truth, truth))
    assert confidence == pytest.approx(21 / 22, abs=0.01)  # Laplace's rule of succession


@pytest.mark.parametrize(("right", "answered"), [(0, 5), (40, 50), (99, 99)])
def test_the_precision_bound_is_the_exact_binomial_one(right, answered):
    exact = scipy.stats.binomtest(right, answered, alternative="greater").proportion_ci(0.95).low
    bound = thresholds.precision_bound(np.array(right), np.array(answered), 0.95)
    assert bound == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("overconfidence", [0, 0.02])
def test_a_threshold_keeps_its_precision_as_often_as_stated(overconfidence):
    draw, kept, coverages = np.random.default_rng(0), [], []
    population = draw.beta(4, 0.5, 50_000)
    for _ in range(200):
        confidences = draw.choice(population, 600)
        is_right = draw.random(600) < confidences - overconfidence
        cutoff = thresholds.fit_cutoff(confidences, is_right, 0.93, 0.9)
        answered = population[population >= cutoff.threshold]
        kept.append(not cutoff.is_met or answered.mean() - overconfidence >= 0.93)
        coverages.append(cutoff.is_met * len(answered) / len(population))
    assert np.mean(kept) >= 0.87
    ranked = np.sort(population)[::-1] - overconfidence
    possible = (ranked.cumsum() / np.arange(1, len(ranked) + 1) >= 0.93).mean()
    assert 0.75 * possible < np.median(coverages) < possible


def test_a_precision_needs_enough_rows_and_rows_of_equal_confidence_stay_together():
    def cutoff(right, wrong=0):
        is_right = np.arange(right + wrong) < right
        return thresholds.fit_cutoff(np.full(len(is_right), 0.99), is_right, 0.97, 0.95)

    assert thresholds.rows_to_show(0.97, 0.95) == 99
    assert [cutoff(count).is_met for count in (0, 98, 99)] == [False, False, True]
    assert cutoff(500, 100)[1:3] == (600, 500)
    assert not cutoff(500, 100).is_met


def test_each_label_gets_the_threshold_between_its_rows_and_a_rare_one_the_common_one():
    truth = np.zeros((100, 3))
    truth[:60, 0] = truth[:10, 1] = truth[:2, 2] = 1
    logits = np.where(truth > 0, 1, -1) + np.array([2.0, -2.0, -2.0])
    first, second, rare = thresholds.fit_label_thresholds(logits, truth)
    assert (first, second) == pytest.approx(scipy.special.expit([2, -2]), abs=0.04)
    assert rare > 0.7


def test_strangers_fall_below_the_least_similarity_and_the_stated_share_of_ordinary_rows():
    draw = np.random.default_rng(0)
    topics = draw.normal(size=(7, 64))

    def rows(count, first=0, last=6):
        topic = draw.integers(first, last, count)
        return topics[topic] + 0.7 * draw.normal(size=(count, 64)), topic % 2

    prototypes = novelty.fit_prototypes(*rows(120))
    held_out, new, strangers = (
        novelty.similarities(own[0], prototypes) for own in (rows(999), rows(4000), rows(200, 6, 7))
    )
    least = novelty.least_similarity(held_out, 0.05)
    assert (new < least).mean() == pytest.approx(0.05, abs=0.02)
    assert (strangers < least).all()
    assert len(novelty.fit_prototypes(*rows(5000))) <= novelty.MOST_PROTOTYPES
