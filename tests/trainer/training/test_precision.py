"""`train.precision: auto` on a CPU. The clock is replaced, so nothing here depends on speed."""

import itertools

import numpy as np
import pytest

from schemas.artifacts.progress import Progress
from trainer.encoders.families.bert import BertConfig
from trainer.io import storage
from trainer.training.optimization import precision_probe
from trainer.training.resume import recorded_precision

SIZES = {"vocab_size": 9, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
CONFIG = BertConfig(hidden_size=8, **SIZES)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sets how many times as fast bfloat16 is: in a product, and then in a layer."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def with_gains(*gains):
        rounds = 1 + precision_probe._ROUNDS
        seconds = itertools.chain(*([gain, 1] * rounds for gain in gains))
        monkeypatch.setattr(precision_probe, "_timed", lambda work: next(seconds))

    return with_gains


@pytest.mark.parametrize(
    ("gains", "expected"),
    [([0.1], "float32"), ([2, 0.6], "float32"), ([2, 1.1], "float32"), ([2, 1.3], "bfloat16")],
)
def test_bfloat16_needs_a_clear_gain_in_a_whole_layer(machine, gains, expected):
    machine(*gains)
    assert precision_probe.fastest_precision(CONFIG) == expected


def test_the_choice_is_remembered_for_the_encoders_shapes(machine):
    machine(2, 1.3, 0.1)
    assert [precision_probe.fastest_precision(CONFIG) for _ in range(2)] == ["bfloat16"] * 2
    assert precision_probe.fastest_precision(BertConfig(hidden_size=16, **SIZES)) == "float32"


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_probe_trains_a_layer_in_that_type(precision):
    of_states, *of_weights = precision_probe._layer(CONFIG, precision)()
    assert of_states.dtype == precision
    assert all(np.isfinite(own).all() for own in of_weights)


def test_a_resumed_run_keeps_its_precision_on_the_same_kind_of_device(tmp_path):
    assert recorded_precision(str(tmp_path), "CPU") is None
    storage.write_manifest(str(tmp_path / "9"), Progress(precision={"CPU": "float32"}))
    storage.write_manifest(str(tmp_path / "10"), Progress(precision={"CPU": "bfloat16"}))
    (tmp_path / "11").mkdir()  # a save that was cut off
    assert recorded_precision(str(tmp_path), "CPU") == "bfloat16"
    assert recorded_precision(str(tmp_path), "GPU") is None
