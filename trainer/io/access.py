"""Tries out whether a path can be read or written, before any work depends on it."""

import os
import uuid

from schemas.errors import StoreError
from schemas.sections.base import is_uri
from trainer.io import folders, storage
from trainer.io.stores import objects
from trainer.io.stores.connections import endpoint

__all__ = ["endpoint", "keeps_writers_apart", "why_unreadable", "why_unwritable"]


def why_unreadable(path: str) -> str | None:
    """Returns why a file, a glob or a folder cannot be read, in sentences, or None if it can."""
    try:
        # A listing comes first, since only its refusal says why.
        is_folder = folders.is_folder(path)
        found = folders.files_below(path) if is_folder else list(storage.match(path))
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
        return _why_not_on_disk(os.path.abspath(folder))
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


def _probe(folder: str) -> str:
    return os.path.join(folder, f".probe-{uuid.uuid4().hex}")


def _why_not_on_disk(folder: str) -> str | None:
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if os.path.isdir(folder) and os.access(folder, os.W_OK):
        return None
    return f"{folder} is no folder that can be written to. Choose another."
