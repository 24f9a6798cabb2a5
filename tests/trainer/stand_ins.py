"""A task without a pipeline run: Transform's results are given by hand."""

import collections
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import safetensors.numpy
import tensorflow as tf

from components.inference.bulk import usable_rows
from components.readers.table import Table
from schemas.sections.data import FileLayout
from schemas.sections.model import EncoderSize, Model
from schemas.steps.task import TaskConfig
from schemas.tasks import ClassifyOptions
from tests import toy
from tests.task_cases import CASES, LABELS
from trainer.encoders import pretrained
from trainer.encoders.word_vectors import WordVectors
from trainer.io import analysis, record_io
from trainer.tasks.base import Context, task_class
from trainer.tasks.classify import Classify
from trainer.training.inputs import Records


class GivenAnalysis:
    def __init__(self, counts, roles, mean=1500.0, deviation=800.0):
        self._counts, self.roles = counts, frozenset(roles)
        self._moments = np.float32([[mean], [deviation]])

    def counts(self, role):
        return self._counts.get(role, {})

    def measures(self, name, roles):
        return analysis.Measures(*self._moments, np.zeros((1, 0)))


class EagerAnalysis(analysis.Analysis):
    """Runs a task's own `analyse`, with NumPy in the place of tensorflow-transform."""

    def __init__(self, options, rows):
        self._counts, self.roles = {}, frozenset(rows[0])
        columns = {role: tf.constant([[row[role]] for row in rows]) for role in self.roles}
        library = SimpleNamespace(
            vocabulary=self._count,
            mean=lambda values, **_: np.nanmean(values, 0),
            var=lambda values, **_: np.nanvar(values, 0),
            quantiles=lambda v, n, *_, **__: np.float32(
                np.nanquantile(v, np.arange(1, n) / n, 0).T
            ),
        )
        with mock.patch.object(analysis, "tft", library):
            self._outputs = task_class(options).analyse(options, columns)

    def _count(self, values, top_k, frequency_threshold, vocab_filename, **_):
        common = collections.Counter(map(bytes.decode, np.ravel(values))).most_common(top_k)
        kept = [
            (name, count) for name, count in common if name and count >= (frequency_threshold or 1)
        ]
        self._counts[vocab_filename] = dict(sorted(kept))

    def counts(self, role):
        return self._counts[role]

    def apply(self, columns):
        return {name: values[:, 0] for name, values in self._outputs.items()}


def small_encoder(folder):
    (folder / "vocab.txt").write_text("\n".join(toy.PIECES), encoding="utf-8")
    size = EncoderSize(layers=2, hidden=32, heads=2, vocabulary=str(folder / "vocab.txt"))
    return pretrained.find(size)


def stored_encoder(folder, layers=1):
    """Writes an encoder with random weights that are large enough to tell texts apart."""
    blank = small_encoder(folder)
    config = blank.config.model_copy(update={"num_hidden_layers": layers})
    draw = np.random.default_rng(0)
    weights = {
        name: draw.normal(name.endswith("gamma"), 0.2, shape).astype(np.float32)
        for name, shape in config.shapes().items()
        if name.startswith(("encoder/", "pooler/"))
    }
    (folder / "encoder").mkdir(exist_ok=True)
    replace(blank, config=config).save(str(folder / "encoder"))
    safetensors.numpy.save_file(weights, folder / "encoder/model.safetensors")
    return str(folder / "encoder")


def of_case(name, folder, model=None, **options):
    """The task of one of `CASES` on a stored encoder, and its rows as ExampleGen reads them."""
    options = TaskConfig(task=CASES[name].task | options).task
    rows = read_rows(CASES[name].rows, options, folder)
    model = {"max_length": 16, **(model or {})}
    if not options.has_encoder:
        return on_rows(options, rows, **model), rows
    roles = [role for role in options.chosen_roles if role.name in rows[0]]
    counts = {"label": dict.fromkeys(LABELS, 1), "domain": dict.fromkeys("abc", 1)}
    given = GivenAnalysis(counts | {"rows": {"all": 4}}, [role.profiled for role in roles])
    if name == "answer":
        given = EagerAnalysis(options, rows)
    context = Context(Model(**model), given, pretrained.find(stored_encoder(folder)))
    return task_class(options)(options, context), rows


def on_rows(options, rows, vectors=None, **model):
    """A task without an encoder, which has learned its vocabulary from `rows`."""
    context = Context(Model(**model), EagerAnalysis(options, rows), WordVectors(vectors))
    return task_class(options)(options, context)


def read_rows(rows, options, folder):
    path = toy.write_jsonl(folder / "rows.jsonl", rows)
    return list(usable_rows(Table(str(path), FileLayout(), options.chosen_roles)))


def columns_of(task, rows):
    examples = [record_io.serialise(row) for row in rows]
    return record_io.parse_columns(examples, [role for role in task.roles if role.name in rows[0]])


def classify(encoder, counts=None, roles=("text", "label"), model=None, **options):
    given = GivenAnalysis({"label": counts or dict.fromkeys(toy.TOPICS, 1)}, roles)
    return Classify(ClassifyOptions(**options), Context(model or Model(), given, encoder))


def task(options, encoder, **model):
    """Any task that needs nothing of Transform."""
    return task_class(options)(options, Context(Model(**model), GivenAnalysis({}, ()), encoder))


def started(task):
    network = task.network()
    task.warm_start(network)
    return network


def ask(task, network, signature="serving_default", **columns):
    tensors = {
        role: tf.constant(values, None if values else tf.string) for role, values in columns.items()
    }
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
    count = sum(1 for _ in record_io.read_shards(shards))
    return Records(shards, count, task.layout, bool(task.carried_size))


def shares(learner, records, batch_size):
    batches = records.in_order(batch_size, learner.feed.cut)
    return learner.feed.reader(batches)(batches)
