"""Lists, makes and removes folders, by local path or URI.

A URI goes through TensorFlow's file systems, as the model itself does. A local path needs no
TensorFlow.
"""

import os
import shutil
from typing import Any

from schemas.sections.base import is_uri


def _gfile() -> Any:
    import tensorflow as tf

    return tf.io.gfile


def children(folder: str) -> list[str]:
    """Returns the names in a folder, or none if there is no such folder."""
    if is_uri(folder):
        names = _gfile().listdir(folder) if _gfile().isdir(folder) else []
        return [name.rstrip("/") for name in names]
    return os.listdir(folder) if os.path.isdir(folder) else []


def exists(path: str) -> bool:
    return _gfile().exists(path) if is_uri(path) else os.path.exists(path)


def files_below(folder: str) -> list[str]:
    """Returns the sorted paths of all files in a folder and in its subfolders."""
    walked = _gfile().walk(folder) if is_uri(folder) else os.walk(folder, followlinks=True)
    return sorted(os.path.join(parent, name) for parent, _, names in walked for name in names)


def size_and_time(path: str) -> tuple[int, int]:
    """Returns a file's size in bytes, and the time of its last change in nanoseconds."""
    if is_uri(path):
        remote = _gfile().stat(path)
        return remote.length, remote.mtime_nsec
    local = os.stat(path)
    return local.st_size, local.st_mtime_ns


def make(folder: str) -> None:
    """Makes a folder and those above it, unless they exist."""
    _gfile().makedirs(folder) if is_uri(folder) else os.makedirs(folder, exist_ok=True)


def remove(folder: str) -> None:
    """Removes a folder with all that it holds."""
    (_gfile().rmtree if is_uri(folder) else shutil.rmtree)(folder)


def rename(source: str, target: str) -> None:
    (_gfile().rename if is_uri(source) else os.rename)(source, target)
