"""The gate's comparison of an ONNX model with its SavedModel."""

import numpy as np
import pytest

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.onnx import beside_saved_model, judge_loss
from components.evaluation.gate.rules import Gate
from schemas.sections.export import Export
from tests.components.evaluation.answers import gate_of
from trainer.metrics.regression import RegressionMetrics


def judged(onnx, saved_model, **settings):
    export = Export(onnx="int8", **settings)
    return judge_loss(beside_saved_model(onnx, saved_model), saved_model, export)


@pytest.mark.parametrize(
    ("rows", "broken", "mended", "settings", "passes", "reason"),
    [
        (2000, 0, 0, {}, True, "as int8 ONNX, accuracy is 0.9000, as in the SavedModel"),
        (2000, 12, 10, {}, True, "fell by 0.0010, from 0.9000 in the SavedModel to 0.8990"),
        (2000, 12, 0, {}, False, "is significantly worse at 95%. Set export.onnx: float32"),
        (2000, 12, 0, {"max_drop": 0.01}, True, "the rule allows a drop of 0.01"),
        (100, 6, 4, {}, False, "fell by 0.0200, from 0.9000 in the SavedModel to 0.8800; the"),
        (100, 6, 4, {"max_drop": 0.02}, True, "allows a drop of 0.02"),
        (2000, 0, 30, {}, True, "rose by 0.0150"),
    ],
)
def test_a_loss_of_accuracy(rows, broken, mended, settings, passes, reason):
    wrong = rows // 10
    theirs = ["b"] * wrong + ["a"] * (rows - wrong)
    ours = ["a"] * mended + theirs[mended : rows - broken] + ["b"] * broken
    check = judged(gate_of(["a"] * rows, ours), gate_of(["a"] * rows, theirs), **settings)
    assert (check.passed, reason in check.reason) == (passes, True), check.reason


@pytest.mark.parametrize(
    ("factor", "passes", "reason"),
    [(1 + 1e-6, True, "as in the"), (1.002, False, "significantly"), (1.03, False, "rise of 5")],
)
def test_a_point_of_an_error_is_a_hundredth_of_it_and_rounding_is_no_loss(factor, passes, reason):
    metrics = RegressionMetrics(["mae"])

    def gate(error):
        observed = metrics.observe({"label": np.zeros(200)}, {"score": np.full(200, error)})
        return Gate(Sample(metrics, observed, None), {}, {"mae": "lower"}, {}, None)

    check = judged(gate(500 * factor), gate(500.0))
    assert (check.passed, reason in check.reason) == (passes, True), check.reason
