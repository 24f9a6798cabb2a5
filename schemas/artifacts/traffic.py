"""The layout of the record that `weft serve --record` keeps.

A row is a JSON object with the model's inputs by role. Every other key starts with `PREFIX`, so
that no reader takes a served answer for a label.
"""

import glob
import os
from urllib.parse import quote

from schemas.errors import InputError, Problem, listing

FILES = "????????T?????????Z-????????.jsonl"
"""The names of its files: the time at which each was begun, and a random part."""
LONGEST_TEXT = 20_000
"""The characters of a text that are kept."""
PREFIX = "served_"
TIME, VERSION, CUT = (PREFIX + name for name in ("at", "version", "cut"))


def folder_name(model: str) -> str:
    """Returns the name of a model's folder in the record, which never leads out of it."""
    name = quote(model, safe="")
    return f"%2E{name[1:]}" if name.startswith(".") else name


def recorded_files(path: str, model: str) -> str:
    """Returns the pattern of a model's files if `path` is a record, and otherwise `path`.

    Args:
        path: The folder that `--record` named, one model's folder in it, or any other input.
        model: The model's name.

    Raises:
        InputError: If the record has only other models' rows, so that the user must choose.
    """

    def has_files(folder: str) -> bool:
        return bool(glob.glob(os.path.join(glob.escape(folder), FILES)))

    if not os.path.isdir(path):
        return path
    for folder in (path, os.path.join(path, folder_name(model))):
        if has_files(folder):
            return os.path.join(folder, FILES)
    if others := sorted(name for name in os.listdir(path) if has_files(os.path.join(path, name))):
        message = (
            f"has no record of {model}, only of: {listing(others)}. To read one of those, name its "
            f"folder, such as {os.path.join(path, others[0])}."
        )
        raise InputError(Problem(message, path))
    return path
