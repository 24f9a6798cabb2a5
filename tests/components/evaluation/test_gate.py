import math
import re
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
        (90, None, {"at_least": 0.9}, True, "accuracy is 0.9000; the rule requires at least 0.9"),
        (90, None, {"at_least": 0.9, "confidence": 0.95}, False, "is 0.9000 (at least 0.8"),
        (100, None, {"at_least": 0.98, "confidence": 0.95}, False, "(at least 0.9705 at 95%)"),
        (90, 90, {"max_drop": 0.01, "confidence": 0.95}, False, "may have fallen by 0.0295"),
        (90, None, {"at_most": 0.5}, False, "the rule requires at most 0.5"),
        (90, None, {"max_drop": 0}, True, "no earlier version"),
        (90, None, {"metric": "auc", "at_least": 0}, False, "auc is undefined"),
        (90, None, {"metric": "size_mb", "at_most": 50}, False, "size_mb is 90.0000; the rule"),
        (49, 50, {"max_drop": 0.01}, True, "fell by 0.0100, from 0.5000 in version 1 to 0.4900"),
        (49, 50, {"max_drop": 0.01, "confidence": 0.95}, False, "fell by 0.0100 (at most 0.0"),
        (0, 0, {"max_drop": 0}, True, "as in version 1; the rule allows no drop"),
        (50, 50, {"min_gain": 0}, False, "as in version 1; the rule requires a gain"),
        (70, 50, {"min_gain": 0.1, "confidence": 0.95}, True, "rose by 0.2000 (at least 0.1"),
        (70, 50, {"max_drop": 0.01, "confidence": 0.95}, True, "the rule allows a drop of 0.01"),
        (70, 50, {"metric": "log_loss", "min_gain": 0.1}, True, "log_loss fell by 0.4394"),
        (50, 70, {"metric": "log_loss", "max_drop": 0.1}, False, "the rule allows a rise of 0.1"),
        (89, 90, None, True, "is not significantly worse"),
        (80, 90, None, False, "from 0.9000 in version 1 to 0.8000; that is significantly worse"),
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
        (
            {},
            False,
            'where team is "b", accuracy is 0.7500; the rule requires at least 0.8 (1 of 2',
        ),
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
    ("rules", "passes", "reason"),
    [
        ([], False, "is significantly worse"),
        ([{"max_drop": 0.1}], False, "the rule allows a drop of 0.1"),
        ([{"min_gain": 0.1}], False, "to 0.7500; that is significantly worse"),
        ([{"metric": "log_loss", "min_gain": 0.1}], False, "is significantly worse"),
        ([{"min_gain": 0.1, "slice": "team"}], False, "is significantly worse"),
        ([{"max_drop": 0.1, "slice": "team"}], False, 'where team is "all"'),
        ([{"max_drop": 0.3, "min_gain": 0.1}], True, "the rule allows a drop of 0.3"),
    ],
)
def test_an_easy_new_label_does_not_hide_a_loss_on_the_old_ones(rules, passes, reason):
    sample = Sample(METRICS, observed(~share(15)), observed(share(60)))
    directions = {"accuracy": "higher", "log_loss": "lower"}
    gate = Gate(sample, {"team": {"all": sample.take(range(100))}}, directions, {}, "version 1")
    rules = [Rule(**{"metric": "accuracy", **rule}) for rule in rules]
    assert all(check.passed for check in gate.judge(rules))
    checks = label_checks(gate, rules, {"old", "new"}, {"old"}, ["old"] * 60 + ["new"] * 40)
    assert all(check.passed for check in checks) == passes
    assert checks[1].reason.startswith("on the 60 rows whose labels both models know")
    assert reason in checks[1].reason


def test_without_a_label_in_common_nothing_compares():
    gate = Gate(Sample(METRICS, *[observed(share(90))] * 2), {}, {"accuracy": "higher"}, {}, "v")
    [check] = label_checks(gate, [], {"new"}, {"old"}, ["new"] * 100)
    assert (check.passed, "nothing compares" in check.reason) == (False, True)


def test_a_gain_in_one_slice_does_not_excuse_a_loss_over_all_rows():
    groups, rule = ["a"] * 50 + ["b"] * 50, {"min_gain": 0.1, "slice": "team", "value": "a"}
    passes, reason = judge(share(50), ~share(10), rule, groups=groups)
    assert (passes, "is significantly worse" in reason, "rose by 0.2" in reason) == (0, 1, 1)


@pytest.mark.parametrize(
    ("ours", "theirs", "rows", "rule", "passes"),
    [
        (0, 2, 3, None, False),
        (0, 1, 1, None, False),
        (9, 10, 10, None, False),
        (9, 10, 10, {"max_drop": 0.1}, False),
        (9, 10, 10, {"at_least": 0.8}, False),
        (9, 10, 10, {"at_least": 0.8, "slice": "team", "min_rows": 1}, False),
        (9, 10, 10, {"metric": "log_loss", "max_drop": 0.25}, False),
        (1, 3, 3, {"metric": "log_loss", "at_most": 5}, False),
        (9, 10, 10, {"at_least": 0.2}, True),
        (2, 2, 3, None, True),
        (3, 2, 3, None, True),
        (39, 40, 40, None, True),
        (179, 181, 200, None, True),
    ],
)
def test_few_rows_cannot_clear_a_model_that_looks_worse(ours, theirs, rows, rule, passes):
    rules = [rule] * bool(rule)
    verdict = judge(share(ours, rows), share(theirs, rows), *rules, groups=["a"] * rows)
    assert (verdict[0], "It would take about" in verdict[1]) == (passes, not passes), verdict


@pytest.mark.parametrize(("wrong", "rows"), [(1, 20), (1, 25), (2, 40), (3, 45)])
def test_the_rows_that_a_refusal_asks_for_settle_it(wrong, rows):
    reason = judge(share(rows - wrong, rows), share(rows, rows))[1]
    times = math.ceil(int(re.search(r"about (\d+) rows", reason)[1]) / rows)
    assert 1 < times < 10
    again = judge(np.tile(share(rows - wrong, rows), times), share(rows * times, rows * times))
    assert "It would take" not in again[1]


@pytest.mark.parametrize(("now", "warns"), [(0.1, 0), (0.05, 0), (0.3, 1), (["b"], 0), (["a"], 1)])
def test_eval_rows_that_the_baseline_may_have_trained_on_are_noticed(now, warns):
    release = types.SimpleNamespace(spec={"data": {"train": ["a"], "eval": 0.1}})
    assert len(leak_warnings(now, release, "version 1")) == warns


def test_rows_can_be_left_out_twice_and_the_slices_follow():
    sample = Sample(METRICS, np.arange(10.0)[:, None], None)
    gate = Gate(sample, {"team": {"odd": sample.take(range(1, 10, 2))}}, {}, {}, None)
    left = gate.where(np.arange(10) > 3).where(np.arange(6) != 1)
    assert left.overall.candidate.ravel().tolist() == [4, 6, 7, 8, 9]
    assert left.slices["team"]["odd"].candidate.ravel().tolist() == [7, 9]
