import types

import numpy as np
import pytest
import sklearn.metrics

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.comparability import label_checks, leak_warnings
from components.evaluation.gate.rules import Gate
from schemas.sections.gate import Rule
from schemas.tasks import ClassifyOptions
from trainer.metrics.classification import ClassificationMetrics

METRICS = ClassificationMetrics(["accuracy", "log_loss", "auc"])


def observed(right):
    """Rows that all have the label 0."""
    chances = np.where(right, 0.9, 0.1)
    return np.column_stack([np.zeros(len(chances)), chances, 1 - chances])


def share(right, rows=100):
    return np.arange(rows) < right


def judge(ours, theirs, *rules, groups=()):
    sample = Sample(METRICS, observed(ours), None if theirs is None else observed(theirs))
    slices = {name: sample.take(np.flatnonzero(np.equal(groups, name))) for name in set(groups)}
    directions = {name: ClassifyOptions.metrics[name] for name in METRICS.names}
    baseline = None if theirs is None else "version 1"
    gate = Gate(sample, {"team": slices}, directions, {"size_mb": 90.0}, baseline)
    checks = gate.judge([Rule(**{"metric": "accuracy", **rule}) for rule in rules])
    return all(check.passed for check in checks), "; ".join(check.reason for check in checks)


@pytest.mark.parametrize(
    ("ours", "theirs", "rule", "passes", "reason"),
    [
        (90, None, {"at_least": 0.9}, True, "accuracy 0.9000 is at least 0.9"),
        (90, None, {"at_least": 0.9, "confidence": 0.95}, False, "whose 95% bound 0.8"),
        (100, None, {"at_least": 0.98, "confidence": 0.95}, False, "95% bound 0.9705 is below"),
        (90, 90, {"max_drop": 0.01, "confidence": 0.95}, False, "95% bound 0.0295 is above"),
        (90, None, {"at_most": 0.5}, False, "is above 0.5"),
        (90, None, {"max_drop": 0}, True, "no earlier version"),
        (90, None, {"metric": "auc", "at_least": 0}, False, "auc is undefined"),
        (90, None, {"metric": "size_mb", "at_most": 50}, False, "size_mb 90.0000 is above 50"),
        (49, 50, {"max_drop": 0.01}, True, "the drop 0.0100 is at most 0.01"),
        (49, 50, {"max_drop": 0.01, "confidence": 0.95}, False, "is above 0.01"),
        (0, 0, {"max_drop": 0}, True, "the drop 0.0000"),
        (50, 50, {"min_gain": 0}, False, "no gain is shown"),
        (70, 50, {"min_gain": 0.1, "confidence": 0.95}, True, "the gain 0.2000"),
        (70, 50, {"metric": "log_loss", "min_gain": 0.1}, True, "the gain 0.4394"),
        (50, 70, {"metric": "log_loss", "max_drop": 0.1}, False, "the drop 0.4394"),
        (89, 90, None, True, "is not significantly worse"),
        (80, 90, None, False, "0.8000 is significantly worse than 0.9000 of version 1"),
        (80, 90, {"metric": "size_mb", "at_most": 99}, False, "is significantly worse"),
        (10, None, None, True, "no earlier version"),
    ],
)
def test_verdicts_and_their_reasons(ours, theirs, rule, passes, reason):
    verdict = judge(share(ours), None if theirs is None else share(theirs), *[rule] * bool(rule))
    assert (verdict[0], reason in verdict[1]) == (passes, True), verdict


def test_a_model_that_answers_nan_is_refused_whatever_the_rules():
    sample = Sample(METRICS, observed(share(90)) * [1, np.nan, 1], None)
    [check] = Gate(sample, {}, {"accuracy": "higher"}, {}, None).judge([])
    assert (check.passed, "NaN" in check.reason) == (False, True)


@pytest.mark.parametrize(
    ("rule", "passes", "reason"),
    [
        ({}, False, 'where team is "b", accuracy 0.7500 is below 0.8 (1 of 2 slices failed; 1'),
        ({"value": "a"}, True, 'where team is "a"'),
        ({"min_rows": 41}, True, "2 with under 41 rows not judged"),
        ({"value": "c"}, False, "10 rows are too few"),
        ({"value": "z"}, False, 'no eval row where team is "z". It has: a, b, c'),
        ({"min_rows": 99}, False, "no value of team has 99 eval rows"),
    ],
)
def test_slices(rule, passes, reason):
    groups = ["a"] * 50 + ["b"] * 40 + ["c"] * 10
    verdict = judge(share(80), None, {"at_least": 0.8, "slice": "team", **rule}, groups=groups)
    assert (verdict[0], reason in verdict[1]) == (passes, True), verdict


def test_more_slices_widen_each_bound():
    rule = {"at_least": 0.71, "slice": "team", "confidence": 0.95}
    ours, groups = np.tile(share(80), 20), np.repeat(range(20), 100).astype(str)
    assert judge(ours[:100], None, rule, groups=groups[:100])[0]
    assert not judge(ours, None, rule, groups=groups)[0]


def test_equally_good_models_seldom_show_a_gain_and_a_better_one_mostly_does():
    draw, rule = np.random.default_rng(0), {"min_gain": 0, "confidence": 0.95}

    def claims(edge, trials):
        chances = draw.beta(4, 1, (trials, 200))
        ours, theirs = draw.random((2, trials, 200))
        pairs = zip(ours < chances + edge, theirs < chances, strict=True)
        return np.mean([judge(*pair, rule)[0] for pair in pairs])

    assert 0.01 < claims(0, 600) <= 0.05
    assert claims(0.2, 50) > 0.9


@pytest.mark.parametrize("name", ["f1_macro", "auc", "log_loss"])
def test_a_resample_is_measured_as_its_repeated_rows_would_be(name):
    draw = np.random.default_rng(0)
    labels, chances = draw.integers(3, size=80), draw.dirichlet([1] * 3, 80)
    counts = draw.integers(4, size=80)
    truth, answers = np.repeat(labels, counts), np.repeat(chances, counts, 0)
    expected = {
        "f1_macro": sklearn.metrics.f1_score(truth, answers.argmax(1), average="macro"),
        "auc": sklearn.metrics.roc_auc_score(truth, answers, multi_class="ovr"),
        "log_loss": sklearn.metrics.log_loss(truth, answers),
    }
    ours = METRICS.weighted(name, np.column_stack([labels, chances]), counts[None].astype(float))
    assert ours == pytest.approx([expected[name]])


def test_a_baseline_that_answers_nan_is_no_free_pass():
    sample = Sample(METRICS, observed(share(50)), observed(share(90)) * [1, np.nan, 1])
    [check] = Gate(sample, {}, {"accuracy": "higher"}, {}, "version 1").judge([])
    assert (check.passed, "nothing compares" in check.reason) == (False, True)


@pytest.mark.parametrize(
    ("rules", "before", "passes"),
    [
        ([], {"old"}, False),
        ([Rule(metric="accuracy", max_drop=0.1)], {"old"}, False),
        ([Rule(metric="accuracy", max_drop=0.3, min_gain=0.1)], {"old"}, True),
        ([Rule(metric="accuracy", min_gain=0.1)], {"renamed"}, False),
    ],
)
def test_an_easy_new_label_does_not_hide_a_loss_on_the_old_ones(rules, before, passes):
    sample = Sample(METRICS, observed(~share(15)), observed(share(60)))
    gate = Gate(sample, {}, {"accuracy": "higher"}, {}, "version 1")
    assert all(check.passed for check in gate.judge(rules))
    checks = label_checks(gate, rules, {"old", "new"}, before, ["old"] * 60 + ["new"] * 40)
    assert all(check.passed for check in checks) == passes


@pytest.mark.parametrize(("now", "warns"), [(0.1, 0), (0.05, 0), (0.3, 1), (["b"], 0), (["a"], 1)])
def test_eval_rows_that_the_baseline_may_have_trained_on_are_noticed(now, warns):
    release = types.SimpleNamespace(spec={"data": {"train": ["a"], "eval": 0.1}})
    assert len(leak_warnings(now, release, "version 1")) == warns
