import joblib
import pytest
import tensorflow as tf

from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from trainer.training.distribution.micro_batches import resolve_strands


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, 2),
        ({"cores": 4, "batch": 64}, 4),
        ({"cores": 1}, 1),
        ({"cores": 8}, 2),
        ({"cores": 64, "batch": 512}, 4),
        ({"batch": 16}, 1),
        ({"steps": 10}, 1),
        ({"steps": 50}, 2),
        ({"steps": 20, "width": 768}, 2),
        ({"width": 32}, 1),
        ({"hardware": {"accumulate": 2}}, 1),
        ({"hardware": {"xla": True}}, 1),
        ({"hardware": {"strands": 1}}, 1),
        ({"hardware": {"device": "cpu", "strands": 3}, "steps": 10}, 3),
    ],
)
def test_strands_are_the_default_where_they_repay_their_tracing(monkeypatch, changed, expected):
    given = {"cores": 2, "batch": 32, "steps": 1000, "width": 384, "hardware": {}} | changed
    monkeypatch.setattr(joblib, "cpu_count", lambda: given["cores"])
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    hardware, train = Hardware(**given["hardware"]), Train(batch_size=given["batch"])
    settled = resolve_strands(hardware, train, given["width"], given["steps"])
    # The training process validates it again.
    assert Hardware(**settled.model_dump()).strand_count == expected


def test_they_exclude_other_ways_to_divide_a_batch():
    with pytest.raises(ValueError, match="`strands` needs"):
        Hardware(device="cpu", strands=2, replicas=2)
