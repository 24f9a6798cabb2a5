"""Adds to the results what the Trainer and the Exporter learned from held-out rows."""

import numpy as np

from components.evaluation.gate.abstention import precision_check, precision_warnings
from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.rules import Gate
from schemas.artifacts.manifests import Check, ExportManifest
from schemas.artifacts.results import CrossValidation, EvaluationManifest
from trainer.io import storage
from trainer.io.held_out import read_held_out
from trainer.metrics.classification import ClassificationMetrics
from trainer.tasks.base import Task
from trainer.tasks.classify import Classifier
from trainer.tasks.labelled import Labelled


def judge_confidence(
    results: EvaluationManifest, task: Task, gate: Gate, export: str, model_run: str | None
) -> list[Check]:
    """Fills in the calibration, its curves and the cross-validated estimate of a classifier.

    Returns:
        The check of `task.abstain`, if the spec has that.
    """
    sample = gate.overall
    if np.isfinite(sample.candidate).all() and (own := task.metrics.confidences(sample.candidate)):
        results.reliability = own.reliability()
        results.accuracy_by_coverage = own.accuracy_by_coverage()
    results.calibration = calibration = storage.read_manifest(export, ExportManifest).calibration
    if not isinstance(task, Labelled) or not calibration:
        return []
    held_out = read_held_out(model_run) if model_run else None
    if held_out and held_out.source == "out-of-fold":
        # The Trainer's predictions do not say which rows the export would abstain on.
        metrics = task.metrics if task.is_multi_label else ClassificationMetrics([gate.main])
        folds = Sample(metrics, held_out.observations.astype(float), None)
        results.cross_validation = CrossValidation(
            metric=gate.main, estimate=folds.compare(gate.main).candidate, rows=len(folds)
        )
    abstain = task.options.abstention
    may_have_seen = isinstance(task, Classifier) and task.starts_from_classifier
    if may_have_seen and (results.cross_validation or abstain):
        results.warnings.append(
            "model.encoder is a classifier already. If it was trained on some of these rows, they "
            "flatter the estimate, the calibration and any threshold."
        )
    if not abstain or not calibration.abstention:
        return []
    if calibration.abstention.is_met:
        results.warnings += precision_warnings(abstain, sample)
    return [precision_check(abstain, calibration)]
