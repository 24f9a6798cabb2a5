import itertools
import math

import keras
import numpy as np
import pytest
import tensorflow as tf

from schemas.sections.train import Train
from tests import toy
from tests.trainer.stand_ins import ask, of_case, records_of
from trainer.io.batches import collate, one_each
from trainer.layers.noise import Noise
from trainer.training import checkpoints
from trainer.training.loop import Training, best_checkpoint
from trainer.training.step import Learner

IDS = np.random.default_rng(0).integers(0, 20, (3, 9))
ROWS = [{"id": str(number), "text": text} for number, text in enumerate(toy.documents(12))]


def made(folder, **options):
    task = of_case("lstm_lm", folder, **options)[0]
    keras.utils.set_random_seed(0)
    return task, task.network()


def batch_of(ids, **more):
    windows = {
        "inputs": one_each(tf.constant(ids[:, :-1])),
        "targets": one_each(tf.constant(ids[:, 1:])),
    }
    return collate({**windows, "weight": tf.ones(len(ids)), **more})


def test_two_unrolls_with_carried_state_equal_one_of_double_length(tmp_path):
    (task, network), (double, _) = made(tmp_path), made(tmp_path, unroll=8)
    first = task.forward(network, batch_of(IDS[:, :5]), Noise())
    second = task.forward(network, batch_of(IDS[:, 4:], carried=first["carried"]), Noise())
    whole = double.forward(network, batch_of(IDS), Noise())
    np.testing.assert_allclose([*first["losses"], *second["losses"]], whole["losses"], 1e-5)
    np.testing.assert_allclose(second["carried"], whole["carried"], atol=1e-6)
    afresh = task.forward(network, batch_of(IDS[:, 4:]), Noise())
    assert np.abs(afresh["losses"] - second["losses"]).max() > 1e-3


@pytest.mark.parametrize("seed", [None, [1, 2]], ids=["full softmax", "sampled"])
def test_sharded_tables_equal_unsharded_ones(tmp_path, seed):
    found = []
    for shards in (1, 3):
        task, network = made(tmp_path, shards=shards, unroll=8)
        with tf.GradientTape() as tape:
            noise = Noise(seed and tf.constant(seed, tf.int64))
            losses = task.forward(network, batch_of(IDS), noise)["losses"]
        gradients = tape.gradient(losses, network.named_variables())
        assert sum(name.startswith("softmax/") for name in gradients) == shards
        found.append([tf.convert_to_tensor(own) for own in (losses, *gradients.values())])
    whole, sharded = (np.concatenate([np.ravel(own) for own in parts]) for parts in found)
    np.testing.assert_allclose(sharded, whole, atol=1e-5)


def test_many_samples_estimate_the_full_softmax(tmp_path):
    _, network = made(tmp_path)
    states, targets = tf.random.stateless_normal([5, 8], [0, 0]), tf.range(5) * 4
    sampled = network.sampled_losses(states, targets, tf.linspace(0.0, 1.0, 20_000))
    np.testing.assert_allclose(sampled, network.losses(states, targets), 1e-3)


def test_the_loop_carries_each_batch_rows_state_through_its_documents(tmp_path):
    task, _ = made(tmp_path)
    learner, records = (
        Learner(task, Train(batch_size=1, precision="float32")),
        records_of(task, ROWS, tmp_path),
    )
    batches = records.in_order(1, learner.feed.cut)
    measured = learner.measure(learner.feed.reader(batches)(batches))
    served = ask(task, learner.network, text=[row["text"] for row in ROWS])
    expected = math.exp(-served["log_probability"].sum() / served["words"].sum())
    assert measured["perplexity"] == pytest.approx(expected, 1e-5)


def test_batch_rows_read_consecutive_records_and_each_one_once(tmp_path):
    task, _ = made(tmp_path)
    records = records_of(task, ROWS[:1] * 2 + ROWS[2:3] * 8, tmp_path)
    [stored] = records.in_order(records.count)
    epoch = list(records.shuffled(4, 0).take(records.steps_per_epoch(4)))
    read = np.concatenate([batch["targets"].values[batch["weight"] > 0] for batch in epoch])
    assert sorted(read.tolist()) == sorted(stored["targets"].values.numpy().tolist())
    assert not np.any(epoch[0]["continues"])
    for before, after in itertools.pairwise(epoch):
        goes_on = after["inputs"].values[:, 0] > 0  # else a document starts
        lasts, firsts = before["targets"].values[:, -1], after["inputs"].values[:, 0]
        np.testing.assert_array_equal(lasts[goes_on], firsts[goes_on])


def test_the_checkpoint_that_is_exported_holds_the_averaged_lstm(tmp_path):
    task, _ = made(tmp_path)
    train = Train(steps=4, batch_size=2, average=0.5, parts={"[!l]*": {"average": 0}})
    learner, history = Learner(task, train), []
    learn = learner.learn

    def recorded(*arguments):
        scalars = learn(*arguments)
        history.append({name: variable.numpy() for name, variable in learner.variables.items()})
        return scalars

    learner.learn = recorded
    result = Training(learner, train, records_of(task, ROWS, tmp_path), None, str(tmp_path)).run()
    assert "words a second" in result.summary

    exported = task.network().named_variables()
    checkpoints.restore(best_checkpoint(str(tmp_path)), exported)
    for name, variable in exported.items():
        weights = [1, 2, 4, 8] if name.startswith("lstm/") else [0, 0, 0, 1]
        expected = np.average([step[name] for step in history], 0, weights)
        np.testing.assert_allclose(variable, expected, atol=1e-6, err_msg=name)
    assert np.abs(exported["lstm/gates/kernel"] - history[-1]["lstm/gates/kernel"]).max() > 1e-3


def test_next_word_goes_on_from_its_state(tmp_path):
    task, network = made(tmp_path)
    state = np.zeros((2, task.carried_size), np.float32)
    for texts in (["the cat", ""], ["is", "my owl is"]):
        answers = ask(task, network, "next_word", text=texts, state=state.tolist())
        state = answers["state"]
    whole = ask(task, network, text=["the cat is", "my owl is"])
    np.testing.assert_allclose(answers["probabilities"], whole["probabilities"], 1e-5)
    np.testing.assert_array_equal(answers["candidates"], whole["candidates"])


def test_an_unknown_word_costs_its_spelling(tmp_path):
    bits = ask(*made(tmp_path), text=["the <unk>", "the zebra"])["bits"]
    assert bits[1] - bits[0] == pytest.approx(8 * len("zebra "), 1e-5)
