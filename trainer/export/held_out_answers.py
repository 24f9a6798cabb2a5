"""Summarises a model's answers on held-out rows, which `weft drift` compares traffic with."""

import collections

import numpy as np
import scipy.special

from schemas.artifacts.reference import HeldOutAnswers
from trainer.io import storage
from trainer.io.held_out import read_held_out
from trainer.metrics.regression import RegressionMetrics
from trainer.tasks.base import Task
from trainer.tasks.labelled import Labelled

_LEAST_ROWS, _MOST_VALUES = 10, 2000


def write_held_out_answers(task: Task, model_run: str, folder: str) -> None:
    """Adds the summary to an export, if the Trainer stored enough labels or scores for one."""
    if not (held_out := read_held_out(model_run)):
        return
    found, observations = HeldOutAnswers(source=held_out.source), held_out.observations
    if isinstance(task, Labelled) and task.can_calibrate:
        logits = task.scores(observations)[0] / task.calibration.temperature
        chances = (
            scipy.special.expit(logits) if task.is_multi_label else scipy.special.softmax(logits, 1)
        )
        found.labels = dict(collections.Counter(task.labels[own] for own in chances.argmax(1)))
        found.confidences = _sample(chances.max(1))
        if own := task.calibration.abstention:
            abstained = task.calibration.rows - own.answered
            found.abstentions = {"answered": own.answered, "abstained": abstained}
    elif type(task.metrics) is RegressionMetrics and observations.shape[1] == 2:
        found.scores = _sample(observations[:, 1])
    if len(found.confidences or found.scores) >= _LEAST_ROWS:
        storage.write_manifest(folder, found)


def _sample(values: np.ndarray) -> list[float]:
    ordered, stride = np.sort(values[np.isfinite(values)]), len(values) // _MOST_VALUES + 1
    return [float(f"{value:.6g}") for value in ordered[stride // 2 :: stride]]
