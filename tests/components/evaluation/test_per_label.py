"""Precision, recall and F1 of single labels, and the metrics that a slice makes meaningless."""

import numpy as np
import pytest
import scipy.stats
import sklearn.metrics
import sklearn.preprocessing

from components.evaluation.gate.per_label import LabelAnswers
from tests.components.evaluation.answers import gate_of, verdict

TRUTH = ["fraud"] * 40 + ["fine"] * 57 + ["rare"] * 3
# All fraud is found, and 28 other rows are called fraud too: a precision of 40 / 68.
OURS = ["fraud"] * 68 + ["fine"] * 32


@pytest.mark.parametrize("most", [1, 3])
def test_the_table_of_labels_is_scikit_learns(most):
    draw, names = np.random.default_rng(0), list("abcde")
    sides = [
        [sorted(draw.choice(names, draw.integers(most == 1, most + 1), False)) for _ in range(300)]
        for _ in range(3)
    ]
    results = LabelAnswers.of(*(["\n".join(row) for row in side] for side in sides)).results()
    truth, *models = map(
        sklearn.preprocessing.MultiLabelBinarizer(classes=names).fit_transform, sides
    )
    ours, theirs = (sklearn.metrics.precision_recall_fscore_support(truth, own) for own in models)
    assert sorted(result.label for result in results) == names
    for result in results:
        place, parts = names.index(result.label), (result.precision, result.recall, result.f1)
        assert result.rows == ours[3][place]
        assert [part.candidate.value for part in parts] == pytest.approx(np.array(ours)[:3, place])
        assert [part.baseline for part in parts] == pytest.approx(np.array(theirs)[:3, place])


@pytest.mark.parametrize(("right", "claimed"), [(5, 5), (40, 68), (180, 200)])
def test_an_interval_rests_on_the_rows_that_were_given_the_label(right, claimed):
    truth = ["x"] * right + ["y"] * (2000 - right)
    answers = LabelAnswers.of(truth, ["x"] * claimed + ["y"] * (2000 - claimed), None)
    estimate = answers.samples["x"].compare("precision").candidate
    exact = scipy.stats.binomtest(right, claimed).proportion_ci()
    assert (estimate.low, estimate.high) == pytest.approx(tuple(exact), abs=0.02)


@pytest.mark.parametrize(
    ("rule", "passes", "reason"),
    [
        ({"metric": "precision", "label": "fraud"}, False, 'precision of "fraud" is 0.5882'),
        ({"metric": "recall", "label": "fraud"}, True, 'recall of "fraud" is 1.0000'),
        ({"metric": "recall", "label": "fraud", "confidence": 0.95}, False, "at least 0.9278"),
        ({"metric": "recall", "label": "each"}, False, '"rare" is 0.0000; the rule requires'),
        ({"metric": "recall", "label": "each", "min_rows": 41}, False, "2 with under 41 rows"),
        ({"metric": "f1", "label": "frauds"}, False, 'Did you mean "fraud"?'),
        ({"metric": "precision_macro", "slice": "label", "value": "fraud"}, False, "is 0.5882"),
        ({"metric": "f1_macro", "slice": "label", "value": "fraud"}, False, "is 0.7407"),
        ({"metric": "recall_macro", "slice": "label", "value": "fraud"}, True, "is 1.0000"),
        ({"metric": "auc", "slice": "label", "value": "fraud"}, False, "auc means nothing"),
        ({"metric": "precision_macro", "slice": "team", "value": "a"}, False, "means nothing"),
        ({"metric": "f1_macro", "slice": "team", "value": "a"}, False, "means nothing"),
        ({"metric": "f1", "label": "fraud", "slice": "team", "value": "a"}, False, "means nothing"),
        ({"metric": "precision", "label": "fraud", "slice": "team"}, False, "means nothing"),
    ],
)
def test_rules_on_labels(rule, passes, reason):
    found = verdict(gate_of(TRUTH, OURS, team=["a"] * 30 + ["b"] * 70), {"at_least": 0.99, **rule})
    assert (found[0], reason in found[1]) == (passes, True), found


def test_precision_means_nothing_on_an_eval_set_of_one_label():
    gate = gate_of(["fraud"] * 50, ["fraud"] * 5 + ["fine"] * 45)
    for rule in ({"metric": "precision_macro"}, {"metric": "precision", "label": "fraud"}):
        assert not verdict(gate, {**rule, "at_least": 0.5})[0]


def test_a_drop_in_one_label_is_found_though_accuracy_rises():
    theirs = ["fine"] * 20 + TRUTH[20:]
    ours = [*TRUTH[:97], "fine", "fine", "rare"]
    gate = gate_of(TRUTH, ours, theirs)
    assert verdict(gate, {"metric": "accuracy", "min_gain": 0.1})[0]
    passes, reason = verdict(gate, {"metric": "recall", "label": "each", "max_drop": 0.1})
    assert not passes
    assert reason.startswith('recall of "rare" fell by 0.6667, from 1.0000 in version 1 to 0.3333')
