"""A task without a pipeline run: Transform's results are given by hand."""

import tensorflow as tf

from schemas.model import EncoderSize, Model
from schemas.tasks import ClassifyOptions
from tests import toy
from trainer import record_io
from trainer.bert import pretrained
from trainer.tasks.base import Context, task_class
from trainer.tasks.classify import Classify
from trainer.training.inputs import Records


class GivenAnalysis:
    def __init__(self, counts, roles):
        self._counts, self.roles = counts, frozenset(roles)

    def counts(self, role):
        return self._counts


def small_encoder(folder):
    (folder / "vocab.txt").write_text("\n".join(toy.PIECES), encoding="utf-8")
    size = EncoderSize(layers=2, hidden=32, heads=2, vocabulary=str(folder / "vocab.txt"))
    return pretrained.find(size)


def classify(encoder, counts=None, roles=("text", "label"), model=None, **options):
    analysis = GivenAnalysis(counts or dict.fromkeys(toy.TOPICS, 1), roles)
    return Classify(ClassifyOptions(**options), Context(model or Model(), analysis, encoder))


def task(options, encoder, **model):
    """Any task that needs nothing of Transform."""
    return task_class(options)(options, Context(Model(**model), GivenAnalysis({}, ()), encoder))


def started(task):
    network = task.network()
    task.warm_start(network)
    return network


def ask(task, network, signature="serving_default", **columns):
    tensors = {role: tf.constant(values, tf.string) for role, values in columns.items()}
    answers = task.signatures()[signature].answer(network, tensors)
    return {name: values.numpy() for name, values in answers.items()}


def records_of(task, rows, folder):
    rows = list(rows)
    for shard, part in enumerate((rows[::2], rows[1::2])):
        columns = {role: tf.constant([row[role] for row in part]) for role in part[0]}
        features = {"id": columns["id"], "weight": tf.ones(len(part))}
        features |= task.records(columns | features, tf.constant([shard, 0], tf.int64))
        serialised = record_io.serialise_records(features, task.layout).numpy()
        record_io.write_shard(str(folder), "train", f"{shard}.gz", serialised)
    shards = record_io.list_shards(str(folder / "Split-train"))
    return Records(shards, sum(1 for _ in record_io.read_shards(shards)), task.layout)


def shares(learner, records, batch_size):
    batches = records.in_order(batch_size, learner.feed.cut)
    return learner.feed.reader(batches)(batches)
