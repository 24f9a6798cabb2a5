"""Writes any checkpoint's variables as a NumPy archive, under their stored names."""

import zipfile

import numpy as np

from schemas.errors import counted
from trainer.checkpoint.reader import Checkpoint, Variable


def write(checkpoint: Checkpoint, path: str) -> list[str]:
    """Writes the archive to `path`, and returns notes to show to the user."""
    # `np.savez` would hold all arrays in memory, and it reserves names such as `file`.
    with zipfile.ZipFile(path, "w") as archive:
        for name, variable in checkpoint.variables.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, plain(variable), allow_pickle=False)
    return [f"It holds {counted(len(checkpoint.variables), 'array')}."]


def plain(variable: Variable) -> np.ndarray:
    """Returns the variable's values in a dtype that plain NumPy can store without pickling."""
    values = variable.read()
    if values.dtype.hasobject:
        return values.astype(bytes)
    is_foreign = variable.is_float and not np.issubdtype(values.dtype, np.floating)
    return values.astype(np.float32) if is_foreign else values
