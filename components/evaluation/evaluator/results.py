"""Collects the metrics, their intervals, the labels and the references from the gate's samples."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.rules import Gate
from components.evaluation.gate.scopes import slice_scope
from components.evaluation.gate.trivial import trivial_answers
from schemas.artifacts.results import EvaluationManifest, Slice
from schemas.sections.gate import LEAST_ROWS


def measured(gate: Gate) -> EvaluationManifest:
    """Returns the metrics of all units and of each slice. The gate's rules reuse the values."""

    def named(values: Mapping[str, float]) -> dict[str, float]:
        return {name: values[name] for name in gate.directions if name in values}

    def of(sample: Sample) -> dict[str, Any]:
        before = named(sample.baseline_values)
        return {"rows": len(sample), "metrics": named(sample.values), "baseline_metrics": before}

    slices = [
        Slice(column=column, value=value, **of(parts[value]))
        for column, parts in sorted(gate.slices.items())
        for value in sorted(parts)
    ]
    return EvaluationManifest(**of(gate.overall), slices=slices)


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
