"""The folder of numbered versions that a model server watches."""

import itertools
import os

import tensorflow as tf

from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.release import WARMUP_FILE, Release
from schemas.errors import InputError, Problem
from trainer.io import storage
from trainer.io.digests import digest_files

GRAPH = "saved_model.pb"


def folders(base: str) -> dict[int, str]:
    """By rising number. TensorFlow Serving takes every integer name, `007` too, for a version."""
    names = tf.io.gfile.listdir(base) if tf.io.gfile.isdir(base) else []
    children = (name.rstrip("/") for name in names)
    found = sorted((int(name), name) for name in children if name.isascii() and name.isdecimal())
    return {number: os.path.join(base, name) for number, name in found}


def numbers(base: str) -> list[int]:
    return list(folders(base))


def in_service(base: str) -> str | None:
    """Gives the highest version that has a graph. On an object store, a push may lack one yet."""
    return next(filter(is_export, reversed(folders(base).values())), None)


def withdrawn(base: str, digest: str) -> int | None:
    """Gives the last version of this model, if a rollback took that out of service."""
    releases = [(number, read_release(folder)) for number, folder in folders(base).items()]
    found = None
    for (number, release), (_, successor) in itertools.pairwise([*releases, (0, None)]):
        if release and release.model_digest == digest:
            found = number if successor and successor.restores else None
    return found


def is_export(folder: str) -> bool:
    return tf.io.gfile.exists(os.path.join(folder, GRAPH))


def read_release(folder: str) -> Release | None:
    """Gives None for a version that Weft did not push, or whose manifest it cannot read."""
    try:
        return storage.read_manifest(folder, Release)
    except (OSError, ValueError):
        return None


def model_files(folder: str) -> list[str]:
    """Gives what the Trainer exported, as paths relative to `folder`. No hidden file is."""
    walked = tf.io.gfile.walk(folder)
    paths = [
        os.path.join(parent, name)
        for parent, _, names in walked
        for name in names
        if name[0] != "."
    ]
    return sorted(
        {os.path.relpath(path, folder) for path in paths} - {Release.file_name, WARMUP_FILE}
    )


def model_digest(folder: str) -> str:
    return digest_files(os.path.join(folder, name) for name in model_files(folder))


def size(folder: str) -> int:
    return sum(tf.io.gfile.stat(os.path.join(folder, name)).length for name in model_files(folder))


def find_export(model: str) -> tuple[str, ExportManifest]:
    """Takes a version's folder, or the folder above, which stands for its highest version."""
    folder = model if is_export(model) else in_service(model)
    if folder is None:
        message = "holds no model. Name the folder that `weft run` pushed to, or a version in it."
        raise InputError(Problem(message, model))
    try:
        return folder, storage.read_manifest(folder, ExportManifest)
    except (OSError, ValueError) as error:
        message = f"is no export that this Weft can read: {error}"
        raise InputError(Problem(message, folder)) from None
