"""A task without a pipeline run: Transform's results are given by hand."""

from dataclasses import replace

import numpy as np
import safetensors.numpy
import tensorflow as tf

from components.bulk import usable_rows
from components.readers.table import Table
from schemas.data import FileLayout
from schemas.model import EncoderSize, Model
from schemas.steps import TaskConfig
from schemas.tasks import ClassifyOptions
from tests import toy
from tests.task_cases import CASES, LABELS
from trainer import record_io
from trainer.bert import pretrained
from trainer.tasks.base import Context, task_class
from trainer.tasks.classify import Classify
from trainer.training.inputs import Records


class GivenAnalysis:
    def __init__(self, counts, roles):
        self._counts, self.roles = counts, frozenset(roles)

    def counts(self, role):
        return self._counts.get(role, {})

    def moments(self, role):
        return 1500.0, 800.0


def small_encoder(folder):
    (folder / "vocab.txt").write_text("\n".join(toy.PIECES), encoding="utf-8")
    size = EncoderSize(layers=2, hidden=32, heads=2, vocabulary=str(folder / "vocab.txt"))
    return pretrained.find(size)


def stored_encoder(folder):
    """Writes an encoder with random weights that are large enough to tell texts apart."""
    blank = small_encoder(folder)
    config = blank.config.model_copy(update={"num_hidden_layers": 1})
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
    roles = [role for role in options.chosen_roles if role.name in rows[0]]
    counts = {"label": dict.fromkeys(LABELS, 1), "domain": dict.fromkeys("abc", 1)}
    analysis = GivenAnalysis(counts | {"rows": {"all": 4}}, [role.profiled for role in roles])
    model = Model(**{"max_length": 16, **(model or {})})
    context = Context(model, analysis, pretrained.find(stored_encoder(folder)))
    return task_class(options)(options, context), rows


def read_rows(rows, options, folder):
    path = toy.write_jsonl(folder / "rows.jsonl", rows)
    return list(usable_rows(Table(str(path), FileLayout(), options.chosen_roles)))


def columns_of(task, rows):
    examples = [record_io.serialise(row) for row in rows]
    return record_io.parse_columns(examples, [role for role in task.roles if role.name in rows[0]])


def classify(encoder, counts=None, roles=("text", "label"), model=None, **options):
    analysis = GivenAnalysis({"label": counts or dict.fromkeys(toy.TOPICS, 1)}, roles)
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
