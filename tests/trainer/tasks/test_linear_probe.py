"""The logistic regression on frozen vectors, against scikit-learn's."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from trainer.tasks import linear_probe


def clusters(rows: int = 120) -> tuple[np.ndarray, np.ndarray]:
    draw, labels = np.random.default_rng(0), np.arange(rows) % 4
    vectors = draw.normal(size=(4, 16))[labels] + 1.5 * draw.normal(size=(rows, 16)) + 1
    return linear_probe.unit_length(vectors), labels


def test_a_weighted_fit_equals_that_of_scikit_learn():
    vectors, labels = clusters()
    weights = np.linspace(0, 3, len(labels))
    ours = linear_probe.fit(vectors, labels, 4, inverse_penalty=10, weights=weights)
    theirs = LogisticRegression(C=10, tol=1e-8, max_iter=1000).fit(vectors, labels, weights)
    np.testing.assert_allclose(
        ours.probabilities(vectors), theirs.predict_proba(vectors), atol=0.01
    )


def test_a_label_without_rows_is_improbable():
    vectors, labels = clusters()
    assert linear_probe.fit(vectors, labels, 5).probabilities(vectors)[:, 4].max() < 0.01


def test_folds_spread_each_label_evenly():
    labels = np.repeat(np.arange(3), 10)
    folds = linear_probe.assign_folds(labels)
    assert all(np.bincount(folds[labels == n]).tolist() == [2] * 5 for n in range(3))


def test_random_labels_cannot_be_predicted_out_of_fold_even_from_copies():
    draw = np.random.default_rng(0)
    groups = np.tile(np.arange(100), 3)
    vectors = linear_probe.unit_length(draw.normal(size=(100, 128)))[groups]
    labels = draw.integers(4, size=100)[groups]

    def accuracy(**options: np.ndarray) -> float:
        found = linear_probe.out_of_fold_probabilities(vectors, labels, 4, **options)
        return float(np.mean(found.argmax(1) == labels))

    assert accuracy(groups=groups) < 0.4 < 0.9 < accuracy()


def test_a_head_reads_vectors_of_any_length_even_in_a_narrow_cone():
    units, labels = clusters()
    vectors = (units + 20) * np.random.default_rng(1).uniform(2, 9, (len(labels), 1))
    head = linear_probe.fit_head(vectors, np.eye(5)[labels], np.ones(len(labels)))
    usual = linear_probe.fit(units, labels, 4).logits(units).argmax(1)
    assert (head.logits(vectors).argmax(1) == usual).mean() > 0.9
    assert head.bias[4] == head.bias[:4].min()
