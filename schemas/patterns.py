"""Finds the paths that TensorFlow would read as glob patterns, and load no model from."""

import os
import re
from collections.abc import Iterator

from schemas.errors import Problem
from schemas.sections.base import is_uri


def why_unloadable(path: str) -> str | None:
    """Returns why TensorFlow can load no model from `path`, as a sentence, or None if it can.

    TensorFlow looks for a model's variables with a glob of their path. `*`, `?` and an unpaired
    bracket match themselves, so they do no harm. A pair of brackets or a backslash does not.
    """
    found = re.search(r"\[.+?\]|\\", path)
    if not found:
        return None
    return f"TensorFlow reads the `{found[0]}` in this path as a pattern, and loads no model there."


def unloadable(push_to: str) -> Iterator[Problem]:
    """Yields a problem if nothing could load a model from `push.to`. It reads no file."""
    path = push_to if is_uri(push_to) else os.path.abspath(push_to)
    if reason := why_unloadable(path):
        remedy = "Choose a path without square brackets or backslashes."
        yield Problem(f"{path}: {reason} {remedy}", key=("push", "to"))
