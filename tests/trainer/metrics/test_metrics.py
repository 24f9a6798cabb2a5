import numpy as np
import pytest
import scipy.stats

from schemas.tasks import ClassifyOptions, regress
from trainer.metrics.classification import NO_LABEL, ClassificationMetrics, ConfidenceMetrics
from trainer.metrics.multi_label import MultiLabelMetrics
from trainer.metrics.regression import RegressionMetrics


def test_regression_metrics_are_scipys_on_a_resample_with_ties():
    draw = np.random.default_rng(0)
    labels = draw.integers(0, 5, 60).astype(float)
    rows, counts = np.column_stack([labels, labels + draw.normal(size=60)]), draw.integers(0, 3, 60)
    truth, scores = np.repeat(rows, counts, 0).T
    expected = {
        "mae": np.abs(truth - scores).mean(),
        "rmse": np.square(truth - scores).mean() ** 0.5,
        "pearson": scipy.stats.pearsonr(truth, scores)[0],
        "spearman": scipy.stats.spearmanr(truth, scores)[0],
    }
    metrics = RegressionMetrics(list(regress.METRICS))
    found = {name: metrics.weighted(name, rows, counts[None] * 1.0)[0] for name in metrics.names}
    assert found == pytest.approx(expected)


def test_a_constant_score_has_no_correlation():
    found = RegressionMetrics(["pearson", "spearman"]).measure(np.array([[1, 0.1], [2, 0.1]] * 3))
    assert np.isnan(list(found.values())).all()


def test_multi_label_metrics_by_hand_for_a_version_with_other_labels():
    metrics = MultiLabelMetrics(ClassifyOptions(multi_label=True).reported, ["a", "b"], 0.5)
    answers = {
        "probabilities": np.array([[0.9, 0.1], [0.2, 0.7], [0.6, 0.1]]),
        "labels": np.array([[b"b", b""], [b"c", b""], [b"b", b""]]),
    }
    examined = metrics.examine(["b", "a\nb", ""], answers, ["b", "c"])
    found = metrics.measure(examined.observations)
    # One of three true labels is found, among three that are answered.
    expected = {"f1_micro": 1 / 3, "accuracy": 1 / 3, "f1_macro": 0.25, "auc": 0.5}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert examined.correct == [True, False, False]


@pytest.mark.parametrize(
    ("confidence", "expected"), [([9, 8, 2, 1], 1), ([9, 5, 5, 1], 0.75), ([1] * 4, 0.5)]
)
def test_accuracy_on_the_confident_half(confidence, expected):
    metrics = ConfidenceMetrics(["confident_accuracy"])
    answers = {"probabilities": np.array([[0.9, 0.1]] * 4), "confidence": np.array(confidence)}
    found = metrics.measure(metrics.observe({"label": [0, 0, 1, 1]}, answers))
    assert found == {"confident_accuracy": expected}


def test_rows_without_a_label_are_not_measured():
    metrics = ClassificationMetrics(["accuracy"])
    rows = metrics.observe({"label": [0, NO_LABEL]}, {"probabilities": [[0.9, 0.1]] * 2})
    assert metrics.measure(rows) == {"accuracy": 1}
    assert np.isnan(metrics.measure(rows[1:])["accuracy"])
