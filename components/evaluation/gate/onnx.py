"""Judges an export's ONNX model: beside its SavedModel, and by the spec's rules."""

from collections.abc import Sequence
from dataclasses import replace

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.limits import CONFIDENCE, ROUNDING, Measurement
from components.evaluation.gate.rules import Gate
from schemas.artifacts.manifests import Check
from schemas.sections.export import USUAL_DROP, Export
from schemas.sections.gate import AnyRule, metric_rules

_REFERENCE = "the SavedModel"
_NOISE = 1e-4
"""A smaller change is float32's rounding, however consistent its sign is."""


def beside_saved_model(onnx: Gate, saved_model: Gate) -> Sample:
    """Returns the ONNX model's observations, with the SavedModel's as their baseline."""
    return Sample(onnx.overall.metrics, onnx.overall.candidate, saved_model.overall.candidate)


def judge_loss(paired: Sample, gate: Gate, export: Export) -> Check:
    """Refuses an ONNX model that is significantly worse, or more than a point down.

    For a metric that is no share, a point is a hundredth of the SavedModel's value. With
    `export.max_drop`, that alone is the limit.
    """
    name, subject = gate.main, f"as {export.onnx} ONNX, {gate.main}"
    comparison = paired.compare(name, 1 - CONFIDENCE)
    measured = Measurement(subject, gate.directions[name], comparison, _REFERENCE)
    size = abs(paired.baseline_values[name]) if name in paired.metrics.unbounded else 1.0
    limit = float(f"{USUAL_DROP * size:.2g}") if export.max_drop is None else export.max_drop
    if abs(measured.gain.value) <= max(_NOISE * size, ROUNDING):
        reason = f"{subject} is {comparison.candidate.value:.4f}, as in {_REFERENCE}"
        return Check(passed=True, reason=reason)
    check = measured.against("max_drop", limit).check
    if check.passed and export.max_drop is None:
        check = replace(measured, confidence=CONFIDENCE).not_worse()
    if check.passed:
        return check
    other = "export.onnx: float32, or " * (export.onnx == "int8")
    reason = f"{check.reason}. Set {other}export.max_drop to allow it. That does not retrain"
    return Check(passed=False, reason=reason)


def judge_rules(onnx: Gate, rules: Sequence[AnyRule]) -> list[Check]:
    """Returns the checks of the spec's rules on metrics that the ONNX model fails."""
    checks = [check for rule in metric_rules(list(rules)) for check in onnx.by_rule(rule)]
    return [check for check in checks if not check.passed]
