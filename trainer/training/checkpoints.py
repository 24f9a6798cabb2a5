"""A network's weights on disk, as a TensorFlow checkpoint with one entry for each variable."""

import os
from collections.abc import Mapping

import tensorflow as tf

from schemas.artifacts.formats import VERSIONS, check_version
from trainer.io import local_copies

_VERSION = "format_version"


def best_checkpoint(folder: str) -> str:
    """Returns the prefix of the checkpoint to export, in the Trainer's output `folder`."""
    return os.path.join(folder, "checkpoints", "best")


def save(prefix: str, variables: Mapping[str, tf.Variable], step: int) -> None:
    for variable in variables.values():
        # Reading an embedding table whole would otherwise copy it, and both of its moments.
        if not isinstance(variable, tf.distribute.DistributedValues):
            tf.raw_ops.DisableCopyOnRead(resource=variable.handle)
    entries = {**variables, "global_step": step, _VERSION: VERSIONS["checkpoint"]}
    with local_copies.for_writing(prefix) as local:
        tf.raw_ops.SaveV2(
            prefix=local,
            tensor_names=list(entries),
            shape_and_slices=[""] * len(entries),
            tensors=[tf.convert_to_tensor(value) for value in entries.values()],
        )


def restore(prefix: str, variables: Mapping[str, tf.Variable]) -> None:
    """Restores every variable, and raises an error if the checkpoint lacks one."""
    with local_copies.for_reading(prefix) as local:
        _restore(local, variables)


def _restore(prefix: str, variables: Mapping[str, tf.Variable]) -> None:
    reader = tf.train.load_checkpoint(prefix)
    check_version("checkpoint", int(reader.get_tensor(_VERSION)))
    for name, variable in variables.items():
        # The reader would copy each array into NumPy, and TensorFlow would copy it back.
        [values] = tf.raw_ops.RestoreV2(
            prefix=prefix, tensor_names=[name], shape_and_slices=[""], dtypes=[variable.dtype]
        )
        variable.assign(values)
