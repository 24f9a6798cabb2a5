"""Checks `push.to` before any training."""

import os
from collections.abc import Iterator

from schemas.errors import Problem
from schemas.sections.base import is_uri


def unwritable(folder: str) -> Iterator[Problem]:
    """Better said now than after training."""
    if is_uri(folder):
        return
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        yield Problem(f"{folder} is no folder that can be written to.", key=("push", "to"))
