"""Reads which numbers are taken in an object store, and which of those pushes are unfinished.

A push uploads its files to `.pushes/N-ID/`, and then takes the number N by creating
`.pushes/N.claim`, which names that upload and counts its files. Claims stay, so a number is never
used twice.
"""

import os
import re

from schemas.sections.base import is_uri
from trainer.io import folders, storage

GRAPH = "saved_model.pb"
_FOLDER = ".pushes"


def claim_file(base: str, number: int) -> str:
    return os.path.join(base, _FOLDER, f"{number}.claim")


def upload_folder(base: str, number: int, name: str) -> str:
    return os.path.join(base, _FOLDER, f"{number}-{name}")


def highest(base: str) -> int:
    """Returns the highest number that was claimed, or 0."""
    return max((int(found[1]) for found in _named(base, r"([0-9]+)\.claim")), default=0)


def holder(base: str, number: int) -> str | None:
    """Returns the folder of the upload that has claimed a number, if one has."""
    try:
        return upload_folder(base, number, _read(base, number)[0])
    except FileNotFoundError:
        return None


def file_count(base: str, number: int) -> int:
    """Returns how many files the upload had when it claimed a number."""
    count = _read(base, number)[1]
    return int(count) if count.isdecimal() else 0


def uploads(base: str) -> list[tuple[int, str]]:
    """Returns each upload's folder with the number that it was meant for, lowest first."""
    named = _named(base, r"([0-9]+)-([0-9a-f]{32})")
    return sorted((int(own[1]), upload_folder(base, int(own[1]), own[2])) for own in named)


def is_waiting(upload: str) -> bool:
    """Returns whether a claimed upload is still needed. Its graph is the first file to go."""
    return storage.exists(os.path.join(upload, GRAPH))


def unfinished(base: str) -> dict[int, str]:
    """Returns the uploads that have a number, and whose push is under way or was killed."""
    claimed = {number: own for number, own in uploads(base) if holder(base, number) == own}
    return {number: own for number, own in claimed.items() if is_waiting(own)}


def is_arriving(folder: str) -> bool:
    """Returns whether a numbered folder has no graph because its push is unfinished."""
    base, name = os.path.split(folder.rstrip("/"))
    if not (is_uri(base) and name.isdecimal()):
        return False
    upload = holder(base, int(name))
    return bool(upload and is_waiting(upload) and not storage.exists(os.path.join(folder, GRAPH)))


def _read(base: str, number: int) -> tuple[str, str]:
    text = storage.read_bytes(claim_file(base, number)).decode(errors="replace")
    return text.strip().partition(" ")[::2]


def _named(base: str, pattern: str) -> list[re.Match[str]]:
    names = folders.children(os.path.join(base, _FOLDER)) if is_uri(base) else []
    return [found for name in names if (found := re.fullmatch(pattern, name))]
