"""Decides how many micro-batches run concurrently on a CPU (`runtime.strands`).

Otherwise the cores share every operation and synchronise after each one, which costs most on the
small operations between the matrix products.
"""

import joblib
import tensorflow as tf

from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.sections.workers import Workers
from schemas.tasks.base import TaskOptions
from trainer.training.distribution.devices import device_kind, has_a_strand_per_core

_MAX_STRANDS = 4
"""The limit is low because each micro-batch is traced separately and reads all the weights."""
_MIN_WIDTH = 128
_MIN_WORK = 50 * 384**2
"""The steps times the squared hidden size that repay the tracing of another micro-batch."""


def resolve_strands(
    hardware: Hardware,
    train: Train,
    width: int,
    steps: int,
    least_rows: int = TaskOptions.strand_rows,
) -> Hardware:
    """Resolves `strands: auto` to as many micro-batches as the cores and the batch allow.

    `width` is the encoder's hidden size, or 0 if there is no encoder. `steps` is the run's length.
    A micro-batch gets at least `least_rows` rows.
    """
    count = min(joblib.cpu_count(), train.batch_size // least_rows, _MAX_STRANDS)
    is_faster = (
        hardware.strands == "auto"
        and count > 1
        and width >= _MIN_WIDTH
        and steps * width**2 >= _MIN_WORK
        and hardware.is_one_plain_device
        and device_kind(hardware) == "CPU"
        and Workers.of_environment().count == 1
    )
    if not is_faster:
        return hardware
    return Hardware(**hardware.model_dump() | {"device": "cpu", "strands": count})


def set_threads(hardware: Hardware) -> None:
    """Limits each operation to one thread if every core has a micro-batch of its own.

    With more cores than micro-batches, these share TensorFlow's pool of threads. It must be called
    before the process runs its first TensorFlow operation.
    """
    if has_a_strand_per_core(hardware):
        tf.config.threading.set_intra_op_parallelism_threads(1)
