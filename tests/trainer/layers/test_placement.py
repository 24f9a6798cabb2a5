"""Tests model parallelism. Run as a program, it compares the ways to place one model."""

import subprocess
import sys
from pathlib import Path

import pytest

from schemas.sections.runtime import Hardware
from tests import toy
from tests.trainer.training.distribution.cases import assert_same, take_steps
from trainer.training.distribution.devices import open_devices


@pytest.mark.slow
@pytest.mark.parametrize("name", ["seq2seq", "lstm_lm"])
def test_one_two_and_four_devices_give_the_same_losses_and_gradients(tmp_path, name):
    # TensorFlow can split a CPU into logical devices only in a new process.
    line = [sys.executable, "-m", "tests.trainer.layers.test_placement", tmp_path, name]
    subprocess.run(line, cwd=toy.ROOT, check=True)


def compare(folder, name):
    open_devices(Hardware(device="cpu", replicas=4, split="model"))
    _, alone = take_steps(name, folder, {"shards": 4})
    for count in (2, 4):
        learner, divided = take_steps(name, folder, {"shards": 4}, replicas=count, split="model")
        assert_same(divided, alone)
        for number in range(4):
            own = {v.device for key, v in learner.state.items() if f"shards/{number}/" in key}
            assert [device[-5:] for device in own] == [f"CPU:{number * count // 4}"]


if __name__ == "__main__":
    compare(Path(sys.argv[1]), sys.argv[2])
