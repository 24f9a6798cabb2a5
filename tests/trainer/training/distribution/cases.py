"""A few steps of each task, on whatever devices. As a program, it stores them for a comparison:

python -m tests.trainer.training.distribution.cases FOLDER NAME '[["retrieve", {"replicas": 2}]]'
"""

import json
import pickle
import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import tensorflow as tf

from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.tasks import TASKS
from tests import toy
from tests.task_cases import CASES
from tests.trainer import stand_ins
from trainer.io import record_io
from trainer.training.distribution.devices import open_devices
from trainer.training.inputs import Records
from trainer.training.step import Learner

BATCH_SIZE = 7
"""No replica count divides it, and a last batch of two leaves some replicas without a row."""
RECORDS = 16
RATE = 2e-4


def make_task(name, folder, **changed):
    encoder = stand_ins.small_encoder(folder)
    model = {"max_length": 16, "dropout": 0}
    if TASKS[name].source == "rows" or not TASKS[name].has_encoder:
        return stand_ins.of_case(name, folder, model, **changed)[0]
    if name == "rerank":
        # From the usual small weights all documents score alike, and the gradient is rounding.
        encoder = replace(
            encoder, config=encoder.config.model_copy(update={"initializer_range": 0.2})
        )
    options = {"pretrain": {"dupe_factor": 1, "mask_rate": 0.3}}.get(name, {"max_windows": 2})
    return stand_ins.task(TASKS[name](**options), encoder, **model)


def _search_columns(task):
    """Lists of two to four documents, some of which other queries have as positives."""
    draw = random.Random(0)
    pool = [row["document"] for row in toy.search_rows(8)]
    lists = [draw.sample(range(len(pool)), draw.randint(2, 4)) for _ in range(RECORDS)]
    keys = tf.ragged.constant(lists, tf.int64, row_splits_dtype=tf.int32) * 2**40 + 5
    texts = tf.constant([pool[number] for numbers in lists for number in numbers])
    labels = [[1.0] + [0.0] * (len(numbers) - 1) for numbers in lists]
    labels = tf.ragged.constant(labels, row_splits_dtype=tf.int32)
    return {
        "query": tf.constant([row["text"] for row in toy.rows(RECORDS)]),
        "document": keys.with_values(task.tokenizer(texts).ids.with_row_splits_dtype(tf.int32)),
        "label": labels,
        "document_weight": labels + 0.5,
        "document_key": keys,
        "positive_key": keys[:, :1],
    }


def make_records(task, folder):
    if task.options.source == "search":
        columns = _search_columns(task)
    elif task.options.source == "documents":
        columns = {"text": tf.constant(list(toy.documents(RECORDS)))}
    else:
        rows = stand_ins.read_rows(CASES[task.options.type].rows[:RECORDS], task.options, folder)
        columns = stand_ins.columns_of(task, rows)
    features = {"id": tf.as_string(tf.range(RECORDS)), "weight": tf.linspace(0.5, 2, RECORDS)}
    features |= task.records(columns | features, tf.constant([0, 0], tf.int64))
    serialised = record_io.serialise_records(features, task.layout).numpy()[:RECORDS]
    record_io.write_shard(str(folder), "train", "0.gz", serialised)
    return Records(
        [str(folder / "Split-train/0.gz")], len(serialised), task.layout, bool(task.carried_size)
    )


def take_steps(name, folder, options=None, **hardware):
    """Returns the learner, its metrics before an epoch, its losses, and its state afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    task = make_task(name, folder, **options or {})
    records = make_records(task, folder)
    # A shift of all scores leaves a softmax as it is, so some biases' gradients are mere rounding.
    # With large weights, AdamW's smaller epsilon would turn that into an arbitrary update.
    optimizer = "lazy_adamw" if name in ("retrieve", "pretrain") else "bert_adam"
    train = Train(batch_size=BATCH_SIZE, precision="float32", optimizer=optimizer, average=0.5)
    learner = Learner(task, train, Hardware(device="cpu", **hardware))
    metrics = learner.measure(stand_ins.shares(learner, records, BATCH_SIZE))
    metrics |= {"rows": len(learner.observed)}
    shares = stand_ins.shares(learner, records, BATCH_SIZE)
    steps = [learner.learn(share, step, RATE) for step, share in enumerate(shares)]
    state = {name: variable.numpy() for name, variable in learner.state.items()}
    with learner.optimizer.averaged():
        state |= {f"{name}/exported": own.numpy() for name, own in learner.variables.items()}
    return learner, {"metrics": metrics, "steps": steps, "state": state}


def assert_same(actual, expected):
    assert actual["metrics"]["rows"] == expected["metrics"]["rows"] >= RECORDS
    for ours, theirs in zip(
        [actual["metrics"], *actual["steps"]],
        [expected["metrics"], *expected["steps"]],
        strict=True,
    ):
        assert ours.keys() == theirs.keys()
        np.testing.assert_allclose([ours[name] for name in theirs], list(theirs.values()), 1e-4)
    for name, values in expected["state"].items():
        np.testing.assert_allclose(actual["state"][name], values, 0, 1e-5, False, err_msg=name)
    # The first moments sum the gradients up, and do not depend on the rate.
    ours, theirs = (
        np.concatenate([a.ravel() for name, a in result["state"].items() if name.endswith("_m")])
        for result in (actual, expected)
    )
    assert np.abs(ours - theirs).max() < 1e-4 * np.abs(theirs).max()


if __name__ == "__main__":
    folder, cases = Path(sys.argv[1], sys.argv[2]), json.loads(sys.argv[3])
    replicas = open_devices(Hardware(device="cpu", **cases[0][1]))
    results = [take_steps(name, folder, **hardware) for name, hardware in cases]
    described = [(str(learner.replicas), result) for learner, result in results]
    folder.with_suffix(".pickle").write_bytes(pickle.dumps(described))
    replicas.any(False)
