import math

import numpy as np
import pytest

from components.evaluation.gate.abstention import precision_check, precision_warnings
from components.evaluation.gate.bootstrap import Sample
from schemas.artifacts.calibration import Abstention, Calibration
from schemas.tasks.classify import Abstain
from trainer.metrics.classification import UNSEEN, AbstentionMetrics

METRICS = AbstentionMetrics(["accuracy", "ece", "coverage", "answered_accuracy"])


def observed(labels, first, abstained=None):
    answers = {"probabilities": np.array([[p, 1 - p] for p in first])}
    answers |= {} if abstained is None else {"abstained": np.array(abstained, bool)}
    return METRICS.observe({"label": np.array(labels)}, answers)


def test_metrics_and_curves_by_hand():
    rows = observed([0, 0, UNSEEN, 1], [0.9, 0.9, 0.7, 0.55], [0, 0, 0, 1])
    assert METRICS.measure(rows) == pytest.approx(
        {
            "accuracy": 0.5,
            "ece": (2 * 0.1 + 0.7 + 0.55) / 4,
            "coverage": 0.75,
            "answered_accuracy": 2 / 3,
        }
    )
    own = METRICS.confidences(rows)
    np.testing.assert_allclose(own.reliability(), [(0.55, 0, 1), (0.7, 0, 1), (0.9, 1, 2)], 1e-6)
    curve = [(0.9, 0.5, 1), (0.7, 0.75, 2 / 3), (0.55, 1, 0.5)]
    np.testing.assert_allclose(own.accuracy_by_coverage(), curve, 1e-6)


def test_a_baseline_that_cannot_abstain_answers_every_row():
    assert METRICS.measure(observed([0, 1], [0.9, 0.9]))["coverage"] == 1
    assert math.isnan(METRICS.measure(observed([0], [0.9], [1]))["answered_accuracy"])


def test_the_interval_of_answered_accuracy_rests_on_the_answered_rows_alone():
    rows = observed([0] * 200, [0.9] * 200, np.arange(200) >= 10)
    low = Sample(METRICS, rows, None).compare("answered_accuracy").candidate.low
    assert low == pytest.approx(0.025 ** (1 / 10))


def test_a_precision_that_cannot_be_had_is_refused_with_what_can():
    found = Abstention(threshold=0.9, answered=40, right=40, bound=0.928, is_met=False)
    calibration = Calibration(rows=60, source="out-of-fold", abstention=found)
    check = precision_check(Abstain(precision=0.97), calibration)
    assert not check.passed
    assert "at least 99 right answers" in check.reason
    assert check.reason.endswith("lower task.abstain.precision to 0.92")


@pytest.mark.parametrize(("wrong", "abstained", "count"), [(4, 0, 0), (20, 0, 1), (0, 1, 1)])
def test_eval_rows_that_contradict_the_precision_get_a_warning(wrong, abstained, count):
    rows = observed(np.arange(100) < wrong, [0.9] * 100, [abstained] * 100)
    assert len(precision_warnings(Abstain(precision=0.97), Sample(METRICS, rows, None))) == count
