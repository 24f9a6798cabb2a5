"""A batch gives the same update whether it is replicated, accumulated or compiled."""

import functools
import json
import os
import pickle
import subprocess
import sys

import pytest

from schemas.tasks import TASKS
from tests import toy
from tests.trainer.training.distribution.cases import assert_same, take_steps

ON_ONE_MACHINE = {
    2: [["classify", {"xla": True}], ["rerank", {}], ["retrieve", {"accumulate": 2}]],
    3: [["confidence", {}], ["lstm_lm", {}]],
    4: [["pretrain", {}], ["retrieve", {}], ["seq2seq", {}], ["spinn", {}], ["tabular", {}]],
}
ON_TWO_WORKERS = [["retrieve", {}], ["pretrain", {"accumulate": 2}], ["lstm_lm", {}]]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return functools.cache(lambda name: take_steps(name, tmp_path_factory.mktemp(name))[1])


def apart(folder, cases, environments):
    """TensorFlow divides a CPU and joins workers only in a fresh process."""
    line = [sys.executable, "-m", "tests.trainer.training.distribution.cases", folder]
    processes = [
        subprocess.Popen([*line, str(n), json.dumps(cases)], cwd=toy.ROOT, env=os.environ | more)
        for n, more in enumerate(environments)
    ]
    try:
        assert [process.wait(500) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()
    return [pickle.loads(path.read_bytes()) for path in sorted(folder.glob("*.pickle"))]


@pytest.mark.parametrize("count", toy.slow_except(ON_ONE_MACHINE, 3))
def test_on_several_devices(tmp_path, alone, count):
    cases = [[name, {**more, "replicas": count}] for name, more in ON_ONE_MACHINE[count]]
    [results] = apart(tmp_path, cases, [{}])
    for (name, _), (devices, result) in zip(cases, results, strict=True):
        assert devices == f"{count} CPUs"
        assert_same(result, alone(name))


@pytest.mark.parametrize(
    "name", toy.slow_except(["retrieve", "confidence", "lstm_lm"], "confidence")
)
def test_in_strands(tmp_path, alone, name):
    assert_same(take_steps(name, tmp_path, strands=3)[1], alone(name))


@pytest.mark.slow
def test_on_two_worker_processes(tmp_path, alone):
    chief, other = apart(tmp_path, ON_TWO_WORKERS, toy.worker_environments(2))
    for (name, _), (devices, result) in zip(ON_TWO_WORKERS * 2, chief + other, strict=True):
        assert devices == "1 CPU on each of 2 workers"
        assert_same(result, alone(name))


@pytest.mark.parametrize("name", toy.slow_except(TASKS, "multimodal"))
def test_compiled_whole_and_once_by_xla(tmp_path, alone, name):
    learner, result = take_steps(name, tmp_path, xla=True)
    assert_same(result, alone(name))

    [step] = learner.whole_step._list_all_concrete_functions()
    assert all(tensor.shape.is_fully_defined() for tensor in step.inputs if tensor.dtype.is_numeric)
    [call] = [op for op in step.graph.get_operations() if op.type.endswith("PartitionedCall")]
    assert call.get_attr("_XlaMustCompile")
    assert {op.type for op in step.graph.get_operations()} <= {
        call.type,
        "Placeholder",
        "Identity",
        "NoOp",
    }
