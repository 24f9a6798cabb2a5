"""Detects that a file was written to, even if its earlier content has been restored since.

A stamp holds a file's inode and change time, which no program can set back. Stamps only guard a
read in progress. Cache keys use the content, so copying or touching a file reruns nothing.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from schemas.errors import InputError, Key, Problem
from schemas.sections.base import is_uri
from trainer.io import folders
from trainer.io.stores import beam_files, objects

Stamps = Mapping[str, object]
"""Each file's stamp, by its path."""


def take(paths: Iterable[str]) -> Stamps:
    """Returns the stamps of the files as they are now."""
    listed = list(paths)
    return dict(zip(listed, folders.for_each(_stamp, listed), strict=True))


def changed(before: Stamps, after: Stamps) -> list[str]:
    """Returns the files that were written to, added or removed."""
    return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))


def changed_error(path: str, step: str, key: Key = ()) -> InputError:
    """Returns the error for an input that changed under a running step."""
    message = (
        f"{path} changed while {step} was reading it, so the step's result was discarded. "
        "Run again once nothing is writing to it."
    )
    return InputError(Problem(message, key=key))


def _stamp(path: str) -> object:
    if is_uri(path):
        return beam_files.match(path) if beam_files.handles(path) else objects.find(path)
    try:
        # A link on the way to the file can be pointed elsewhere and back.
        links = [own.lstat() for own in [Path(path), *Path(path).parents] if own.is_symlink()]
        return [(own.st_ino, own.st_size, own.st_ctime_ns) for own in [os.stat(path), *links]]
    except OSError:
        return None
