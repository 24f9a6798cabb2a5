"""The folder of numbered versions that a model server watches."""

import os
import uuid

import tensorflow as tf

from components.digests import digest_files
from schemas.section import is_uri
from trainer import storage

_GRAPH = "saved_model.pb"


def numbers(base: str) -> list[int]:
    """TensorFlow Serving takes every child whose name is an integer for a version."""
    names = tf.io.gfile.listdir(base) if tf.io.gfile.isdir(base) else []
    children = (name.rstrip("/") for name in names)
    return sorted(int(name) for name in children if name.isascii() and name.isdecimal())


def latest(base: str) -> str | None:
    found = numbers(base)
    return os.path.join(base, str(found[-1])) if found else None


def is_export(folder: str) -> bool:
    return tf.io.gfile.exists(os.path.join(folder, _GRAPH))


def publish(export: str, base: str) -> tuple[str, bool]:
    """Gives the version that holds `export`, and whether it is new or was in service already."""
    current = latest(base)
    if current and is_export(current) and _digest(current) == _digest(export):
        return current, False
    if is_uri(base):
        # Object stores cannot rename a folder. A server loads nothing before the graph is there.
        _copy(export, version := _next(base))
        return version, True

    staged = os.path.join(base, f".staged-{uuid.uuid4().hex}")
    try:
        _copy(export, staged)
        while True:
            try:
                os.rename(staged, version := _next(base))
                return version, True
            except OSError:
                # Another run may just have taken the number.
                if not os.path.exists(version):
                    raise
    finally:
        if tf.io.gfile.exists(staged):
            tf.io.gfile.rmtree(staged)


def _next(base: str) -> str:
    return os.path.join(base, str(max(numbers(base), default=0) + 1))


def _files(folder: str) -> list[str]:
    """Gives paths relative to `folder`, the graph last."""
    walked = tf.io.gfile.walk(folder)
    paths = [os.path.join(parent, name) for parent, _, names in walked for name in names]
    return sorted((os.path.relpath(path, folder) for path in paths), key=lambda n: (n == _GRAPH, n))


def _digest(folder: str) -> str:
    return digest_files(os.path.join(folder, name) for name in _files(folder))


def _copy(source: str, target: str) -> None:
    for name in _files(source):
        storage.copy_file(os.path.join(source, name), os.path.join(target, name))
