import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from schemas.artifacts.progress import Validations
from schemas.errors import RunError
from schemas.sections.train import Train
from tests import toy
from tests.trainer.stand_ins import classify, records_of, shares, small_encoder
from trainer.layers.noise import Noise
from trainer.training import checkpoints
from trainer.training.loop import Training, best_checkpoint
from trainer.training.optimization.schedule import rate_at
from trainer.training.step import Learner
from trainer.training.validation import BestCheckpointTracker


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return classify(small_encoder(tmp_path_factory.mktemp("encoder")))


def train_task(task, train, records, validation, folder):
    return Training(Learner(task, train), train, records, validation, folder).run()


def ids(batches, count):
    return [batch["id"].numpy().tolist() for batch in batches.take(count)]


def test_each_epoch_has_every_record_once_in_a_new_order(task, tmp_path):
    batches = ids(records_of(task, toy.rows(21), tmp_path).shuffled(8, seed=0), 6)
    assert list(map(len, batches)) == [8, 8, 5] * 2
    first, second = np.concatenate(batches[:3]).tolist(), np.concatenate(batches[3:]).tolist()
    assert sorted(first) == sorted(second) == [b"%04d" % number for number in range(21)]
    assert first != second


def test_the_stream_resumes_at_any_step(task, tmp_path):
    records = records_of(task, toy.rows(21), tmp_path)
    unbroken = ids(records.shuffled(8, seed=3), 9)
    for step in (1, 3, 5):
        assert ids(records.shuffled(8, seed=3, first_step=step), 9 - step) == unbroken[step:]
    assert ids(records.shuffled(8, seed=4), 9) != unbroken


def test_validation_counts_the_last_short_batch(task, tmp_path):
    rows = [{**row, "label": "food"} for row in toy.rows(5)]
    rows[3]["label"] = "tool"  # the last one read
    learner = Learner(task, Train())
    batches = shares(learner, records_of(task, rows, tmp_path), 4)
    learner.variables["head/bias"].assign([0, 9, 0])
    assert learner.measure(batches)["accuracy"] == 0.8


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_it_learns_and_logs(task, tmp_path, precision):
    records = records_of(task, toy.rows(200), tmp_path)
    train = Train(epochs=12, batch_size=16, learning_rate=3e-3, precision=precision, patience=0)
    result = train_task(task, train, records, records, str(tmp_path / "run"))
    assert (result.steps, result.examples, result.precision) == (156, 2400, precision)
    assert result.validation["accuracy"] > 0.95

    logs = EventAccumulator(str(tmp_path / "run/train"), {"tensors": 0}).Reload()
    rates = [tf.make_ndarray(event.tensor_proto) for event in logs.Tensors("learning_rate/value")]
    assert (len(rates), np.argmax(rates)) == (156, 14)
    assert {"loss", "learning_rate/warmup", "learning_rate/decay"} <= set(logs.Tags()["tensors"])


def test_it_stops_early_and_keeps_the_best_weights(task, tmp_path):
    records = records_of(task, toy.rows(200), tmp_path / "a")
    # The better the model learns, the worse it does on these.
    wrong = {"animal": "food", "food": "tool", "tool": "animal"}
    rows = ({**row, "label": wrong[row["label"]]} for row in toy.rows(60))
    validation = records_of(task, rows, tmp_path / "b")
    train = Train(
        epochs=50, learning_rate=3e-3, warmup=0, monitor="log_loss", patience=4, precision="float32"
    )
    result = train_task(task, train, records, validation, str(tmp_path))
    assert result.steps == result.best_step + 4 * 7 < result.planned_steps

    learner = Learner(task, train)
    checkpoints.restore(best_checkpoint(str(tmp_path)), learner.variables)
    assert learner.measure(shares(learner, validation, 32)) == pytest.approx(result.validation)


def test_divergence_stops_the_run(task, tmp_path):
    records = records_of(task, toy.rows(20), tmp_path)
    with pytest.raises(RunError, match=r"diverged at step \d+.*train\.learning_rate"):
        train_task(task, Train(steps=20, learning_rate=1e30), records, None, str(tmp_path))


def test_a_tie_in_the_monitored_metric_goes_to_the_next():
    judge, so_far = (
        BestCheckpointTracker({"accuracy": "higher", "log_loss": "lower"}, None),
        Validations(),
    )
    for step, (accuracy, loss) in enumerate([(0.9, 0.5), (0.9, 0.4), (0.9, 0.45), (np.nan, 0.1)]):
        so_far = judge.after(so_far, step, {"accuracy": accuracy, "log_loss": loss})
    assert (so_far.best_step, so_far.misses) == (1, 2)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0, 1, 1.8, 1.2]),
        ({"warmup": 20}, [0, 0.5, 1, 1.2]),
        ({"decay_power": 2}, [0, 1, 1.62, 0.72]),
        ({"schedule": "constant"}, [0, 1, 2, 2]),
        ({"schedule": "inverse_sqrt"}, [0, 1, 2, 1]),
    ],
)
def test_schedule_by_hand(settings, expected):
    rates = [rate_at(step, 100, 2.0, Train(**settings)).value for step in (0, 5, 10, 40)]
    assert rates == pytest.approx(expected)


def test_dropout_keeps_the_mean_and_repeats_only_with_its_seed():
    ones, seed = tf.ones([999, 101]), tf.constant([1, 2], tf.int64)
    noise = Noise(seed)
    first, second = noise.dropout(ones, 0.1), noise.dropout(ones, 0.1)
    assert np.mean(first == 0) == pytest.approx(0.1, abs=0.005)
    assert np.mean(first) == pytest.approx(1, abs=0.005)
    assert np.mean((first == 0) & (second == 0)) == pytest.approx(0.01, abs=0.002)
    np.testing.assert_array_equal(Noise(seed).dropout(ones, 0.1), first)
    assert Noise().dropout(ones, 0.1) is ones


def test_a_validation_that_judged_no_row_is_neither_the_best_nor_a_miss():
    found = BestCheckpointTracker({"accuracy": "higher"}, None).after(
        Validations(), 5, {"accuracy": float("nan")}
    )
    assert (found.last_step, found.best, found.misses) == (5, {}, 0)
