"""The folder of numbered versions that a model server watches."""

import os

import tensorflow as tf

from components.digests import digest_files
from components.serving.warmup import WARMUP_FILE
from schemas.results import Release
from trainer import storage

GRAPH = "saved_model.pb"


def numbers(base: str) -> list[int]:
    """TensorFlow Serving takes every child whose name is an integer for a version."""
    names = tf.io.gfile.listdir(base) if tf.io.gfile.isdir(base) else []
    children = (name.rstrip("/") for name in names)
    return sorted(int(name) for name in children if name.isascii() and name.isdecimal())


def in_service(base: str) -> str | None:
    """Gives the highest version that has a graph. On an object store, a push may lack one yet."""
    folders = (os.path.join(base, str(number)) for number in reversed(numbers(base)))
    return next(filter(is_export, folders), None)


def is_export(folder: str) -> bool:
    return tf.io.gfile.exists(os.path.join(folder, GRAPH))


def read_release(folder: str) -> Release | None:
    """Gives None for a version that Weft did not push, or whose manifest it cannot read."""
    try:
        return storage.read_manifest(folder, Release)
    except (OSError, ValueError):
        return None


def model_files(folder: str) -> list[str]:
    """Gives what the Trainer exported, as paths relative to `folder`."""
    walked = tf.io.gfile.walk(folder)
    paths = [os.path.join(parent, name) for parent, _, names in walked for name in names]
    return sorted(
        {os.path.relpath(path, folder) for path in paths} - {Release.file_name, WARMUP_FILE}
    )


def model_digest(folder: str) -> str:
    return digest_files(os.path.join(folder, name) for name in model_files(folder))


def size(folder: str) -> int:
    return sum(tf.io.gfile.stat(os.path.join(folder, name)).length for name in model_files(folder))
