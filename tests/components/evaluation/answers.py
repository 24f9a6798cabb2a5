"""Builds the gate's evidence from lists of labels, without any model."""

import numpy as np

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.per_label import LabelAnswers
from components.evaluation.gate.rules import Gate
from schemas.sections.gate import Rule
from schemas.tasks import ClassifyOptions
from trainer.metrics.classification import ClassificationMetrics

METRICS = ClassificationMetrics(list(ClassifyOptions.metrics))


def outputs(answered, labels):
    """Returns what an export with `labels` outputs when it is 90% sure of each answer."""
    is_answer = np.equal.outer(np.array(answered, object), np.array(labels, object))
    probabilities = np.where(is_answer, 0.9, 0.1 / (len(labels) - 1)).astype(np.float32)
    return {
        "label": np.array([a.encode() for a in answered], object),
        "probabilities": probabilities,
    }


def gate_of(truth, ours, theirs=None, **columns):
    labels = sorted({*truth, *ours, *(theirs or ()), "unused"})
    candidate, baseline = (
        side and METRICS.examine(truth, outputs(side, labels), labels).observations
        for side in (ours, theirs)
    )
    sample = Sample(METRICS, candidate, baseline, LabelAnswers.of(truth, ours, theirs))
    slices = {
        name: {value: sample.take(np.flatnonzero(np.array(cells) == value)) for value in set(cells)}
        for name, cells in {"label": truth, **columns}.items()
    }
    return Gate(sample, slices, ClassifyOptions.metrics, {}, theirs and "version 1")


def verdict(gate, *rules):
    checks = gate.judge([Rule(**rule) for rule in rules])
    return all(check.passed for check in checks), "; ".join(check.reason for check in checks)
