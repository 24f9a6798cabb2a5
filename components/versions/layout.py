"""Finds the numbered folders that a model server watches, and the files in each of them."""

import os
from typing import TypeVar

from components.versions import claims
from schemas.artifacts.manifests import Manifest
from schemas.artifacts.release import WARMUP_FILE, Release, Rollback
from trainer.io import storage
from trainer.io.digests import digest_file, digest_files
from trainer.io.folders import children, files_below, size_and_time

GRAPH = claims.GRAPH
LAST_NUMBER = 2**63 - 1
_ADDED_AT_PUSH = {Release.file_name, Rollback.file_name, WARMUP_FILE}

M = TypeVar("M", bound=Manifest)


def folders(base: str) -> dict[int, str]:
    """Returns the numbered folders, lowest first.

    As in TensorFlow Serving, `007` is version 7, and a name past `LAST_NUMBER` is no version.
    """
    names = children(base)
    found = sorted((int(name), name) for name in names if name.isascii() and name.isdecimal())
    return {number: os.path.join(base, name) for number, name in found if number <= LAST_NUMBER}


def numbers(base: str) -> list[int]:
    """Returns the numbers of the numbered folders, lowest first."""
    return list(folders(base))


def has_file(folder: str, name: str) -> bool:
    """Returns whether `folder` holds the file with the relative path `name`."""
    return storage.exists(os.path.join(folder, name))


def is_export(folder: str) -> bool:
    """Returns whether `folder` holds a SavedModel's graph, whether or not that loads."""
    return has_file(folder, GRAPH)


def is_version(folder: str) -> bool:
    """Returns whether a model was put into `folder`, even if its graph has since been lost."""
    return is_export(folder) or (
        has_file(folder, Release.file_name) and not claims.is_arriving(folder)
    )


def read_if_valid(folder: str, kind: type[M]) -> M | None:
    """Returns one of a version's manifests, or None if it is missing or cannot be read."""
    try:
        return storage.read_manifest(folder, kind)
    except (OSError, ValueError, AttributeError):  # the last for JSON that is no object
        return None


def read_release(folder: str) -> Release | None:
    """Returns None for a version that Weft did not push, or whose manifest it cannot read."""
    return read_if_valid(folder, Release)


def model_files(folder: str) -> list[str]:
    """Returns the exported files' relative paths, without hidden files or those added at a push."""
    paths = [path for path in files_below(folder) if os.path.basename(path)[0] != "."]
    return sorted({os.path.relpath(path, folder) for path in paths} - _ADDED_AT_PUSH)


def model_digest(folder: str) -> str:
    """Returns a checksum of the exported files. Two exports of one model may differ in it."""
    return digest_files(os.path.join(folder, name) for name in model_files(folder))


def checksums(folder: str) -> dict[str, str]:
    """Returns the SHA-256 of each exported file, by relative path."""
    return {name: digest_file(os.path.join(folder, name)) for name in model_files(folder)}


def size(folder: str) -> int:
    """Returns the size of the exported files in bytes."""
    return sum(size_and_time(os.path.join(folder, name))[0] for name in model_files(folder))
