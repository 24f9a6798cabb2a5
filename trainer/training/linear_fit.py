"""Fits a task's linear classifier to the training rows, before gradient descent refines it."""

import math

import numpy as np

from schemas.errors import counted
from trainer.io import record_io
from trainer.tasks.protocols import StartsFromLinearFit
from trainer.training.inputs import Records
from trainer.training.step import Learner

_MOST_ROWS = 10_000


def start_from_fit(
    task: StartsFromLinearFit, learner: Learner, records: Records, scratch: str
) -> str:
    """Gives the learner the fitted weights on every worker, and says how in words."""
    sample = record_io.read_shards(records.shards).shard(math.ceil(records.count / _MOST_ROWS), 0)
    record_io.write_shard(scratch, "sample", "0.gz", sample.as_numpy_iterator())
    shards = record_io.list_shards(record_io.split_folder(scratch, "sample"))
    batches = record_io.read_shards(shards).batch(256)
    weights = np.concatenate([record_io.parse_records(own, {})["weight"] for own in batches])
    feed = learner.feed
    stream = Records(shards, len(weights), learner.task.layout).in_order(
        learner.validation_batch_size, feed.cut
    )
    observations, pooled = learner.predict(feed.reader(stream)(stream), "pooled")
    fitted = task.fit_linear(pooled, observations, weights)
    for name, values in fitted.variables.items():
        learner.variables[name].assign(learner.replicas.chiefs(values).reshape(values.shape))
    return (
        f"for {counted(records.count, 'row')}: a linear classifier fitted to frozen vectors "
        f"(C = {fitted.inverse_penalty:g} by cross-validation), then gradient descent"
    )
