"""Finds the numbered folders that a model server watches, and the files in each of them."""

import os
from typing import TypeVar

import tensorflow as tf

from schemas.artifacts.manifests import Manifest
from schemas.artifacts.release import WARMUP_FILE, Release, Rollback
from trainer.io import storage
from trainer.io.digests import digest_file, digest_files

GRAPH = "saved_model.pb"
_ADDED_AT_PUSH = {Release.file_name, Rollback.file_name, WARMUP_FILE}

M = TypeVar("M", bound=Manifest)


def folders(base: str) -> dict[int, str]:
    """Returns the numbered folders, lowest first. As in TensorFlow Serving, `007` is version 7."""
    names = tf.io.gfile.listdir(base) if tf.io.gfile.isdir(base) else []
    children = (name.rstrip("/") for name in names)
    found = sorted((int(name), name) for name in children if name.isascii() and name.isdecimal())
    return {number: os.path.join(base, name) for number, name in found}


def numbers(base: str) -> list[int]:
    """Returns the numbers of the numbered folders, lowest first."""
    return list(folders(base))


def has_file(folder: str, name: str) -> bool:
    """Returns whether `folder` holds the file with the relative path `name`."""
    return tf.io.gfile.exists(os.path.join(folder, name))


def is_export(folder: str) -> bool:
    """Returns whether `folder` holds a SavedModel's graph, whether or not that loads."""
    return has_file(folder, GRAPH)


def is_version(folder: str) -> bool:
    """Returns whether a model was put into `folder`, even if its graph has since been lost."""
    return is_export(folder) or has_file(folder, Release.file_name)


def read_if_valid(folder: str, kind: type[M]) -> M | None:
    """Returns one of a version's manifests, or None if it is missing or cannot be read."""
    try:
        return storage.read_manifest(folder, kind) if has_file(folder, kind.file_name) else None
    except (OSError, ValueError, AttributeError):  # the last for JSON that is no object
        return None


def read_release(folder: str) -> Release | None:
    """Returns None for a version that Weft did not push, or whose manifest it cannot read."""
    return read_if_valid(folder, Release)


def model_files(folder: str) -> list[str]:
    """Returns the exported files' relative paths, without hidden files or those added at a push."""
    walked = tf.io.gfile.walk(folder)
    paths = [
        os.path.join(parent, name)
        for parent, _, names in walked
        for name in names
        if name[0] != "."
    ]
    return sorted({os.path.relpath(path, folder) for path in paths} - _ADDED_AT_PUSH)


def model_digest(folder: str) -> str:
    """Returns a checksum of the exported files. Two exports of one model may differ in it."""
    return digest_files(os.path.join(folder, name) for name in model_files(folder))


def checksums(folder: str) -> dict[str, str]:
    """Returns the SHA-256 of each exported file, by relative path."""
    return {name: digest_file(os.path.join(folder, name)) for name in model_files(folder)}


def size(folder: str) -> int:
    """Returns the size of the exported files in bytes."""
    return sum(tf.io.gfile.stat(os.path.join(folder, name)).length for name in model_files(folder))
