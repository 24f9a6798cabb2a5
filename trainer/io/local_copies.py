"""Temporary copies on this machine, for the parts of TensorFlow that open files themselves.

TensorFlow has no file system for S3. It has one for Google Cloud Storage, but that cannot be
pointed at an emulator.
"""

import contextlib
import errno
import os
import tempfile
from collections.abc import Iterator

from schemas.errors import StoreError
from schemas.sections.base import is_uri
from trainer.io import folders, storage


class NoRoomError(StoreError):
    """A copy does not fit on this machine. Like any `StoreError`, it is no sign of damage."""


def is_beyond_tensorflow(path: str) -> bool:
    """Returns whether TensorFlow cannot open a path itself."""
    is_google = path.startswith("gs://") and not os.environ.get("STORAGE_EMULATOR_HOST")
    return is_uri(path) and not is_google


@contextlib.contextmanager
def of_folder(folder: str) -> Iterator[str]:
    """Yields a local folder as it is, and for a URI a copy that lasts as long as the block."""
    if not is_uri(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="weft-") as copy:
        with _needing_room(folder):
            folders.copy(folder, copy)
        yield copy


@contextlib.contextmanager
def for_reading(path: str) -> Iterator[str]:
    """Yields a path at which TensorFlow can read a file, or a checkpoint with that prefix."""
    if not is_beyond_tensorflow(path):
        yield path
        return
    above, name = os.path.split(path)
    with tempfile.TemporaryDirectory(prefix="weft-") as copy:
        parts = [] if storage.exists(path) else folders.children(above)
        with _needing_room(path):
            for own in [own for own in parts if own.startswith(f"{name}.")] or [name]:
                storage.copy_file(os.path.join(above, own), os.path.join(copy, own))
        yield os.path.join(copy, name)


@contextlib.contextmanager
def for_writing(path: str) -> Iterator[str]:
    """Yields a path at which TensorFlow can write a file, or a checkpoint with that prefix.

    If that is a local one, what was written there is uploaded once the block has succeeded.
    """
    if not is_beyond_tensorflow(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="weft-") as copy:
        yield os.path.join(copy, os.path.basename(path))
        folders.copy(copy, os.path.dirname(path))


@contextlib.contextmanager
def _needing_room(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise NoRoomError(
            f"{source} cannot be copied to {tempfile.gettempdir()}: {error.strerror}. Free some "
            "space, or name another folder in TMPDIR."
        ) from None
