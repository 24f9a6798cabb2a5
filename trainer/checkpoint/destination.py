"""Writes a conversion's output through a temporary folder, and never overwrites anything."""

import contextlib
import os
import pathlib
import tempfile
from collections.abc import Iterator

from schemas.errors import InputError, Problem
from schemas.sections.base import is_uri
from trainer.io import storage


@contextlib.contextmanager
def staged(target: str) -> Iterator[str]:
    """Yields a temporary local path, which is moved to `target` if the block succeeds.

    The caller may write either a file or a folder at that path.

    Raises:
        InputError: If `target` exists and is not an empty folder, or cannot be written.
    """
    try:
        if _is_taken(target):
            raise InputError(Problem("exists already. Remove it, or choose another name.", target))
        above = None if is_uri(target) else os.path.dirname(os.path.abspath(target))
        while above and not os.path.exists(above):
            above = os.path.dirname(above)
        with tempfile.TemporaryDirectory(prefix=".staged-", dir=above) as folder:
            path = pathlib.Path(folder, "converted")
            yield str(path)
            _move(path, target)
    except OSError as error:
        message = f"cannot be written: {error.strerror or error}."
        raise InputError(Problem(message, target)) from None


def _is_taken(target: str) -> bool:
    if is_uri(target):
        return storage.exists(target) or bool(storage.match(os.path.join(target, "*")))
    return bool(os.listdir(target)) if os.path.isdir(target) else os.path.lexists(target)


def _move(path: pathlib.Path, target: str) -> None:
    if is_uri(target):
        for file in filter(pathlib.Path.is_file, [path, *path.rglob("*")]):
            storage.copy_file(str(file), target.rstrip("/") + str(file).removeprefix(str(path)))
    elif path.is_dir() and os.path.isdir(target):
        # Keep the existing empty folder: it may be a mount point or a shell's working directory.
        for child in path.iterdir():
            child.rename(os.path.join(target, child.name))
    else:
        os.makedirs(os.path.dirname(os.path.abspath(target)), exist_ok=True)
        path.rename(target)
