"""Decides whether each core of a CPU takes a part of the batch through the network by itself.

Otherwise the cores share every operation, and wait for each other after each. That costs most on
the small operations between the matrix products.
"""

import joblib
import tensorflow as tf

from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.sections.workers import Workers
from trainer.training.distribution.devices import device_kind

_MOST = 4
"""Each strand is traced, and reads all the weights."""
_LEAST_ROWS = 16
_LEAST_WIDTH = 128
_LEAST_STEPS = 200
"""Fewer would not pay for the fresh process that strands need."""


def resolve_strands(hardware: Hardware, train: Train, width: int, steps: int) -> Hardware:
    """Settles `strands: auto`. `width` is the encoder's, and 0 without one."""
    cores = joblib.cpu_count()
    pays = (
        hardware.is_one_plain_device
        and device_kind(hardware) == "CPU"
        and Workers.of_environment().count == 1
        and width >= _LEAST_WIDTH
        and cores <= min(_MOST, train.batch_size // _LEAST_ROWS)
        and steps >= _LEAST_STEPS
    )
    if hardware.strands != "auto" or not pays:
        return hardware
    return Hardware(**hardware.model_dump() | {"device": "cpu", "strands": cores})


def set_threads(hardware: Hardware) -> None:
    """To be called before the process's first operation."""
    if hardware.strand_count > 1:
        tf.config.threading.set_intra_op_parallelism_threads(1)
