"""The checks and warnings that the gate adds of its own accord."""

from dataclasses import replace

import numpy as np
import pytest

from components.evaluation.gate.decision import Evidence, decide
from schemas.artifacts.release import Release
from schemas.artifacts.results import Baseline, Profile, ScoresManifest
from schemas.sections.gate import Rule
from tests.components.evaluation.answers import gate_of

TRUTH = ["a", "b"] * 100


def decided(
    truth=TRUTH, ours=None, theirs=None, *, before=None, rows=1000, seen=0, rules=(), **more
):
    """`before` counts the labels of the baseline's 1,000 training rows."""
    now, before = more.get("labels", sorted(set(truth))), before or {"a": 500, "b": 500}
    stored = {"spec": {"data": {"train": [], "eval": 0.1}}, "profile": {"label": before}}
    evidence = Evidence(
        replace(gate_of(truth, ours or truth, theirs or truth), costs={"size_mb": 90.0}),
        candidate=ScoresManifest(vocabularies={"label": now}),
        baseline=ScoresManifest(
            baseline=Baseline(folder="1", digest=""), vocabularies={"label": list(before)}
        ),
        release=Release.model_construct(rows={"train": more.get("rows_before", 1000)}, **stored),
        profile=Profile(splits={"train": {"label": before}}, shared_rows=seen),
        train_rows=rows,
        held_out=0.1,
        is_seen=np.arange(len(truth)) < seen,
        labels=truth,
    )
    checks, warnings, _ = decide(evidence, [Rule(**rule) for rule in rules])
    return " ".join(check.reason for check in checks if not check.passed), " ".join(warnings)


def test_a_sound_model_gets_no_remark():
    assert decided() == ("", "")


@pytest.mark.parametrize("seen", [0, 50])
def test_a_limit_on_a_cost_is_judged(seen):
    assert "size_mb" in decided(rules=[{"metric": "size_mb", "at_most": 50}], seen=seen)[0]
    assert decided(rules=[{"metric": "size_mb", "at_most": 100}], seen=seen)[0] == ""


@pytest.mark.parametrize(
    ("before", "rows_before", "is_refused"),
    [
        ({"a": 500, "b": 450, "c": 50}, 1000, True),
        ({"a": 500, "b": 451, "c": 49}, 1000, False),
        ({"a": 500, "b": 440, "c": 30, "d": 30}, 1000, True),
        ({"a": 500, "b": 300, "c": 200}, 21_000, True),  # most rows had no label
    ],
)
def test_lost_labels_are_refused_from_a_share_of_5_percent(before, rows_before, is_refused):
    refusal, warnings = decided(before=before, rows_before=rows_before)
    assert ("data.retired" in refusal, "data.retired" in warnings) == (is_refused, not is_refused)


def test_a_halved_training_set_and_unchecked_labels_are_warned_of():
    refusal, warnings = decided(rows=500, labels=["a", "b", "new"])
    assert not refusal
    assert "shrunk from 1,000 rows for version 1 to 500" in warnings
    assert "1 of 3 labels occur in no eval row, so nothing checks them: new" in warnings


def test_rows_that_were_trained_on_carry_no_rule_and_do_not_count_as_evidence():
    ours, rules = TRUTH[:160] + ["a"] * 40, [{"metric": "accuracy", "at_least": 0.85}]
    assert not decided(ours=ours, theirs=ours, rules=rules)[0]
    refusal, _ = decided(ours=ours, theirs=ours, rules=rules, seen=160)
    assert refusal.startswith("on the 40 eval rows that it was not trained on, accuracy is 0.5000")
    assert "With only 2 eval rows" in decided(seen=198)[1]
    assert "have every eval row too" in decided(seen=200)[0]


def test_a_loss_that_a_new_label_hides_from_a_bound_is_warned_of():
    truth, rules = TRUTH + ["new"] * 800, [{"metric": "accuracy", "at_least": 0.85}]
    refusal, warnings = decided(truth, ["a"] * 200 + truth[200:], TRUTH * 5, rules=rules)
    assert not refusal
    assert "rules allow it, but on the 200 rows whose labels both models know" in warnings
