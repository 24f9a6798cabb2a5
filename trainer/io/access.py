"""Tries out whether a path can be read or written, before any work depends on it."""

import contextlib
import os
import uuid

from schemas.errors import StoreError
from schemas.sections.base import is_uri
from trainer.io import folders, storage
from trainer.io.stores import objects
from trainer.io.stores.bucket import without_password
from trainer.io.stores.connections import endpoint, split

__all__ = [
    "endpoint",
    "keeps_writers_apart",
    "nearest_existing",
    "why_misspelt",
    "why_unreachable",
    "why_unreadable",
    "why_unwritable",
]


def why_unreachable(uri: str) -> str | None:
    """Returns why a store cannot tell whether there is such a file or folder, or None if it can."""
    try:
        _is_folder(uri)
    except StoreError as error:
        return str(error)
    return None


def why_misspelt(folder: str) -> str | None:
    """Returns a remedy if a folder's URI has `//` or a `.` part, and holds nothing under that name.

    On a disk `a//b` is `a/b`. In a store it is another folder, where a gate would find no baseline.
    """
    root, key = split(folder)
    if (plain := os.path.normpath(f"/{key.lstrip('/')}")) == f"/{key.rstrip('/')}":
        return None
    with contextlib.suppress(StoreError):
        if objects.is_folder(folder):
            return None
    meant = root + plain
    return without_password(
        f"{folder} is not the same as {meant} in an object store. Write {meant}."
    )


def why_unreadable(path: str) -> str | None:
    """Returns why a file, a glob or a folder cannot be read, in sentences, or None if it can."""
    try:
        found = folders.files_below(path) if _is_folder(path) else list(storage.match(path))
        if not found:
            return f"no file matches {path}. Check the path."
        with storage.open_file(found[0]) as file:
            file.read(1)
    except StoreError as error:
        return str(error)
    except OSError as error:
        return f"{path} cannot be read: {error.strerror or error}."
    return None


def why_unwritable(folder: str) -> str | None:
    """Returns why a folder cannot be listed and written, in sentences, or None if it can.

    In an object store it writes, reads and deletes one hidden object.
    """
    if not is_uri(folder):
        return _why_not_on_disk(nearest_existing(folder))
    if reason := why_misspelt(folder):
        return reason
    probe = _probe(folder)
    try:
        objects.is_folder(folder)
        if storage.exists(folder.rstrip("/")):
            return f"{folder} is a file. Choose a folder."
        objects.write_if(probe, b"", None)
        objects.read(probe)
        objects.delete(probe)
    except StoreError as error:
        return str(error).replace(probe, folder)
    except FileNotFoundError:
        return f"{folder} does not keep what is written to it. Choose another."
    return None


def keeps_writers_apart(folder: str) -> bool:
    """Returns whether a store honours conditional writes. Some accept and ignore the condition.

    Raises:
        StoreError: If the folder cannot be written.
    """
    probe = _probe(folder)
    objects.write_if(probe, b"1", None)
    try:
        return not objects.write_if(probe, b"2", None)
    finally:
        objects.delete(probe)


def nearest_existing(path: str) -> str:
    """Returns a local path made absolute, or the nearest one above it that exists."""
    path = os.path.abspath(path)
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def _is_folder(path: str) -> bool:
    # A file may be open to those who cannot list its bucket. But only a listing's refusal says why.
    with contextlib.suppress(StoreError):
        if storage.is_object(path) and storage.exists(path):
            return False
    return folders.is_folder(path)


def _probe(folder: str) -> str:
    return os.path.join(folder, f".probe-{uuid.uuid4().hex}")


def _why_not_on_disk(folder: str) -> str | None:
    if os.path.isdir(folder) and os.access(folder, os.W_OK):
        return None
    return f"{folder} is no folder that can be written to. Choose another."
