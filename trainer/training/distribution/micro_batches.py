"""Decides whether to run micro-batches concurrently, one on each CPU core (`runtime.strands`).

Otherwise the cores share every operation and synchronise after each one, which costs most on the
small operations between the matrix products.
"""

import joblib
import tensorflow as tf

from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.sections.workers import Workers
from trainer.training.distribution.devices import device_kind

_MAX_CORES = 4
"""The limit is low because each micro-batch is traced separately and reads all the weights."""
_MIN_ROWS = 16
_MIN_WIDTH = 128
_MIN_STEPS = 200
"""A shorter run would not make up for starting the new process that this mode needs."""


def resolve_strands(hardware: Hardware, train: Train, width: int, steps: int) -> Hardware:
    """Resolves `strands: auto` to one micro-batch for each core, where that is faster.

    `width` is the encoder's hidden size, or 0 if there is no encoder. `steps` is the run's length.
    """
    cores = joblib.cpu_count()
    is_faster = (
        hardware.is_one_plain_device
        and device_kind(hardware) == "CPU"
        and Workers.of_environment().count == 1
        and width >= _MIN_WIDTH
        and cores <= min(_MAX_CORES, train.batch_size // _MIN_ROWS)
        and steps >= _MIN_STEPS
    )
    if hardware.strands != "auto" or not is_faster:
        return hardware
    return Hardware(**hardware.model_dump() | {"device": "cpu", "strands": cores})


def set_threads(hardware: Hardware) -> None:
    """Limits each operation to one thread if micro-batches run concurrently.

    It must be called before the process runs its first TensorFlow operation.
    """
    if hardware.strand_count > 1:
        tf.config.threading.set_intra_op_parallelism_threads(1)
