"""Adds intervals, labels and references to the sliced metrics that TFMA computed."""

import math
from collections.abc import Collection

from components.evaluation.gate.rules import Gate
from components.evaluation.gate.scopes import slice_scope
from components.evaluation.gate.trivial import trivial_answers
from schemas.artifacts.results import EvaluationManifest, Slice
from schemas.sections.gate import LEAST_ROWS


def complete(results: EvaluationManifest, gate: Gate, gated: Collection[str]) -> None:
    """Fills in `results`. A metric that is slow to resample gets an interval only if `gated`."""
    sample = gate.overall
    for name in gate.directions:
        is_skipped = name in sample.metrics.slow and name not in gated
        results.comparisons[name] = (
            sample.compare(name, None) if is_skipped else sample.compare(name)
        )
    for item in results.slices:
        _correct_for_one_label(item, gate)
        if item.rows >= LEAST_ROWS:
            item.main = gate.slices[item.column][item.value].compare(gate.main)
    results.labels = sample.labels.results() if sample.labels else []
    for title, observations in {**trivial_answers(sample), **sample.references}.items():
        if not math.isnan((values := sample.metrics.measure(observations))[gate.main]):
            results.references[title] = values


def _correct_for_one_label(item: Slice, gate: Gate) -> None:
    """Within one true label, precision would always be 1, so it is measured as the gate does."""
    part = gate.slices[item.column][item.value]
    for name in item.metrics:
        scope = slice_scope(name, part, gate.overall)
        if scope.flaw():
            value, before = math.nan, math.nan
        elif scope.label is not None:
            comparison = scope.sample.compare(scope.metric, None)
            value, before = comparison.candidate.value, comparison.baseline or 0.0
        else:
            continue
        item.metrics[name] = value
        if item.baseline_metrics:
            item.baseline_metrics[name] = before
