"""Runs the weights that are to be served on the validation records."""

from typing import Any

import numpy as np
import tensorflow as tf

from trainer.io.batches import collate
from trainer.io.record_io import list_shards, parse_records, read_shards, split_folder
from trainer.layers.core import Part
from trainer.layers.noise import Noise
from trainer.tasks.base import Task

_MOST_RECORDS = 10_000
_BATCH_RECORDS = 8


def observe_validation(task: Task, network: Part, records: str | None) -> np.ndarray | None:
    """Returns the observations of the first validation records, or None if there are none."""
    if not (shards := list_shards(split_folder(records, "validation")) if records else []):
        return None

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def predict(serialised: tf.Tensor) -> Any:
        batch = collate(parse_records(serialised, task.layout))
        return batch, task.answers(task.forward(network, batch, Noise()))

    batches = read_shards(shards).take(_MOST_RECORDS).batch(_BATCH_RECORDS)
    arrays = (tf.nest.map_structure(np.asarray, predict(own)) for own in batches)
    return np.concatenate([task.metrics.observe(*own) for own in arrays])
