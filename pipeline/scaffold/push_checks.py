"""Checks `push.to` before any training."""

import os
from collections.abc import Iterator

from schemas.errors import Problem
from schemas.patterns import unloadable
from schemas.sections.base import is_uri


def unwritable(folder: str) -> Iterator[Problem]:
    """Yields the problems that keep this machine from pushing a usable model to `folder`."""
    yield from unloadable(folder)
    if is_uri(folder):
        return
    folder = os.path.abspath(folder)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        message = f"{folder} is no folder that can be written to. Choose another."
        yield Problem(message, key=("push", "to"))
