"""Fits what a classifier's export needs besides weights: its temperature and its thresholds."""

from typing import Any

import numpy as np
import scipy.special
import tensorflow as tf

from schemas.artifacts.calibration import Abstention, Calibration
from schemas.artifacts.manifests import RecordsManifest, TrainingManifest
from schemas.errors import InputError, Problem, counted
from schemas.tasks.classify import Abstain
from trainer.calibration import novelty
from trainer.calibration.temperature import fit_temperature
from trainer.calibration.thresholds import fit_cutoff, fit_label_thresholds
from trainer.io import storage
from trainer.io.batches import collate
from trainer.io.held_out import HeldOut, read_held_out
from trainer.io.record_io import list_shards, parse_records, read_shards, split_folder
from trainer.layers.core import Part
from trainer.layers.noise import Noise
from trainer.tasks.labelled import Labelled

LEAST_ROWS = 10
"""Fewer held-out rows than this calibrate nothing."""
_MOST_ROWS = 10_000
"""The most rows of a split that the Exporter runs the network on."""
_BATCH_ROWS = 64


def calibrate(task: Labelled, network: Part, model_run: str, records: str | None) -> None:
    """Sets the task's `calibration`, and for `task.abstain` its `prototypes`.

    The Trainer's stored predictions suffice for a temperature. The network runs here only for
    `task.abstain`, or if thresholds are needed of weights that were never validated.

    Args:
        task: The task, with the options that only the export needs.
        network: Its network, with the weights to serve.
        model_run: The Trainer's output folder.
        records: RecordGen's output folder.

    Raises:
        InputError: If the options ask for a threshold, and too few rows were held out to fit it.
    """
    abstain, fitted = task.options.abstention, task.options.fitted
    held_out = read_held_out(model_run)
    if fitted and records and task.can_calibrate:
        held_out = _with_vectors(task, _Predictor(task, network, records), held_out)
    logits, truth = task.scores(held_out.observations) if held_out else (np.zeros((0, 0)),) * 2
    if not held_out or len(truth) < LEAST_ROWS or not np.isfinite(logits).all():
        if fitted:
            message = (
                f"is fitted to held-out rows, and there are {counted(len(truth), 'row')} where it "
                f"needs {LEAST_ROWS}. Give data.validation more rows, or set train.folds: 5."
            )
            raise InputError(Problem(message, key=("task", fitted)))
        task.calibration = Calibration(temperature=_starting_temperature(task, model_run))
        return

    temperature = fit_temperature(logits, truth, task.is_multi_label)
    found = Calibration(temperature=temperature, rows=len(truth), source=held_out.source)
    if abstain:
        found.abstention = _abstention(task, abstain, logits / temperature, truth, held_out)
    elif fitted:
        thresholds = fit_label_thresholds(logits / temperature, truth)
        found.thresholds = dict(zip(task.labels, thresholds, strict=True))
    task.calibration = found


def _starting_temperature(task: Labelled, model_run: str) -> float:
    """Returns the temperature of the export that the weights were taken from unchanged, or 1."""
    training = storage.read_manifest(model_run, TrainingManifest)
    if training.steps or training.warm_start.new or not task.options.has_encoder:
        return 1.0
    return task.context.encoder.usage.temperature or 1.0


def _abstention(
    task: Labelled, abstain: Abstain, logits: np.ndarray, truth: np.ndarray, held_out: HeldOut
) -> Abstention:
    answers = logits.argmax(1)
    is_offered, least = answers != task.stranger_id, None
    if task.prototypes is not None and held_out.similarities is not None:
        similarities = held_out.similarities
        is_ordinary = truth.any(1) & (truth.argmax(1) != task.stranger_id)
        if is_ordinary.any():
            least = novelty.least_similarity(similarities[is_ordinary], abstain.novelty)
            is_offered &= similarities >= least
    confidences = scipy.special.softmax(logits, axis=1).max(1)
    is_right = truth[np.arange(len(truth)), answers] > 0
    cutoff = fit_cutoff(
        confidences[is_offered], is_right[is_offered], abstain.precision, abstain.confidence
    )
    return Abstention(**cutoff._asdict(), least_similarity=least)


def _with_vectors(
    task: Labelled, predictor: "_Predictor", stored: HeldOut | None
) -> HeldOut | None:
    """Sets the task's prototypes if it needs any, and returns held-out rows that suit them."""
    abstain = task.options.abstention
    if abstain and abstain.novelty and task.has_vectors:
        observations, vectors = predictor.run("train")
        labels = observations[:, 0]
        is_kept = (labels >= 0) & (labels != task.stranger_id)
        task.prototypes = novelty.fit_prototypes(vectors[is_kept], labels[is_kept])
    is_enough = stored and (task.prototypes is None or stored.similarities is not None)
    if is_enough or "validation" not in predictor.counts:
        return stored
    observations, vectors = predictor.run("validation")
    if task.prototypes is None:
        return HeldOut("validation", observations)
    return HeldOut("validation", observations, novelty.similarities(vectors, task.prototypes))


class _Predictor:
    """Runs the network on a split's records, or on an even sample of very many."""

    def __init__(self, task: Labelled, network: Part, records: str) -> None:
        self._task, self._records = task, records
        self.counts = storage.read_manifest(records, RecordsManifest).rows

        @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
        def predict(serialised: tf.Tensor) -> Any:
            batch = collate(parse_records(serialised, task.layout))
            outputs = task.forward(network, batch, Noise())
            vectors = outputs.get("vectors", outputs["logits"][:, :0])
            return {"label": batch["label"]}, task.answers(outputs), vectors

        self._predict = predict

    def run(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the rows' observations and their vectors."""
        records = read_shards(list_shards(split_folder(self._records, split)))
        sample = records.shard(-(-self.counts[split] // _MOST_ROWS), 0).batch(_BATCH_ROWS)
        batches = [tf.nest.map_structure(np.asarray, self._predict(own)) for own in sample]
        observed = [self._task.metrics.observe(targets, answers) for targets, answers, _ in batches]
        return np.concatenate(observed), np.concatenate([vectors for *_, vectors in batches])
