"""Devices that this machine lacks: the errors, opening a TPU, and choosing a precision."""

from unittest import mock

import pytest
import tensorflow as tf

from schemas.artifacts.progress import LossScale
from schemas.errors import InputError
from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.sections.workers import Workers
from tests.trainer import stand_ins
from tests.trainer.training.distribution import cases
from trainer.training.distribution import devices
from trainer.training.optimization.precision import next_scale, resolve_precision
from trainer.training.step import Learner


@pytest.fixture(autouse=True)
def forgetful():
    yield
    devices._opened.cache_clear()
    devices._tpu_strategy.cache_clear()


@pytest.mark.parametrize(
    ("gpus", "hardware", "message"),
    [
        (0, {"device": "gpu"}, "runtime.device: TensorFlow sees no GPU"),
        (0, {"replicas": 2}, "runtime.replicas: TensorFlow sees 0 GPUs"),
        (2, {"device": "gpu", "replicas": 4}, "runtime.replicas: TensorFlow sees 2 GPUs"),
    ],
)
def test_an_absent_gpu_is_an_error(monkeypatch, gpus, hardware, message):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [kind] * gpus)
    with pytest.raises(InputError, match=message):
        devices.check_devices(Hardware(**hardware))


def test_an_absent_tpu_is_an_error():
    with pytest.raises(InputError, match=r"runtime\.device: no TPU answers as local"):
        devices.check_devices(Hardware(device="tpu"))


def test_all_gpus_are_mirrored(monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [kind] * 3)
    with mock.patch.object(tf.distribute, "MirroredStrategy") as mirrored:
        mirrored.return_value.num_replicas_in_sync = 3
        assert str(devices.open_devices(Hardware())) == "3 GPUs"
    mirrored.assert_called_once_with(["/GPU:0", "/GPU:1", "/GPU:2"])


def test_a_tpu_is_resolved_joined_and_initialised_once_and_gets_fixed_numbers(
    monkeypatch, tmp_path
):
    cloud = mock.Mock()
    cloud.strategy.return_value = tf.distribute.OneDeviceStrategy("/CPU:0")
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", cloud.resolver)
    monkeypatch.setattr(tf.config, "experimental_connect_to_cluster", cloud.connect)
    monkeypatch.setattr(tf.tpu.experimental, "initialize_tpu_system", cloud.initialise)
    monkeypatch.setattr(tf.distribute, "TPUStrategy", cloud.strategy)

    task, hardware = cases.make_task("classify", tmp_path), Hardware(device="tpu")
    devices.check_devices(hardware)
    learner, resolver = Learner(task, Train(), hardware), cloud.resolver.return_value
    assert cloud.mock_calls == [
        mock.call.resolver(tpu="local"),
        mock.call.connect(resolver),
        mock.call.initialise(resolver),
        mock.call.strategy(resolver),
    ]
    assert learner.precision == "bfloat16"
    shares = stand_ins.shares(learner, cases.make_records(task, tmp_path), cases.BATCH_SIZE)
    batches = [tf.nest.flatten(share.parts) for share in shares]
    assert len({tuple(tuple(tensor.shape) for tensor in batch) for batch in batches}) == 1
    assert all(tensor.dtype.is_numeric for tensor in batches[0])
    with pytest.raises(InputError, match="takes all 1 cores"):
        devices.open_devices(Hardware(device="tpu", replicas=8))


@pytest.mark.parametrize(
    ("generation", "expected"), [(6, "float32"), (7, "float16"), (9, "bfloat16")]
)
def test_a_gpu_computes_in_its_fastest_precision(monkeypatch, generation, expected):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [kind])
    details = {"compute_capability": (generation, 0)}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda device: details)
    assert resolve_precision("auto", "GPU") == expected


def test_an_overflow_in_float16_changes_nothing_and_halves_the_scale(tmp_path):
    task = cases.make_task("classify", tmp_path)
    learner = Learner(task, Train(precision="float16"))
    share = next(stand_ins.shares(learner, cases.make_records(task, tmp_path), 8))

    def state():
        return [variable.numpy().tobytes() for variable in learner.state.values()]

    before = state()
    assert not tf.math.is_finite(learner.learn(share, 0, 0.1, 2.0**40)["gradient_norm"])
    assert state() == before
    norms = [learner.learn(share, 0, 0, scale)["gradient_norm"] for scale in (64, 1024)]
    assert norms[0] == pytest.approx(norms[1], rel=0.01)

    assert next_scale(LossScale(factor=8, calm_steps=5), True) == LossScale(factor=4)
    assert next_scale(LossScale(factor=8, calm_steps=1999), False) == LossScale(factor=16)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", (1, 0)),
        ('{"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 1}}', (2, 1)),
        ('{"cluster": {"chief": ["a:1"], "worker": ["b:1"]}, "task": {"type": "worker"}}', (2, 1)),
        ('{"cluster": {"chief": ["a:1"], "worker": ["b:1"]}, "task": {"type": "chief"}}', (2, 0)),
        ('{"cluster": {"worker": ["a:1"]}, "task": {"index": 1}}', "has no worker 1"),
        ('{"cluster": {"ps": ["a:1"]}}', "cluster.ps"),
        ("{'cluster': 1}", "Invalid JSON"),
    ],
)
def test_tf_config(monkeypatch, text, expected):
    monkeypatch.setenv("TF_CONFIG", text)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=f"TF_CONFIG: .*{expected}"):
            Workers.of_environment()
    else:
        workers = Workers.of_environment()
        assert (workers.count, workers.rank) == expected
