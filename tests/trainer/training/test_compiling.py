"""A run that is too short to repay compiling skips it, and leaves no setting behind."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

from trainer.io.graphs import unoptimised
from trainer.training.optimization.compiling import repays_compiling


@pytest.mark.parametrize(("steps", "expected"), [(1, False), (1000, True)])
def test_only_a_run_of_some_length_compiles(steps, expected):
    assert repays_compiling([tf.Variable(np.zeros((1000, 1000), np.float32))], steps) is expected


def test_grappler_is_back_after_an_error():
    def is_off():
        return tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False)

    with contextlib.suppress(KeyError), unoptimised():
        assert is_off()
        raise KeyError
    assert not is_off()
